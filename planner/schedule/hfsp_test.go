package schedule

import (
	"fmt"
	"testing"
)

func TestASmallJobSuspendsALargeOneAndTakesAtMostTwiceItsTimeAlone(t *testing.T) {
	for _, workers := range [][]Worker{alike(1, 1), alike(1, 2), alike(2, 1), alike(2, 2)} {
		for _, largeTasks := range []int{4, 40} {
			for _, smallTasks := range []int{1, 4, 8} {
				for _, behind := range []float64{step, 1, 20} {
					t.Run(fmt.Sprint(len(workers), "x", workers[0].Slots, "/", largeTasks, "/", smallTasks, "/", behind), func(t *testing.T) {
						small := Job{ID: "small", Maps: tasks(smallTasks, "w0"), Reduces: tasks(1)}
						alone := newRig(t, "hfsp", workers...)
						alone.submit(small, 0.25)
						limit := 2 * alone.await("small")

						r := newRig(t, "hfsp", workers...)
						r.reports = true
						r.submit(Job{ID: "large", Maps: tasks(largeTasks)}, 60)
						r.runFor(behind)
						r.submit(small, 0.25)
						if r.decide(); r.slotsOf("small") == 0 || r.count(Suspend) == 0 {
							t.Errorf("the small job did not take a slot at once: %v", r.log)
						}
						if took := r.await("small"); took > limit {
							t.Errorf("the small job took %v s, which is over %v", took, limit)
						}
					})
				}
			}
		}
	}
}
