package contentstore

import (
	"testing"
	"time"
)

func TestAFloodBeginsAfterTheBurstAndEndsSoonAfterItSlows(t *testing.T) {
	var f flood
	now := time.Now()
	write := func(count int, rate float64) (flooded int) {
		for range count {
			if now = now.Add(time.Duration(MiB / rate * float64(time.Second))); f.add(MiB, now) {
				flooded++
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
}
