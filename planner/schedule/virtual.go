package schedule

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

// A Virtual cluster is HFSP's picture of what would happen if jobs shared the slots by
// weighted max-min fairness. Serving jobs in the order in which they finish there makes
// none later than sharing would, and most of them earlier.
//
// A job stays until it has finished in the picture, however soon it really does.
type Virtual struct {
	slots float64
	now   float64 // What is left of each job is as of then.
	stale bool    // The finishing times are not yet projected.
	// The same jobs in two orders, which are kept as they change little.
	byDemand, byLeft []*VirtualJob
}

// A VirtualJob is a job in a Virtual cluster.
type VirtualJob struct {
	left, weight, demand float64
	finish               float64
	role                 role
}

// A role is how a job stands at some point of a run.
type role uint8

const (
	gone      role = iota
	sharing        // It gets slots in proportion to its weight.
	satisfied      // It gets all that it can use.
)

// SetSlots changes the size of the cluster, which must be above zero.
func (v *Virtual) SetSlots(now, slots float64) {
	if slots != v.slots {
		v.age(now)
		v.slots = slots
	}
}

// Add enters a job of some slot-seconds that can use up to demand slots at a time.
func (v *Virtual) Add(now, size, weight, demand float64) *VirtualJob {
	j := &VirtualJob{weight: weight, demand: demand, finish: now}
	v.Grow(now, j, size)
	return j
}

// Grow corrects a job's size by an amount, which may be negative. A job that had finished
// comes back for the difference.
func (v *Virtual) Grow(now float64, j *VirtualJob, by float64) {
	v.age(now)
	if j.left = max(0, j.left+by); j.left > 0 && j.role == gone {
		j.role, v.byDemand, v.byLeft = sharing, append(v.byDemand, j), append(v.byLeft, j)
	}
}

// Finish returns when a job finished, or will if no other arrives.
func (v *Virtual) Finish(j *VirtualJob) float64 {
	if v.stale {
		v.run(math.Inf(1))
		v.stale = false
		for _, j := range v.byLeft {
			j.role = sharing
		}
	}
	return j.finish
}

// age takes from each job what it has been served by now, ahead of a change.
func (v *Virtual) age(now float64) {
	if v.stale = true; now <= v.now {
		return
	}
	perWeight := v.run(now)
	for _, j := range v.byLeft {
		switch j.role {
		case gone:
			j.left = 0
		case sharing:
			j.left = max(0, j.left-j.weight*perWeight)
		case satisfied:
			j.left = (j.finish - now) * j.demand
		}
	}
	isGone := func(j *VirtualJob) bool { return j.role == gone }
	v.now, v.byDemand, v.byLeft = now, slices.DeleteFunc(v.byDemand, isGone), slices.DeleteFunc(v.byLeft, isGone)
}

// run plays the future up to a time. It sets each job's role then and the finish of all
// that no longer share, and returns what those that do were served for a unit of weight.
//
// With no arrivals, shares only grow. So jobs become satisfied in the order of their
// demands and stay so, and the rest finish in the order of what they have left, both by
// weight. That takes n log n steps, where dividing the slots anew at each finish takes n².
func (v *Virtual) run(until float64) (perWeight float64) {
	slices.SortStableFunc(v.byDemand, func(a, b *VirtualJob) int { return cmp.Compare(a.demand*b.weight, b.demand*a.weight) })
	slices.SortStableFunc(v.byLeft, func(a, b *VirtualJob) int { return cmp.Compare(a.left*b.weight, b.left*a.weight) })
	now, slots, weight := v.now, v.slots, 0.0 // The slots and weight of those that share.
	for _, j := range v.byLeft {
		j.role = sharing
		weight += j.weight
	}
	var content byFinish
	for modest, short := v.byDemand, v.byLeft; ; {
		for modest = fromFirstSharing(modest); len(modest) > 0 && modest[0].demand*weight <= slots*modest[0].weight; modest = fromFirstSharing(modest) {
			j := modest[0]
			j.role, j.finish = satisfied, now+max(0, j.left-j.weight*perWeight)/j.demand
			slots, weight = slots-j.demand, weight-j.weight
			heap.Push(&content, j)
		}
		var first *VirtualJob
		at, rate := math.Inf(1), 0.0
		if short = fromFirstSharing(short); len(short) > 0 && slots > 0 {
			first, rate = short[0], slots/weight
			at = now + max(0, first.left/first.weight-perWeight)/rate
		}
		if len(content) > 0 && content[0].finish <= at {
			first, at = content[0], content[0].finish
		}
		if first == nil {
			return perWeight
		} else if at > until {
			return perWeight + rate*(until-now)
		}
		if first.role == satisfied {
			slots += heap.Pop(&content).(*VirtualJob).demand
		} else {
			weight -= first.weight
		}
		first.role, first.finish = gone, at
		now, perWeight = at, perWeight+rate*(at-now)
	}
}

func fromFirstSharing(jobs []*VirtualJob) []*VirtualJob {
	for len(jobs) > 0 && jobs[0].role != sharing {
		jobs = jobs[1:]
	}
	return jobs
}

// byFinish is a heap.
type byFinish []*VirtualJob

func (h byFinish) Len() int           { return len(h) }
func (h byFinish) Less(i, j int) bool { return h[i].finish < h[j].finish }
func (h byFinish) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byFinish) Push(j any)        { *h = append(*h, j.(*VirtualJob)) }

func (h *byFinish) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
