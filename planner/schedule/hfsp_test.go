package schedule

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestASmallJobSuspendsALargeOneAndTakesAtMostTwiceItsTimeAloneAndASecond(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		oneOf := func(values ...float64) float64 { return values[random.IntN(len(values))] }
		workers, seconds := alike(int(oneOf(1, 2)), int(oneOf(1, 2))), oneOf(0.125, 0.25, 1)
		small := Job{ID: "small", Maps: tasks(int(oneOf(1, 4, 8)), "w0"), Reduces: tasks(1)}
		alone := newRig(t, "hfsp", workers...)
		alone.submit(small, seconds)
		limit := 2*alone.await("small") + 1

		r := newRig(t, "hfsp", workers...)
		r.reports = oneOf(0, 1) == 1
		r.submit(Job{ID: "large", Maps: tasks(int(oneOf(4, 40)))}, 60)
		r.runFor(oneOf(moment, 1, 20))
		r.submit(small, seconds)
		if r.decide(); r.slotsOf("small") == 0 || r.count(Suspend) == 0 {
			t.Errorf("seed %d: the small job did not take a slot at once: %v", seed, r.log)
		}
		if took := r.await("small"); took > limit {
			t.Errorf("seed %d: the small job took %v s, which is over %v", seed, took, limit)
		}
	}
}

func TestWithPreemptWaitASmallJobGetsTheNextFreeSlot(t *testing.T) {
	r := newRig(t, "hfsp:preempt=wait", alike(1, 1)...)
	r.submit(Job{ID: "large", Maps: tasks(20)}, 10)
	r.runFor(14)
	r.submit(Job{ID: "small", Maps: tasks(2)}, 1)
	want(t, "the small job's time", r.await("small"), 6+2)
	want(t, "suspensions", r.count(Suspend), 0)
}

func TestJobsRunInSeriesByTheirEstimatedSize(t *testing.T) {
	r := newRig(t, "hfsp", alike(2, 2)...)
	r.submit(Job{ID: "many short", Maps: tasks(80)}, 0.25)
	r.submit(Job{ID: "few long", Maps: tasks(20)}, 4)
	r.submit(Job{ID: "between", Maps: tasks(40)}, 1)
	r.reports = true
	r.await("few long")
	// Alone they take 5, 10 and 20 s. Sharing would end them at 15, 25 and 35 s.
	for job, limit := range map[string]float64{"many short": 6, "between": 16, "few long": 37} {
		if r.ended[job] > limit {
			t.Errorf("%s ended at %v s, which is after %v", job, r.ended[job], limit)
		}
	}
}

func TestAStreamOfSmallJobsDoesNotStarveALargerOne(t *testing.T) {
	r := newRig(t, "hfsp", alike(1, 1)...)
	r.submit(Job{ID: "larger", Maps: tasks(20)}, 0.25)
	for i := range 100 { // They alone would fill the slot.
		r.submit(Job{ID: fmt.Sprint(i), Maps: tasks(8)}, 0.125)
		r.runFor(1)
	}
	if !r.over("larger") {
		t.Error("the larger job has not aged to the front")
	}
}

func TestAHeavierJobCountsAsSmaller(t *testing.T) {
	for weight, first := range map[float64]string{1: "short", 4: "long"} {
		r := newRig(t, "hfsp", alike(1, 2)...)
		r.submit(Job{ID: "short", Maps: tasks(40)}, 0.25)
		r.submit(Job{ID: "long", Maps: tasks(80), Weight: weight}, 0.25)
		r.await(first)
		want(t, fmt.Sprint("jobs ended with weight ", weight), len(r.ended), 1)
	}
}

func TestAJobThatOutlivesItsEstimateDoesNotBlockTheRest(t *testing.T) {
	for _, reports := range []bool{false, true} {
		r := newRig(t, "hfsp", alike(1, 1)...)
		r.reports = reports
		usual := r.seconds
		r.seconds = func(id TaskID, w Worker) float64 {
			if id.Job == "skewed" && id.Index == 7 {
				return 1000
			}
			return usual(id, w)
		}
		r.submit(Job{ID: "skewed", Maps: tasks(8)}, 0.25)
		r.runFor(30)
		r.submit(Job{ID: "honest", Maps: tasks(12)}, 0.25)
		if took := r.await("honest"); took > 6 {
			t.Errorf("with reports %v, a job of 3 s took %v s", reports, took)
		}
	}
}

func TestLateJobsShareTheSlots(t *testing.T) {
	r := newRig(t, "hfsp", alike(4, 1)...)
	r.submit(Job{ID: "a", Maps: tasks(40)}, 0.25)
	r.submit(Job{ID: "b", Maps: tasks(60)}, 0.25)
	r.runFor(1)
	for _, w := range alike(4, 1) { // The virtual cluster keeps a slot, and finishes both.
		r.leave(w.Name)
	}
	r.runFor(60)
	r.join(Worker{Name: "new", Slots: 4})
	r.decide()
	want(t, "their slots", []int{r.slotsOf("a"), r.slotsOf("b")}, []int{2, 2})
}

func TestTrainingKeepsToItsShareUnlessSlotsAreIdle(t *testing.T) {
	r := newRig(t, "hfsp:training=0.3", alike(5, 2)...)
	r.reports = true
	r.submit(Job{ID: "first", Maps: tasks(30)}, 10)
	r.decide()
	want(t, "slots of a job in training on an idle cluster", r.slotsOf("first"), 10)
	r.runFor(2)
	r.submit(Job{ID: "second", Maps: tasks(100)}, 10)
	r.submit(Job{ID: "third", Maps: tasks(100)}, 10)
	r.decide()
	want(t, "slots left to the first during training", r.slotsOf("first"), 7)
	r.runFor(2)
	want(t, "its slots once the others have sizes", r.slotsOf("first"), 10)
}

func TestAReduceStageHasASizeBeforeAnyOfItsTasksEnds(t *testing.T) {
	r := newRig(t, "hfsp", alike(1, 2)...)
	r.reports = true
	r.submit(Job{ID: "j", Reduces: tasks(10)}, 100)
	r.runFor(1)
	want(t, "its size", fmt.Sprintf("%.0f", r.scheduler.(*hfsp).queue[0].size), 1000)
}

func TestHFSPSuspendsWhereTheInputIs(t *testing.T) {
	r := newRig(t, "hfsp", alike(4, 1)...)
	r.submit(Job{ID: "large", Maps: tasks(40)}, 10)
	r.runFor(2)
	r.log = nil
	r.submit(Job{ID: "small", Maps: tasks(1, "w1")}, 0.25)
	r.await("small")
	want(t, "actions", r.log, "[suspend large/map/1 on w1 launch small/map/0 on w1 resume large/map/1 on w1]")
}

func TestManyLargeJobsLeaveFewTasksSuspendedAndStillLetASmallOneIn(t *testing.T) {
	r := newRig(t, "hfsp", alike(1, 1)...)
	r.reports = true
	for i := range 20 {
		r.submit(Job{ID: fmt.Sprint(i), Maps: tasks(10)}, 100)
		r.runFor(1)
	}
	want(t, "processes", len(r.attempts), 1+suspendedPerSlot)
	r.submit(Job{ID: "small", Maps: tasks(8)}, 0.25)
	want(t, "the small job's time", r.await("small"), 2)
	want(t, "how long the oldest task has run", r.attempts[TaskID{"0", Map, 0}].ran > 10, true)
}
