package schedule

import "slices"

// met returns how much of a guarantee of some slots a group has, up to 1.
func (g *group) met(guarantee float64) float64 {
	if float64(g.running) >= guarantee {
		return 1
	}
	return float64(g.running) / guarantee
}

// A reclaimer takes slots back for pools that have been below their guarantee for too
// long. Hadoop kills the tasks in them. Suspending frees the slot as well, and loses no work.
type reclaimer struct {
	*Cluster
	after      float64 // 0 is never.
	guarantee  func(*group) float64
	shortSince map[*group]float64
}

func newReclaimer(c *Cluster, s *settings, guarantee func(*group) float64) reclaimer {
	return reclaimer{Cluster: c, after: s.seconds("reclaim", "0s"), guarantee: guarantee}
}

// surplus is how many slots a pool has over its guarantee.
func (r *reclaimer) surplus(pool *group) float64 { return float64(pool.running) - r.guarantee(pool) }

// reclaim comes after the free slots have been offered.
func (r *reclaimer) reclaim() {
	if r.after == 0 {
		return
	}
	short := map[*group]float64{}
	for _, s := range r.stages {
		pool := s.job.pool
		since, known := r.shortSince[pool]
		if !known {
			since = r.now
		}
		for s.waiting() > 0 && r.surplus(pool) <= -1 {
			if r.now-since < r.after || s.pending > 0 && len(r.idle) > 0 || !r.takeFor(s) {
				short[pool] = since
				break
			}
		}
	}
	r.shortSince = short
}

// takeFor gives a stage the slot of a late task in the pool that has most to spare.
func (r *reclaimer) takeFor(s *stage) bool {
	var victim *task
	most := 1.0
	for _, other := range r.stages {
		if surplus := r.surplus(other.job.pool); surplus >= most {
			for _, t := range slices.Backward(other.running) {
				if t.on.full() && t.on.canSuspend() && s.next(t.on) != nil {
					victim, most = t, surplus
					break
				}
			}
		}
	}
	if victim != nil {
		r.suspend(victim)
		r.start(s.next(victim.on), victim.on)
	}
	return victim != nil
}
