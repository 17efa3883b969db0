package edge

import (
	"math"
	"testing"
	"time"
)

// A queue is a CPU that answers 1,000 requests a second, and viewers who are slow to take 5,000 more.
type queue struct {
	load
	now     time.Time
	waiting int
}

func newQueue() *queue {
	q := &queue{now: time.Unix(1e9, 0)}
	for range 5000 {
		q.begin()
	}
	q.run(time.Second, 0)
	return q
}

func (q *queue) run(d time.Duration, perSecond float64) (served, refused int) {
	for range d / loadStep {
		for range int(math.Round(perSecond * loadStep.Seconds())) {
			if q.begin() {
				q.waiting++
			} else {
				refused++
			}
		}
		for range min(q.waiting, int(1000*loadStep.Seconds())) {
			q.end()
			q.waiting, served = q.waiting-1, served+1
		}
		q.now = q.now.Add(loadStep)
		q.observe(q.now, func() bool { return q.waiting > 0 })
	}
	return served, refused
}

func TestTwiceTheLoadIsHalfRefusedAndThenForgotten(t *testing.T) {
	q := newQueue()
	q.run(5*time.Second, 2000)
	if served, refused := q.run(10*time.Second, 2000); served != 10_000 || refused < 9900 || q.waiting > 700 || q.takesViewers() {
		t.Errorf("%d were served and %d refused, %d wait, and taking viewers is %v", served, refused, q.waiting, q.takesViewers())
	}
	if _, refused := q.run(10*time.Second, 800); refused > 0 || !q.takesViewers() {
		t.Errorf("%d were refused afterwards, and taking viewers is %v", refused, q.takesViewers())
	}
}

func TestBurstsThatTheCPUCanCarryAreNotRefused(t *testing.T) {
	q := newQueue()
	for range 10 {
		_, refused := q.run(500*time.Millisecond, 10_000)
		if q.run(5500*time.Millisecond, 0); refused > 0 {
			t.Fatalf("%d of a burst were refused", refused)
		}
	}
}

func TestResponsesThatWaitForOthersAreNoLoad(t *testing.T) {
	q := newQueue()
	for range 200 {
		for range 100 { // For an origin that hangs.
			if !q.begin() {
				t.Fatalf("one was refused with %d under way", q.underWay.Load())
			}
		}
		q.run(loadStep, 500)
	}
}
