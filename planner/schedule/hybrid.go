package schedule

import (
	"math"
	"slices"
)

// hybrid is the dynamic-priority scheduler of Nguyen and others. A stage's priority is
//
//	weight × waited^wait × taskSeconds^length × unfinishedTasks^tasks
//
// so by default it rises with waiting and falls with the work that is left. The order is
// relaxed for locality: a slot goes to the first of the best few that has its input there.
type hybrid struct {
	*Cluster
	forgetful
	wait, length, tasks float64
	window              int
	top                 []prioritized // Kept for its memory.
}

type prioritized struct {
	*stage
	priority float64
}

func newHybrid(c *Cluster, s *settings) scheduler {
	return &hybrid{
		Cluster: c, wait: s.number("wait", 1, -10, 10), length: s.number("length", -1, -10, 10),
		tasks: s.number("tasks", -1, -10, 10), window: s.count("window", 3, 1, 100),
	}
}

func (h *hybrid) decide() { h.offer(h.pick) }

// priority returns the logarithm. A new job has waited a second, so that its size counts.
func (h *hybrid) priority(s *stage) float64 {
	return math.Log(s.job.weight) + h.wait*math.Log(1+h.now-s.job.arrived) +
		h.length*math.Log(h.history.taskSeconds(s)) + h.tasks*math.Log(float64(s.unfinished()))
}

func (h *hybrid) pick(w *worker) *task {
	h.top = h.top[:0]
	for _, s := range h.stages {
		if s.pending == 0 {
			continue
		}
		p, at := prioritized{s, h.priority(s)}, len(h.top)
		for at > 0 && h.top[at-1].priority < p.priority {
			at--
		}
		h.top = slices.Insert(h.top, at, p)[:min(len(h.top)+1, h.window)]
	}
	for _, p := range h.top {
		if t := p.pendingAt(w); t != nil {
			return t
		} else if len(p.anyPending().holders) == 0 { // It runs as well here as anywhere.
			return p.anyPending()
		}
	}
	return h.top[0].anyPending()
}
