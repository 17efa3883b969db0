package contentstore

import (
	"testing"
	"time"
)

func TestAFloodBeginsAfterTheBurstAndEndsSoonAfterItSlows(t *testing.T) {
	var f flood
	var id, lag uint32
	now := time.Now()
	write := func(count int, rate float64) (flooded int) {
		for range count {
			if now = now.Add(time.Duration(MiB / rate * float64(time.Second))); f.add(id, MiB, now) {
				flooded++
			}
			if id++; id%hitWorth == 0 && lag > 0 {
				f.hit(id - lag)
			}
		}
		return flooded
	}
	if n := write(10_000, floodRate*0.99); n != 0 {
		t.Errorf("%d writes below the rate were a flood", n)
	}
	if n := write(10_000, 2*floodRate); 10_000-n < 500 || 10_000-n > 2*floodBurst/MiB {
		t.Errorf("%d writes at twice the rate were none", 10_000-n)
	}
	if n := write(100, floodRate/4); n == 0 || n > floodRate/MiB/2 {
		t.Errorf("it went on for %d slow writes", n)
	}
	if lag = recentWrites; write(10_000, 100*floodRate) != 0 {
		t.Error("writes that get hits were a flood")
	}
	if lag = recentWrites + 1; write(10_000, 100*floodRate) < 9000 {
		t.Error("late hits have counted")
	}
}
