package schedule

import (
	"cmp"
	"slices"
)

// newAdvancedCOSHH returns Jha's change to COSHH. Where that picks at random, this takes
// the stage that is expected to need least time, and the oldest of those. So that none
// starves, a stage gains one step of priority for each burst time without a new slot.
func newAdvancedCOSHH(c *Cluster, s *settings) scheduler {
	h, burst := plainCOSHH(c, s), s.seconds("burst", "10m")
	if burst > 0 {
		h.priority = func(s *stage) int { return s.job.priority + int((c.now-s.lastStart)/burst) }
	}
	needs := func(s *stage) float64 { return float64(s.unfinished()) * c.history.taskSeconds(s) }
	h.amongst = func(equals []*stage) *stage {
		return slices.MinFunc(equals, func(a, b *stage) int { return cmp.Or(cmp.Compare(needs(a), needs(b)), a.job.number-b.job.number) })
	}
	return h
}
