package forward

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheGateRefusesOnlyBehindAStandingQueue(t *testing.T) {
	g, now := &gate{}, time.Now()
	for i, step := range []struct {
		after, wait time.Duration
		refuses     bool
	}{
		{0, longWait, false}, {standing / 2, longWait, false}, {0, 0, false}, // A burst.
		{standing, longWait, false}, {standing, longWait, true}, {0, 0, false},
		{standing / 2, longWait, true}, // The overload goes on.
		{0, 0, false}, {standing, longWait, false},
	} {
		now = now.Add(step.after)
		if g.noteWait(step.wait, now); g.refuses(now) != step.refuses {
			t.Errorf("step %d: want a refusal: %v", i, step.refuses)
		}
	}
}

func TestResponsesUnderWayGoFirstButLeaveAShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, order := &gate{turns: 1}, make(chan bool, 1)
		g.take(true, time.Time{})
		if g.take(false, time.Now().Add(time.Second)) {
			t.Fatal("there was a second turn")
		}
		const each = 3 * mostPassedOver
		for i := range 2 * each {
			go func() { order <- g.take(i < each, time.Now().Add(time.Hour)) && i < each }()
			synctest.Wait()
		}
		for i := 1; i <= 2*each; i++ {
			g.mu.Lock()
			g.handOn()
			g.mu.Unlock()
			if began, want := <-order, i%(mostPassedOver+1) == 0 || i > each+2; began != want {
				t.Errorf("turn %d went to a new response: %v", i, began)
			}
		}
		if g.handOn(); g.taken != 0 {
			t.Errorf("%d turns are lost", g.taken)
		}
	})
}
