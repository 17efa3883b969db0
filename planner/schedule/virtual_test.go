package schedule

import (
	"math"
	"math/rand/v2"
	"testing"
)

type naiveJob struct{ arrival, left, weight, demand, finish float64 }

// naiveRates raises the level of the shares by halves until the slots are used.
func naiveRates(jobs []naiveJob, now, slots float64) []float64 {
	rates := make([]float64, len(jobs))
	for low, high, round := 0.0, 1e3, 0; round < 60; round++ {
		level, sum := (low+high)/2, 0.0
		for i, j := range jobs {
			if j.arrival <= now && j.finish == 0 {
				rates[i] = min(j.demand, level*j.weight)
				sum += rates[i]
			}
		}
		if sum > slots {
			high = level
		} else {
			low = level
		}
	}
	return rates
}

// shareNaively divides the slots anew at every arrival and finish.
func shareNaively(jobs []naiveJob, slots float64) {
	for now := 0.0; !math.IsInf(now, 1); {
		rates, next := naiveRates(jobs, now, slots), math.Inf(1)
		for i, j := range jobs {
			if j.arrival > now {
				next = min(next, j.arrival)
			} else if rates[i] > 0 {
				next = min(next, now+j.left/rates[i])
			}
		}
		for i, rate := range rates {
			if j := &jobs[i]; rate > 0 {
				if j.left -= rate * (next - now); j.left < 1e-9 {
					j.finish = next
				}
			}
		}
		now = next
	}
}

func TestTheVirtualClusterAgreesWithNaiveMaxMinSharing(t *testing.T) {
	for seed := range uint64(50) {
		random, now := rand.New(rand.NewPCG(seed, 0)), 0.0
		slots, jobs := float64(1+random.IntN(20)), make([]naiveJob, 30)
		var v Virtual
		var entered []*VirtualJob
		v.SetSlots(0, slots)
		for i := range jobs {
			now += float64(random.IntN(2)) * random.ExpFloat64()
			j := naiveJob{arrival: now, left: 10 * random.ExpFloat64(), weight: float64(1 + random.IntN(4)), demand: float64(1 + random.IntN(8))}
			jobs[i], entered = j, append(entered, v.Add(now, j.left/2, j.weight, j.demand))
			v.Finish(entered[i]) // Looking ahead must change nothing.
			v.Grow(now, entered[i], j.left/2)
		}
		shareNaively(jobs, slots)
		for i, j := range jobs {
			if got := v.Finish(entered[i]); math.Abs(got-j.finish) > 1e-6 {
				t.Fatalf("seed %d: job %d finishes at %v, want %v", seed, i, got, j.finish)
			}
		}
	}
}
