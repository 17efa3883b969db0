package schedule

import (
	"math"
	"slices"
)

type state uint8

const (
	pending state = iota
	running
	suspended
	done
)

type task struct {
	stage    *stage
	index    int32
	failures int32
	state    state
	work     float64 // See workOf.
	holders  []*worker

	// These are of the attempt under way.
	on         *worker
	ran, since float64 // It had run so long when its state last changed, and when that was.
	progress   float64
	projected  float64 // Its whole time, going by its last progress.
}

func (t *task) id() TaskID { return TaskID{t.stage.job.id, t.stage.phase, int(t.index)} }

func (t *task) elapsed(now float64) float64 {
	if t.state == running {
		return t.ran + now - t.since
	}
	return t.ran
}

// left guesses how much longer a started task runs, if its like take a usual time. One
// that is overdue and silent is taken to be halfway, so a wrong guess soon doubles.
func (t *task) left(now, usual float64) float64 {
	if t.progress > 0 {
		usual = t.projected
	}
	elapsed := t.elapsed(now)
	if usual > elapsed {
		return usual - elapsed
	}
	return (1 - t.progress) * elapsed
}

func (t *task) heldBy(w *worker) {
	if !slices.Contains(t.holders, w) {
		t.holders = append(t.holders, w)
		t.stage.listAt(w, t)
	}
}

// A stage is one phase of one job. It is what schedulers put in order.
type stage struct {
	job     *job
	phase   Phase
	profile *profile
	tasks   []task

	pending, done      int
	running, suspended []*task // In the order in which they became so.
	// The pending tasks, and those whose input each worker holds. A task that has started
	// is dropped only when it reaches the front.
	queue []*task
	local map[*worker][]*task

	meanWork, pendingWork float64
	timed                 pace    // Of its finished tasks.
	slotSeconds, counted  float64 // What it has used, and up to when.
	began, lastStart      float64
	passedOver            float64 // Since when it has waited for a worker with its input, or +Inf.

	// mark is the scheduler's own: a rank, a class or a machine type.
	mark int
}

func (c *Cluster) fillStage(j *job, phase Phase, specs []Task) {
	s := &j.stages[phase]
	*s = stage{job: j, phase: phase, tasks: make([]task, len(specs)), queue: make([]*task, len(specs)), pending: len(specs), passedOver: math.Inf(1)}
	if len(specs) == 0 {
		return
	}
	for i, spec := range specs {
		t := &s.tasks[i]
		*t = task{stage: s, index: int32(i), work: workOf(spec.Bytes), holders: make([]*worker, 0, len(spec.Holders))}
		for _, name := range spec.Holders {
			t.heldBy(c.worker(name))
		}
		s.queue[i] = t
		s.pendingWork += t.work
	}
	s.profile, s.meanWork = c.history.of(program{j.kind, phase}), s.pendingWork/float64(len(specs))
}

func (s *stage) listAt(w *worker, t *task) {
	if s.local == nil {
		s.local = map[*worker][]*task{}
	}
	s.local[w] = append(s.local[w], t)
}

func (s *stage) waiting() int     { return s.pending + len(s.suspended) }
func (s *stage) unfinished() int  { return len(s.tasks) - s.done }
func (s *stage) started() []*task { return slices.Concat(s.running, s.suspended) }

// served returns the slot-seconds that it has had.
func (s *stage) served(now float64) float64 {
	return s.slotSeconds + float64(len(s.running))*(now-s.counted)
}

// share is its slots for each unit of its weight.
func (s *stage) share() float64 { return float64(len(s.running)) / s.job.weight }

func fromFirstPending(tasks []*task) []*task {
	for len(tasks) > 0 && tasks[0].state != pending {
		tasks = tasks[1:]
	}
	return tasks
}

// anyPending returns nil if there is none.
func (s *stage) anyPending() *task {
	if s.queue = fromFirstPending(s.queue); len(s.queue) == 0 {
		return nil
	}
	return s.queue[0]
}

// pendingAt returns a pending task whose input a worker holds, or nil.
func (s *stage) pendingAt(w *worker) *task {
	listed := s.local[w]
	rest := fromFirstPending(listed)
	if len(rest) < len(listed) {
		s.local[w] = rest
	}
	if len(rest) == 0 {
		return nil
	}
	return rest[0]
}

func (s *stage) suspendedAt(w *worker) *task {
	for _, t := range w.suspended {
		if t.stage == s {
			return t
		}
	}
	return nil
}

// nearest returns a task that is suspended on a worker or has its input there, or nil.
func (s *stage) nearest(w *worker) *task {
	if t := s.suspendedAt(w); t != nil {
		return t
	}
	return s.pendingAt(w)
}

// next returns the best task to start on a worker, or nil if none can.
func (s *stage) next(w *worker) *task {
	if t := s.nearest(w); t != nil {
		return t
	}
	return s.anyPending()
}

// holdsOut reports whether a stage should leave a slot that is far from its input, as it
// has not yet waited for a near one as long as delay scheduling allows.
func (s *stage) holdsOut(now, delay float64) bool {
	if delay <= 0 || now-s.passedOver >= delay {
		return false
	}
	t := s.anyPending()
	return t != nil && slices.ContainsFunc(t.holders, func(w *worker) bool { return w.present })
}

func (s *stage) passOver(now float64) { s.passedOver = min(s.passedOver, now) }
