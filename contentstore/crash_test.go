package contentstore

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// These tests run in virtual time, on a simulated disk.

func TestAPowerCutLosesOnlyTheLastSeconds(t *testing.T) {
	for seed := range uint64(5) {
		synctest.Test(t, func(t *testing.T) {
			random, disk := rand.New(rand.NewPCG(seed, 0)), newSimDisk()
			storedAt, next := map[item]time.Time{}, 0
			var all []item
			for cut := range 10 {
				h := open(t, disk, 1<<30)
				for _, i := range all {
					if at, kept := storedAt[i]; h.hits(i) == 0 && kept && at.IsZero() {
						t.Fatalf("seed %d, cut %d: %v is lost", seed, cut, i)
					} else if !at.IsZero() {
						delete(storedAt, i)
					}
				}
				// The cut comes between any two operations, those of the writer too.
				var after *simDisk
				var cutAt time.Time
				var mu sync.Mutex
				left, survival := 20+random.IntN(250), []float64{0, 0.5, 0.999}[random.IntN(3)]
				disk.setFault(func(string) error {
					mu.Lock()
					defer mu.Unlock()
					if left--; left == 0 {
						after, cutAt = disk.afterPowerCut(rand.New(rand.NewPCG(seed, uint64(cut))), survival), time.Now()
					}
					return nil
				})
				for over := false; !over; time.Sleep(time.Duration(random.IntN(900)) * time.Millisecond) {
					switch old := random.IntN(len(all) + 1); {
					case old < len(all) && random.IntN(3) == 0: // Its room is used again.
						h.Drop(all[old].name, all[old].head().Version)
						delete(storedAt, all[old])
					case old < len(all) && random.IntN(2) == 0: // Its head is written again.
						h.Learn(all[old].name, all[old].head())
					default:
						next++
						i := item{ccn.Name(fmt.Sprint("/v/", next, "/a")), 1, []int64{0, 900, 5000, 16_000, 40_000, 900, 5000, 20_000, 300_000}[next%9]}
						h.store(i)
						all, storedAt[i] = append(all, i), time.Now()
					}
					mu.Lock()
					over = after != nil
					mu.Unlock()
				}
				_ = h.stop()
				for i, at := range storedAt {
					if cutAt.Sub(at) >= 2*time.Second {
						storedAt[i] = time.Time{} // From now on it must always be there.
					}
				}
				disk = after
			}
		})
	}
}

func TestPowerCutsOnAFullStoreLeakNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity = 4 * MiB
		random, disk := rand.New(rand.NewPCG(1, 0)), newSimDisk()
		for cut := range 12 {
			c := config(disk, capacity)
			c.LRU = true
			h := openWith(t, c)
			if h.hits(mixed(fmt.Sprint("/v/", cut-1, "/"), 30)...); disk.used() > capacity {
				t.Fatalf("after cut %d the files take %d bytes", cut, disk.used())
			}
			h.store(mixed(fmt.Sprint("/v/", cut, "/"), 30)...)
			disk = disk.afterPowerCut(random, []float64{0.1, 0.9, 0.9999}[cut%3])
			_ = h.stop()
		}
	})
}

func TestAHangingDeviceCostsHitsAndNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, old, later := newSimDisk(), mixed("/v/old", 14), mixed("/v/later", 14)
		h := open(t, disk, 64*MiB)
		h.store(old...)
		time.Sleep(2 * trustTicks * tick) // This device has no page cache.
		thaw := make(chan struct{})
		disk.setFault(func(string) error {
			<-thaw
			return nil
		})
		began := time.Now()
		if n := h.hits(old...); n > 0 || time.Since(began) > readTimeout {
			t.Errorf("%d hits, after %v", n, time.Since(began))
		}
		for _, i := range later {
			h.put(i, 0)
			time.Sleep(tick)
		}
		if time.Sleep(2 * overdue); h.pool.Used() > ccn.ChunkSize || h.stats().Skipped < 13 {
			t.Errorf("writes hold %d bytes: %+v", h.pool.Used(), h.stats())
		}
		close(thaw)
		synctest.Wait()
		if h.store(later...); h.hits(old...) != 14 || h.hits(later...) != 14 {
			t.Errorf("once the device is back, %d and %d of 14 hit", h.hits(old...), h.hits(later...))
		}
	})
}

func TestAFailingDeviceIsLeftOutAndTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bad := newSimDisk()
		c := config(bad, 64*MiB)
		c.Volumes = append(c.Volumes, Volume{"b", newSimDisk(), 64 * MiB})
		h, before := openWith(t, c), mixed("/v/before", 42)
		h.store(before...)
		bad.setFault(func(string) error { return syscall.EIO })
		if n := h.hits(before...); n < 10 || n > 32 {
			t.Errorf("%d of 42 hit with one of two devices dead", n)
		}
		time.Sleep(2 * tick)
		during := mixed("/v/during", 14)
		if h.store(during...); h.hits(during...) != 14 || h.stats().Writable {
			t.Errorf("%d of 14 new objects hit: %+v", h.hits(during...), h.stats())
		}
		h.wantLog("nothing new is stored on this device")

		bad.setFault(nil)
		time.Sleep(2 * time.Duration(retryAfter) * tick)
		written := h.stats().WrittenBytes
		if h.store(mixed("/v/after", 28)...); h.stats().WrittenBytes == written {
			t.Error("the device is never used again")
		}
	})
}

func TestADeviceThatFillsUpEarlyGoesOnEvicting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := newSimDisk()
		c := config(disk, 1<<30)
		c.LRU = true
		h := openWith(t, c)
		disk.setFault(func(op string) error {
			if op == "write" && disk.used() > 6*MiB {
				return syscall.ENOSPC
			}
			return nil
		})
		items := mixed("/v/", 140)
		if h.store(items...); h.hits(items[133:]...) != 7 || h.stats().Skipped > 4 {
			t.Errorf("%d of the last 7 hit: %+v", h.hits(items[133:]...), h.stats())
		}
		h.wantLog("the store's device is full")
	})
}

func TestTheScrubFindsRotThatNobodyHasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, i := newSimDisk(), item{"/v/a", 1, 3 * MiB}
		h := open(t, disk, 64*MiB)
		h.store(i)
		_ = disk.files[fileName(1)].WriteAt(slotStride+5, []byte("rot"))
		time.Sleep(scrubRest + time.Minute)
		if s := h.stats(); s.Damaged != 1 || s.Chunks != 2 {
			t.Errorf("%+v", s)
		}
		if h.store(i); h.hits(i) != 1 {
			t.Error("the chunk is not stored again")
		}
	})
}

func TestValuesSurviveAPowerCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, popular := newSimDisk(), item{"/v/popular", 1, 300_000}
		h := open(t, disk, 64*MiB)
		h.store(popular)
		for range 100 {
			h.hits(popular)
		}
		time.Sleep(6 * time.Second)
		h = open(t, disk.afterPowerCut(rand.New(rand.NewPCG(1, 1)), 0), 64*MiB)
		if value, _, _ := h.FindVersion(popular.name, popular.head().Version).Worth(0); value < 90 {
			t.Errorf("101 requests are worth %v", value)
		}
	})
}
