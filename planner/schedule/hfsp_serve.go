package schedule

import (
	"cmp"
	"slices"
)

// serve lets each claim in turn take free slots, and those of worse claims.
func (h *hfsp) serve(claims []claim) {
	h.mark(claims)
	for rest := claims; len(rest) > 0; {
		equal := 1
		for equal < len(rest) && rest[equal].rank == rest[0].rank {
			equal++
		}
		worse := rest[equal:]
		for len(worse) > 0 && (!h.preempt || len(worse[len(worse)-1].running) == 0) {
			worse = worse[:len(worse)-1]
		}
		if len(h.idle) == 0 && len(worse) == 0 {
			return
		}
		h.share(rest[:equal], worse)
		rest = rest[equal:]
	}
}

// mark tells each stage where its first claim is, as a stage in training has two.
func (h *hfsp) mark(claims []claim) {
	for i, c := range slices.Backward(claims) {
		c.mark = i
	}
}

// share gives slots one at a time to the claim that has fewest for its weight.
func (h *hfsp) share(equals, worse []claim) {
	if len(equals) > 1 {
		equals = slices.Clone(equals)
	}
	for len(equals) > 0 {
		c := slices.MinFunc(equals, func(a, b claim) int { return cmp.Compare(a.share(), b.share()) })
		if len(c.running) < c.slots && (h.resumeOne(c) || h.launchOne(c, worse)) {
			continue
		} else if len(equals) == 1 {
			return
		}
		equals = slices.DeleteFunc(equals, func(other claim) bool { return other == c })
	}
}

// standing returns the rank by which a stage holds its last slot.
func (h *hfsp) standing(s *stage) int {
	if first := h.claims[s.mark]; len(s.running) <= first.slots {
		return first.rank
	}
	return len(h.claims)
}

// yields reports whether a stage must give a slot to a claim.
func (h *hfsp) yields(s *stage, to claim) bool {
	return h.preempt && !to.spare && h.standing(s) > to.rank
}

func (h *hfsp) resumeOne(c claim) bool {
	for _, t := range c.suspended {
		w := t.on
		if len(w.running) == w.Slots && w.Slots > 0 {
			worst := slices.MaxFunc(w.running, func(a, b *task) int { return h.standing(a.stage) - h.standing(b.stage) })
			if h.yields(worst.stage, c) {
				h.suspend(worst) // The two change places, so no more are suspended than before.
			}
		}
		if w.free() {
			h.start(t, w)
			return true
		}
	}
	return false
}

// launchOne looks for a slot near a task's input, and then for any. A free slot far from
// it is better than another stage's, unless the stage is holding out.
func (h *hfsp) launchOne(c claim, worse []claim) bool {
	if c.pending == 0 {
		return false
	}
	near := func(w *worker) bool { return c.pendingAt(w) != nil }
	var w *worker
	holdsOut := c.holdsOut(h.now, h.delayOf(c.sized))
	if i := slices.IndexFunc(h.idle, near); i >= 0 {
		w = h.idle[i]
	} else if len(h.idle) > 0 && !holdsOut {
		w = h.idle[0]
	} else if c.local != nil {
		w = h.takeSlot(c, worse, near)
	}
	if w == nil && !holdsOut {
		w = h.takeSlot(c, worse, func(*worker) bool { return true })
	}
	if w == nil {
		if holdsOut && (len(h.idle) > 0 || len(worse) > 0) {
			c.passOver(h.now)
		}
		return false
	}
	h.start(cmp.Or(c.pendingAt(w), c.anyPending()), w)
	return true
}

// delayOf keeps the wait for a near slot well below what a task takes, so a new stage,
// whose tasks may be very short, never waits.
func (h *hfsp) delayOf(z *sized) float64 {
	return min(h.delay, z.size/float64(len(z.tasks))/4)
}

// takeSlot suspends the latest task of the worst claim on a worker that suits, and
// returns that worker, or nil.
func (h *hfsp) takeSlot(c claim, worse []claim, suits func(*worker) bool) *worker {
	for _, other := range slices.Backward(worse) {
		if !h.yields(other.stage, c) {
			continue
		}
		for _, t := range slices.Backward(other.running) {
			if t.on.canYield() && suits(t.on) {
				h.suspend(t)
				return t.on
			}
		}
	}
	return nil
}
