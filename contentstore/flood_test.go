package contentstore

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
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

func TestAFloodIsStoredWholeThoughEverySyncStallsTheDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stall, chunks = 400 * time.Millisecond, 80
		disk := newSimDisk()
		c := config(disk, 128*MiB)
		c.Backlog = 4 * MiB
		h := openWith(t, c)
		h.volumes[0].mu.Lock()
		h.volumes[0].flood = flood{level: floodBurst, last: time.Now()}
		h.volumes[0].mu.Unlock()
		var busyUntil, direct atomic.Int64
		disk.setFault(func(op string) error {
			switch now := time.Now().UnixNano(); op {
			case "sync":
				if busyUntil.Load() < now-int64(stall)/2 { // Only the first file of a round has much to flush.
					busyUntil.Store(now + int64(stall))
					time.Sleep(stall)
				}
			case "direct":
				direct.Add(1)
				time.Sleep(time.Duration(busyUntil.Load() - now))
			}
			return nil
		})
		var most int64
		for n := range chunks {
			h.put(item{ccn.Name(fmt.Sprint("/v/", n)), 1, MiB}, 0)
			time.Sleep(30 * time.Millisecond)
			most = max(most, h.pool.Used())
		}
		if h.settle(); h.stats().Skipped > 0 || most > c.Backlog || direct.Load() < chunks/2 {
			t.Errorf("%d chunks were skipped, %d went directly, and up to %d bytes waited", h.stats().Skipped, direct.Load(), most)
		}
		disk.setFault(nil)
	})
}
