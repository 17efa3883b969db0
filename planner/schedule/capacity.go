package schedule

import "cmp"

// capacity is Yahoo's Capacity Scheduler. Each pool is a queue with a share of the slots,
// which others use while it does not. A slot goes to the queue that has least of its
// share, and there to the first job by priority and arrival whose user is within the limit.
type capacity struct {
	*Cluster
	forgetful
	shares    map[string]float64
	unshared  float64 // What the queues that are not named divide equally.
	unnamed   int     // Those of them that have work.
	userLimit float64
	reclaimer reclaimer
}

func newCapacity(c *Cluster, s *settings) scheduler {
	shares, sum := s.shares("share")
	q := &capacity{Cluster: c, shares: shares, unshared: max(0, 1-sum), userLimit: s.number("user", 1, 0, 1)}
	q.reclaimer = newReclaimer(c, s, q.guarantee)
	return q
}

func (q *capacity) guarantee(queue *group) float64 {
	share, named := q.shares[queue.name]
	if !named {
		share = q.unshared / float64(q.unnamed)
	}
	return share * float64(q.slots)
}

func (q *capacity) decide() {
	q.unnamed = len(q.pools)
	for name := range q.shares {
		if q.pools[name] != nil {
			q.unnamed--
		}
	}
	q.offer(q.pick)
	q.reclaimer.reclaim()
}

// used is how much of its share a queue has. One with no share comes after all others.
func (q *capacity) used(queue *group) float64 {
	const little = 1e-9
	return (float64(queue.running) + little) / max(q.guarantee(queue), little*little)
}

func (q *capacity) pick(w *worker) *task {
	over := q.overLimit()
	return q.best(w, 0, func(a, b *stage) int {
		if a.job.pool != b.job.pool {
			return cmp.Compare(q.used(a.job.pool), q.used(b.job.pool))
		}
		return trueFirst(!over(a.job), !over(b.job))
	})
}

// overLimit returns whether a job's user has as much of its queue as one may while others
// wait: the setting, or an equal part if that is more.
func (q *capacity) overLimit() func(*job) bool {
	if q.userLimit == 1 {
		return func(*job) bool { return false }
	}
	type member struct{ queue, user *group }
	running, users := map[member]int{}, map[*group]int{}
	for _, s := range q.stages {
		m := member{s.job.pool, s.job.user}
		if _, seen := running[m]; !seen {
			users[m.queue]++
		}
		running[m] += len(s.running)
	}
	return func(j *job) bool {
		limit := max(q.userLimit, 1/float64(users[j.pool])) * max(q.guarantee(j.pool), float64(j.pool.running+1))
		return float64(running[member{j.pool, j.user}]) >= limit
	}
}
