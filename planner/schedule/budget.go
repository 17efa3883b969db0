package schedule

import (
	"math"
	"slices"
)

// budget is the greedy scheduler for workflows on rented machines. Every stage starts on
// the machine type that is cheapest for it. Then, while money is left, the stage on the
// critical path that gains most time for its extra cost moves to a faster type. Tasks wait
// for the type of their stage, which is kept in its mark. Jobs with no budget run anywhere.
//
// The times are predicted, so the plan is made again, with the money that is left,
// whenever a stage begins or has timed its first task.
type budget struct {
	*Cluster
	forgetful
	reserve float64 // The share of the money left that is not planned, as predictions err.
	due     []*workflow
	planned int // Cluster.changes at the last plan.
}

func newBudget(c *Cluster, s *settings) scheduler {
	return &budget{Cluster: c, reserve: s.number("reserve", 0.05, 0, 1)}
}

func (b *budget) began(s *stage) { b.replan(s.job.workflow) }

func (b *budget) timed(t *task) {
	if t.stage.done == 1 {
		b.replan(t.stage.job.workflow)
	}
}

func (b *budget) replan(w *workflow) {
	if !slices.Contains(b.due, w) {
		b.due = append(b.due, w)
	}
}

func (b *budget) decide() {
	for _, s := range b.stages {
		if b.planned != b.changes || s.job.workflow.budget > 0 && s.mark == unplanned {
			b.replan(s.job.workflow)
		}
	}
	types := b.presentTypes()
	for _, w := range b.due {
		if w.budget > 0 && len(types) > 0 {
			b.plan(w, types)
		}
	}
	b.due, b.planned = nil, b.changes
	b.offer(func(w *worker) *task {
		for _, s := range b.stages {
			if s.pending > 0 && (s.mark == unplanned || s.mark == markOf(w.machine)) {
				return s.next(w)
			}
		}
		return nil
	})
}

const unplanned = 0

func markOf(m *machineType) int { return m.index + 1 }

// A step is an unfinished stage in a plan.
type step struct {
	stage   *stage
	after   []int // Earlier steps.
	options []option
	chosen  option
}

// An option is what the pending tasks of a stage would take on a machine type.
type option struct {
	machine       *machineType
	seconds, cost float64
}

func (b *budget) plan(w *workflow, types []*machineType) {
	steps, committed := b.stepsOf(w, types)
	money := (w.budget-w.spent)*(1-b.reserve) - committed
	for i := range steps {
		s := &steps[i]
		s.chosen = s.options[nearestOf(len(s.options), func(o int) float64 { return s.options[o].cost })]
		money -= s.chosen.cost
	}
	if b.history.all.anywhere.known() { // Before any task is timed, no cost can be foreseen.
		speedUp(steps, money)
	}
	for _, s := range steps {
		s.stage.mark = markOf(s.chosen.machine)
	}
}

// stepsOf also returns what the running tasks are expected to cost.
func (b *budget) stepsOf(w *workflow, types []*machineType) (steps []step, committed float64) {
	last := map[*job]int{}
	for _, j := range w.jobs {
		var after []int
		for _, first := range j.after {
			if i, ours := last[first]; ours {
				after = append(after, i)
			}
		}
		for i := range j.stages {
			s := &j.stages[i]
			if s.unfinished() == 0 {
				continue
			}
			underWay := 0.0
			for _, t := range s.running {
				left := t.left(b.now, t.work*b.history.paceOn(s.profile, t.on.machine))
				underWay, committed = max(underWay, left), committed+(t.elapsed(b.now)+left)*t.on.machine.price
			}
			steps = append(steps, step{stage: s, after: after, options: b.optionsOf(s, types, underWay)})
			last[j], after = len(steps)-1, []int{len(steps) - 1}
		}
	}
	return steps, committed
}

func (b *budget) optionsOf(s *stage, types []*machineType, underWay float64) (options []option) {
	for _, m := range types {
		each, waves := s.meanWork*b.history.paceOn(s.profile, m), math.Ceil(float64(s.pending)/float64(m.slots))
		options = append(options, option{m, max(underWay, waves*each), float64(s.pending) * each * m.price})
	}
	return options
}

// speedUp spends money on the critical path, on the best gain for its cost each time.
func speedUp(steps []step, money float64) {
	for {
		var faster *step
		var to option
		highest := 0.0
		for _, i := range critical(steps) {
			s := &steps[i]
			for _, o := range s.options {
				extra := o.cost - s.chosen.cost
				if utility := (s.chosen.seconds - o.seconds) / max(extra, 1e-12); utility > highest && extra <= max(money, 0) {
					faster, to, highest = s, o, utility
				}
			}
		}
		if faster == nil {
			return
		}
		money -= to.cost - faster.chosen.cost
		faster.chosen = to
	}
}

// critical returns the steps that lie on a longest path.
func critical(steps []step) (onPath []int) {
	ends, tails, longest := make([]float64, len(steps)), make([]float64, len(steps)), 0.0
	for i, s := range steps {
		for _, first := range s.after {
			ends[i] = max(ends[i], ends[first])
		}
		ends[i] += s.chosen.seconds
		longest = max(longest, ends[i])
	}
	for i, s := range slices.Backward(steps) {
		for _, first := range s.after {
			tails[first] = max(tails[first], tails[i]+s.chosen.seconds)
		}
		if ends[i]+tails[i] >= longest*(1-1e-9) {
			onPath = append(onPath, i)
		}
	}
	return onPath
}
