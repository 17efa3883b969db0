package schedule

import (
	"slices"
	"strings"
	"testing"
)

// division submits jobs of many long tasks together, and returns the slots that each gets of 12.
func division(t *testing.T, choice string, jobs ...Job) (slots []int) {
	r := newRig(t, choice, alike(6, 2)...)
	for i := range jobs {
		jobs[i].ID, jobs[i].Maps = string(rune('a'+i)), tasks(50)
		r.submit(jobs[i], 100)
	}
	r.decide()
	for _, j := range jobs {
		slots = append(slots, r.slotsOf(j.ID))
	}
	return slots
}

func TestEachSchedulerDividesTheSlotsByItsRule(t *testing.T) {
	ann, bob := Job{User: "ann"}, Job{User: "bob"}
	annInOps, bobInOps := Job{User: "ann", Pool: "ops"}, Job{User: "bob", Pool: "ops"}
	for _, c := range []struct {
		choice string
		jobs   []Job
		slots  []int
	}{
		{"fifo", []Job{ann, bob}, []int{12, 0}},
		{"fifo", []Job{ann, {Priority: 1}}, []int{0, 12}},
		{"fair", []Job{ann, ann, bob}, []int{3, 3, 6}},
		{"fair", []Job{{Weight: 3}, {}}, []int{9, 3}},
		{"fair", []Job{{}, {Priority: 1}}, []int{4, 8}},
		{"fair:weight.bob=2", []Job{ann, bob}, []int{4, 8}},
		{"fair:min.ops=0.75", []Job{ann, bobInOps}, []int{3, 9}},
		{"fair:min.ops=0.25", []Job{ann, bobInOps}, []int{6, 6}},
		{"capacity:share.ops=0.75", []Job{ann, annInOps, bobInOps}, []int{3, 9, 0}},
		{"capacity:share.ops=0.75", []Job{ann}, []int{12}},
		{"capacity:share.ops=0.5", []Job{ann, bob, annInOps}, []int{3, 3, 6}},
		{"capacity:share.ops=1", []Job{ann, annInOps}, []int{0, 12}},
		{"capacity:user=0.25", []Job{annInOps, annInOps, bobInOps}, []int{6, 0, 6}},
		{"coshh", []Job{ann, bob}, []int{6, 6}},
		{"coshh", []Job{ann, {User: "bob", Priority: 1}}, []int{0, 12}},
		{"acoshh:min.ann=0.25", []Job{ann, {User: "bob", Priority: 1}}, []int{3, 9}},
	} {
		want(t, c.choice, division(t, c.choice, c.jobs...), c.slots)
	}
}

func TestAPoolTakesItsGuaranteeBackAfterTheWait(t *testing.T) {
	for _, choice := range []string{"fair:min.ops=0.5:reclaim=5s", "capacity:share.ops=0.5:reclaim=5s"} {
		r := newRig(t, choice, alike(2, 2)...)
		r.submit(Job{ID: "guest", Maps: tasks(9)}, 100)
		r.runFor(1)
		r.submit(Job{ID: "owner", Pool: "ops", Maps: tasks(4)}, 10)
		r.runFor(5 - moment)
		want(t, choice+" before", r.slotsOf("owner"), 0)
		r.runFor(moment)
		want(t, choice+" after", r.slotsOf("owner"), 2)
		r.await("guest")
		want(t, choice+" launches", r.count(Launch), 9+4)
	}
}

func TestDelaySchedulingWaitsForANearSlotButNotForEver(t *testing.T) {
	for busyFor, action := range map[float64]string{2: "launch j/map/0 on w0", 60: "launch j/map/0 on w1"} {
		r := newRig(t, "fair:delay=3s", alike(2, 1)...)
		r.submit(Job{ID: "there first", Maps: tasks(1, "w0")}, busyFor)
		r.decide()
		r.submit(Job{ID: "j", Maps: tasks(1, "w0")}, 1)
		want(t, "its time", r.await("j"), min(busyFor, 3)+1)
		want(t, "its action", r.log[1], action)
	}
}

func (r *rig) launches() string {
	var jobs []string
	for _, a := range r.log {
		jobs = append(jobs, a.Task.Job)
	}
	return strings.Join(slices.Compact(jobs), " ")
}

func TestHybridPrefersShortJobsUntilALongOneHasWaited(t *testing.T) {
	for waited, order := range map[float64]string{0: "short long", 100: "long short"} {
		r := newRig(t, "hybrid")
		r.submit(Job{ID: "long", Maps: tasks(10)}, moment)
		r.runFor(waited)
		r.submit(Job{ID: "short", Maps: tasks(2)}, moment)
		r.join(Worker{Name: "w", Slots: 1})
		r.runFor(2)
		want(t, "order", r.launches(), order)
	}
}

func TestHybridRelaxesItsOrderForLocality(t *testing.T) {
	for choice, first := range map[string]string{"hybrid": "near", "hybrid:window=1": "far"} {
		r := newRig(t, choice, alike(1, 1)...)
		r.submit(Job{ID: "far", Maps: tasks(1, "elsewhere")}, 1)
		r.submit(Job{ID: "near", Maps: tasks(2, "w0")}, 1)
		r.decide()
		want(t, choice, r.launches(), first)
	}
}

func TestAdvancedCOSHHTakesTheShortestFirstWhereCOSHHDrawsLots(t *testing.T) {
	order := func(choice string) string {
		r := newRig(t, choice, alike(1, 1)...)
		r.submit(Job{ID: "long", Maps: tasks(30)}, moment)
		r.submit(Job{ID: "short", Maps: tasks(10)}, moment)
		r.submit(Job{ID: "medium", Maps: tasks(20)}, moment)
		r.runFor(5)
		return r.launches()
	}
	want(t, "acoshh", order("acoshh"), "short medium long")
	if turns := len(strings.Fields(order("coshh"))); turns < 15 {
		t.Errorf("coshh changed jobs only %d times", turns)
	}
}

func TestAdvancedCOSHHAgesAJobOfLowPriorityToTheFront(t *testing.T) {
	r := newRig(t, "acoshh:burst=5s", alike(1, 1)...)
	r.submit(Job{ID: "high", Priority: 2, Maps: tasks(100)}, 1)
	r.submit(Job{ID: "low", Maps: tasks(1)}, 1)
	want(t, "its time", r.await("low"), 2*5+1)
}
