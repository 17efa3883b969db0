package forward

import (
	"testing"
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
