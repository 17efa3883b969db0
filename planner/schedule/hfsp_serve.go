package schedule

import (
	"cmp"
	"slices"
)

// serve lets each claim in turn take free slots, and those of worse claims.
func (h *hfsp) serve(claims []claim) {
	h.mark(claims)
	worse := h.holding[:0] // Those with a slot to lose.
	for _, c := range claims {
		if h.preempt && len(c.running) > 0 {
			worse = append(worse, c)
		}
	}
	h.holding = worse
	for rest := claims; len(rest) > 0; {
		equal := 1
		for equal < len(rest) && rest[equal].rank == rest[0].rank {
			equal++
		}
		for len(worse) > 0 && worse[0].rank <= rest[0].rank {
			worse = worse[1:]
		}
		for len(worse) > 0 && len(worse[len(worse)-1].running) == 0 {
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
		if len(c.running) < c.slots && (h.resumeOne(c, worse) || h.launchOne(c, worse)) {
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
	return !to.spare && h.standing(s) > to.rank
}

func (h *hfsp) resumeOne(c claim, worse []claim) bool {
	if len(c.suspended) == 0 {
		return false
	}
	hasOne := func(w *worker) bool { return c.suspendedAt(w) != nil }
	var w *worker
	if i := slices.IndexFunc(h.idle, hasOne); i >= 0 {
		w = h.idle[i]
	} else if victim := h.victim(c, worse, hasOne); victim != nil {
		w = victim.on
		h.suspend(victim) // The two change places, so no more are suspended than before.
	} else {
		return false
	}
	h.start(c.suspendedAt(w), w)
	return true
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

// takeSlot frees a slot on a worker that suits, and returns that worker, or nil.
func (h *hfsp) takeSlot(c claim, worse []claim, suits func(*worker) bool) *worker {
	victim := h.victim(c, worse, func(w *worker) bool { return (w.canSuspend() || c.entered == nil && barelyBegun(w) != nil) && suits(w) })
	if victim == nil {
		return nil
	}
	if w := victim.on; !w.canSuspend() {
		h.drop(barelyBegun(w))
	}
	h.suspend(victim)
	return victim.on
}

// barelyBegun returns a suspended task that costs little to begin again, or nil. Each large
// job in the queue leaves such a sample behind, and they must not keep new jobs out.
func barelyBegun(w *worker) *task {
	const little = 5 // Seconds.
	if t := slices.MinFunc(w.suspended, func(a, b *task) int { return cmp.Compare(a.ran, b.ran) }); t.ran < little {
		return t
	}
	return nil
}

// victim returns the latest task of the worst claim on a worker that suits, or nil.
func (h *hfsp) victim(c claim, worse []claim, suits func(*worker) bool) *task {
	for _, other := range slices.Backward(worse) {
		if !h.yields(other.stage, c) {
			continue
		}
		for _, t := range slices.Backward(other.running) {
			if t.on.full() && suits(t.on) {
				return t
			}
		}
	}
	return nil
}
