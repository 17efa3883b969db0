package schedule

import (
	"cmp"
	"math"
	"slices"
)

// hfsp is the Hadoop Fair Sojourn Protocol. It times a few tasks of each stage, enters the
// stage in a Virtual cluster with the size that they suggest, and serves stages in the
// order in which they finish there. Slots go, in this order, to:
//
//  1. New stages, the newest first. A small one takes all that it can use. The others are
//     the training queue, and get slots for their samples out of the training share.
//  2. Late stages, which have finished in the Virtual cluster. They share, as in PSBS.
//  3. The other stages that have a size.
//  4. The rest of the training queue, so that no slot is idle.
type hfsp struct {
	*Cluster
	forgetful
	preempt       bool
	samples       int
	shortcut      int
	probe         float64
	trainingShare float64
	delay         float64

	virtual Virtual
	fresh   []*sized // Those with no size yet, the oldest first.
	queue   []*sized

	claims, holding []claim // Kept for their memory.
}

// sized is a stage and what HFSP believes of it.
type sized struct {
	*stage
	size    float64 // In slot-seconds, with what it has had.
	perWork float64 // The seconds that a unit of its work takes.
	entered *VirtualJob
	finish  float64
	// What it had been served, and had finished, when its size was last checked.
	checkedServed float64
	checkedDone   int
}

func newHFSP(c *Cluster, s *settings) scheduler {
	return &hfsp{
		Cluster:       c,
		preempt:       s.choice("preempt", "suspend", "wait") == "suspend",
		samples:       s.count("samples", 5, 1, 1000),
		shortcut:      s.count("shortcut", 5, 0, MostTasks),
		probe:         s.seconds("probe", "500ms"),
		trainingShare: s.number("training", 0.2, 0, 1),
		delay:         s.seconds("delay", "3s"),
	}
}

func (h *hfsp) began(s *stage) {
	h.fresh = append(h.fresh, &sized{stage: s, perWork: h.history.taskSeconds(s) / s.meanWork})
}

// ended leaves the stage in the Virtual cluster with the size that it really had.
func (h *hfsp) ended(s *stage) {
	is := func(z *sized) bool { return z.stage == s }
	if i := slices.IndexFunc(h.queue, is); i >= 0 {
		h.resize(h.queue[i], s.served(h.now))
		h.queue = slices.Delete(h.queue, i, i+1)
	} else {
		h.fresh = slices.DeleteFunc(h.fresh, is)
	}
}

func (h *hfsp) decide() {
	h.virtual.SetSlots(h.now, float64(max(h.slots, 1)))
	h.train()
	for _, z := range h.queue {
		h.revise(z)
	}
	if h.waiting > 0 && (h.preempt || len(h.idle) > 0) {
		h.serve(h.rank())
	}
}

// A claim is a stage's place in the order. It holds for up to so many slots.
type claim struct {
	*sized
	rank, slots int
	spare       bool // It is only for slots that nobody else wants.
}

// rank returns the claims, best first. Only late stages have equal ranks.
func (h *hfsp) rank() []claim {
	claims := h.claims[:0]
	add := func(z *sized, slots int) { claims = append(claims, claim{sized: z, rank: len(claims), slots: slots}) }
	share := h.trainingSlots()
	for _, z := range slices.Backward(h.fresh) {
		if h.small(z) {
			add(z, math.MaxInt)
		} else if slots := min(h.samplesOf(z)-z.done, share); slots > 0 {
			add(z, slots)
			share -= slots
		}
	}
	for _, z := range h.queue {
		z.finish = h.virtual.Finish(z.entered)
	}
	slices.SortStableFunc(h.queue, func(a, b *sized) int { return cmp.Compare(a.finish, b.finish) })
	late := len(claims)
	for _, z := range h.queue {
		if add(z, math.MaxInt); z.finish <= h.now {
			claims[len(claims)-1].rank = late
		}
	}
	for _, z := range h.fresh {
		if !h.small(z) {
			add(z, math.MaxInt)
			claims[len(claims)-1].spare = true
		}
	}
	h.claims = claims
	return claims
}
