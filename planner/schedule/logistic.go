package schedule

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// logistic is FIFO with Shuai and others' choice among a job's local tasks. It starts the
// one whose other holders are most likely to be full or overloaded, and leaves those that
// can still run beside their input elsewhere. A logistic regression gives that chance, and
// learns from what the holders then do.
type logistic struct {
	fifo
	overload, rate float64
	weights        features
	watched        []watch
}

// features are 1, and then a task's replicas, the wait for a slot at another of its
// holders and the free slots there, each from 0 to 1.
type features [4]float64

// A watch waits to see whether a worker that could have had a task asks for one in time.
type watch struct {
	features features
	others   []*worker
	until    float64
}

func newLogistic(c *Cluster, s *settings) scheduler {
	return &logistic{
		Cluster: c, delay: s.seconds("delay", "0s"),
		overload: s.number("overload", 0.9, 0, 1), rate: s.number("rate", 0.1, 0, 10),
	}
}

// overloaded is the overload rule. A worker with no task still takes one, or jobs would
// never end where the machines are always busy.
func (l *logistic) overloaded(w *worker) bool {
	return len(w.running) > 0 && max(w.load.CPU, w.load.Memory, w.load.IO) > l.overload
}

func (l *logistic) available(w *worker) bool { return w.free() && !l.overloaded(w) }

func (l *logistic) decide() {
	l.offer(func(w *worker) *task {
		if l.learn(); l.overloaded(w) {
			return nil
		}
		t := l.pick(w)
		if t != nil && slices.Contains(t.holders, w) {
			return l.choose(t.stage, w)
		}
		return t
	})
	l.learn()
}

// choose returns the most urgent of the first few tasks of a stage that are local to a worker.
func (l *logistic) choose(s *stage, w *worker) (chosen *task) {
	const mostCandidates, mostWatched = 32, 256
	var best watch
	highest, usual := math.Inf(-1), l.history.taskSeconds(s)
	for _, t := range s.local[w][:min(len(s.local[w]), mostCandidates)] {
		if t.state != pending {
			continue
		}
		if x := l.featuresOf(t, w, usual); l.chance(x) > highest {
			chosen, highest, best.features = t, l.chance(x), x
		}
	}
	if len(l.watched) < mostWatched {
		best.others, best.until = without(slices.Clone(chosen.holders), w), l.now+usual/4
		l.watched = append(l.watched, best)
	}
	return chosen
}

func (l *logistic) featuresOf(t *task, here *worker, usual float64) features {
	const usualReplicas = 3
	others, wait, free := 0.0, usual, 0.0
	for _, w := range t.holders {
		if w == here || !w.present || w.Slots == 0 {
			continue
		}
		others++
		if l.available(w) {
			wait, free = 0, max(free, 1-float64(len(w.running))/float64(w.Slots))
		}
		for _, running := range w.running {
			wait = min(wait, running.left(l.now, l.history.taskSeconds(running.stage)))
		}
	}
	return features{1, min(others/(usualReplicas-1), 1), wait / usual, free}
}

func (l *logistic) chance(x features) float64 {
	return 1 / (1 + math.Exp(-floats.Dot(l.weights[:], x[:])))
}

// learn takes one step up the gradient of the likelihood for each watch that has ended.
func (l *logistic) learn() {
	l.watched = slices.DeleteFunc(l.watched, func(w watch) bool {
		unavailable := 1.0
		if l.now <= w.until {
			if unavailable = 0; !slices.ContainsFunc(w.others, l.available) {
				return false
			}
		}
		floats.AddScaled(l.weights[:], l.rate*(unavailable-l.chance(w.features)), w.features[:])
		return true
	})
}
