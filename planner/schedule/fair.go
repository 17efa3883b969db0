package schedule

import "cmp"

// fair is Hadoop's Fair Scheduler with delay scheduling. A slot goes to the pool that is
// furthest below its minimum share, or else has fewest slots for its weight, and there
// to the job with fewest for its own.
type fair struct {
	*Cluster
	forgetful
	minimum, weights map[string]float64
	delay            float64
	reclaimer        reclaimer
}

func newFair(c *Cluster, s *settings) scheduler {
	f := &fair{Cluster: c, delay: s.seconds("delay", "3s"), weights: s.each("weight", 1.0/MostWeight, MostWeight)}
	f.minimum, _ = s.shares("min")
	f.reclaimer = newReclaimer(c, s, f.guarantee)
	return f
}

func (f *fair) guarantee(pool *group) float64 { return f.minimum[pool.name] * float64(f.slots) }

func (f *fair) decide() {
	f.offer(func(w *worker) *task { return f.best(w, f.delay, f.order) })
	f.reclaimer.reclaim()
}

func (f *fair) order(a, b *stage) int {
	if p, q := a.job.pool, b.job.pool; p != q {
		if by := cmp.Or(cmp.Compare(p.met(f.guarantee(p)), q.met(f.guarantee(q))), cmp.Compare(f.share(p), f.share(q))); by != 0 {
			return by
		}
	}
	return cmp.Compare(a.share(), b.share())
}

func (f *fair) share(pool *group) float64 {
	return float64(pool.running) / cmp.Or(f.weights[pool.name], 1)
}
