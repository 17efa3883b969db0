package schedule

import (
	"math"
	"slices"
)

// move is the one place where a task changes its state, so every count follows it.
func (c *Cluster) move(t *task, to state, on *worker) {
	s := t.stage
	s.slotSeconds, s.counted = s.served(c.now), c.now
	t.ran, t.since = t.elapsed(c.now), c.now
	c.count(t, -1)
	t.state, t.on = to, on
	c.count(t, +1)
	if to == pending {
		t.ran, t.progress = 0, 0
		s.queue = append(s.queue, t)
		for _, w := range t.holders {
			s.listAt(w, t)
		}
	}
}

// count adds a task to the counts and lists of its state, or with -1 takes it out.
func (c *Cluster) count(t *task, sign int) {
	s, w := t.stage, t.on
	list := without[*task]
	if sign > 0 {
		list = func(tasks []*task, t *task) []*task { return append(tasks, t) }
	}
	switch t.state {
	case pending:
		s.pending += sign
		s.pendingWork += float64(sign) * t.work
	case running:
		s.running, w.running = list(s.running, t), list(w.running, t)
		s.job.pool.running += sign
		s.job.user.running += sign
		c.requeue(w)
	case suspended:
		s.suspended, w.suspended = list(s.suspended, t), list(w.suspended, t)
	case done:
		s.done += sign
	}
	if s.job.current == s && (t.state == pending || t.state == suspended) {
		c.waiting += sign
	}
}

func (c *Cluster) order(verb Verb, t *task) {
	c.actions = append(c.actions, Action{verb, t.id(), t.on.Name})
}

// start launches or resumes a task in a free slot.
func (c *Cluster) start(t *task, w *worker) {
	verb := Launch
	if t.state == suspended {
		verb = Resume
	} else if slices.Contains(t.holders, w) {
		t.stage.passedOver = math.Inf(1)
	}
	t.stage.lastStart = c.now
	c.move(t, running, w)
	c.order(verb, t)
}

func (c *Cluster) suspend(t *task) {
	c.move(t, suspended, t.on)
	c.order(Suspend, t)
}

// suspendedPerSlot limits the stopped processes on a worker, as they keep their memory.
const suspendedPerSlot = 4

func (w *worker) canSuspend() bool { return len(w.suspended) < suspendedPerSlot*w.Slots }

// drop kills a task, which is pending again.
func (c *Cluster) drop(t *task) {
	c.order(Kill, t)
	c.move(t, pending, nil)
}

// offer goes round the free slots, a worker at a time as heartbeats would, until pick
// has returned nil for every worker that has one.
func (c *Cluster) offer(pick func(*worker) *task) {
	for refused := 0; refused < len(c.idle) && c.waiting > 0; {
		w := c.idle[refused]
		if t := pick(w); t != nil {
			c.start(t, w)
		} else {
			refused++
		}
	}
}

// best returns a task for a worker from the first stage in an order, ties going by
// priority and arrival. For up to a delay, a stage lets others have slots far from its input.
func (c *Cluster) best(w *worker, delay float64, order func(a, b *stage) int) (chosen *task) {
	passed := false
	for _, s := range c.stages {
		if s.waiting() == 0 || chosen != nil && order(s, chosen.stage) >= 0 {
			continue
		}
		if t := s.nearest(w); t != nil {
			chosen = t
		} else if s.holdsOut(c.now, delay) {
			passed = true
		} else if s.pending > 0 {
			chosen = s.anyPending()
		}
	}
	for i := 0; passed && i < len(c.stages); i++ {
		if s := c.stages[i]; s.pending > 0 && (chosen == nil || before(s, chosen.stage, order)) {
			s.passOver(c.now)
		}
	}
	return chosen
}

func before(a, b *stage, order func(a, b *stage) int) bool {
	by := order(a, b)
	return by < 0 || by == 0 && inArrivalOrder(a, b) < 0
}

// trueFirst is an order that puts the one of two for which something holds first.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
