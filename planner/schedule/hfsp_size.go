package schedule

import (
	"math"
	"slices"
)

// small stages take the short cut past the training queue, as their samples would be
// all their tasks.
func (h *hfsp) small(z *sized) bool { return len(z.tasks) < h.shortcut }

func (h *hfsp) trainingSlots() int { return max(1, int(h.trainingShare*float64(h.slots))) }

// samplesOf returns how many tasks must be timed before a stage has a size.
func (h *hfsp) samplesOf(z *sized) int {
	if h.small(z) {
		return 1
	}
	return min(h.samples, h.trainingSlots(), len(z.tasks))
}

// train moves the stages whose samples have finished, or run for the probe's time, to the
// queue. The work of their samples is not held against them.
func (h *hfsp) train() {
	h.fresh = slices.DeleteFunc(h.fresh, func(z *sized) bool {
		timed := z.done
		h.eachStarted(z, func(t *task) {
			if t.elapsed(h.now) >= h.probe {
				timed++
			}
		})
		if timed < h.samplesOf(z) {
			return false
		}
		left := h.left(z)
		z.size, z.entered = z.served(h.now)+left, h.virtual.Add(h.now, left, z.job.weight, float64(z.unfinished()))
		h.queue = append(h.queue, z)
		return true
	})
}

func (h *hfsp) eachStarted(z *sized, visit func(*task)) {
	for _, tasks := range [][]*task{z.running, z.suspended} {
		for _, t := range tasks {
			visit(t)
		}
	}
}

// left estimates the slot-seconds that a stage still needs. It goes by tasks that have
// finished or reported progress, and only for want of those by how long the others have run.
func (h *hfsp) left(z *sized) float64 {
	measured, guessed := z.timed, pace{}
	h.eachStarted(z, func(t *task) {
		switch elapsed := t.elapsed(h.now); {
		case elapsed < h.probe:
		case t.progress > 0:
			measured.add(elapsed+t.left(h.now, 0), t.work)
		default:
			guessed.add(elapsed+t.left(h.now, 0), t.work)
		}
	})
	z.perWork = measured.or(guessed.or(z.perWork))
	left := z.pendingWork * z.perWork
	h.eachStarted(z, func(t *task) { left += t.left(h.now, t.work*z.perWork) })
	return left
}

// revise corrects a size while its samples are still coming in, and whenever the stage
// has outlived it. Otherwise one long task that was taken for a short one would be late,
// and so ahead of the queue, for as long as it ran.
func (h *hfsp) revise(z *sized) {
	const tolerance = 0.2 // Smaller changes are not worth a change of order.
	served := z.served(h.now)
	news := z.done > z.checkedDone || served > (1+tolerance/2)*z.checkedServed
	if outlived := served > z.size; outlived || news && z.checkedDone < h.samples {
		z.checkedServed, z.checkedDone = served, z.done
		if size := served + h.left(z); outlived || math.Abs(size-z.size) > tolerance*z.size {
			h.resize(z, size)
		}
	}
}

func (h *hfsp) resize(z *sized, size float64) {
	h.virtual.Grow(h.now, z.entered, size-z.size)
	z.size = size
}
