package player

import (
	"math"
	"testing"
	"time"
)

// watch plays segments of 2 s over a link whose rate changes with time.
func watch(t *testing.T, segments int, rate func(now time.Duration) float64) (p *Playback, last int) {
	bitrates := []int64{1e6, 2e6, 4e6}
	p = NewPlayback(bitrates, 2*time.Second)
	var now time.Duration
	for range segments {
		now += p.Wait(now)
		last = p.Choose(now)
		took := time.Duration(2e9 * float64(bitrates[last]) / rate(now))
		now += took
		if p.Add(now, last, bitrates[last]/4, took); p.Buffer(now) > fullBuffer {
			t.Fatalf("the buffer holds %v", p.Buffer(now))
		}
	}
	return p, last
}

func TestAPlayerSettlesOnTheBestRenditionThatFits(t *testing.T) {
	for rate, want := range map[float64]int{1.2e6: 0, 3e6: 1, 100e6: 2} {
		if p, last := watch(t, 60, func(time.Duration) float64 { return rate }); last != want || p.Stalls > 0 || p.Switches > 1 {
			t.Errorf("at %v bit/s it ends on rendition %d: %+v", rate, last, p.Report)
		}
	}
}

func TestAPlayerStepsDownBeforeItsBufferRunsOut(t *testing.T) {
	p, last := watch(t, 60, func(now time.Duration) float64 {
		return map[bool]float64{true: 10e6, false: 1.5e6}[now < 30*time.Second]
	})
	if last != 0 || p.Stalls > 0 {
		t.Errorf("it ends on rendition %d: %+v", last, p.Report)
	}
}

func TestStallsAreTheTimeWithoutABuffer(t *testing.T) {
	p, _ := watch(t, 4, func(time.Duration) float64 { return 0.5e6 }) // Each segment takes 4 s.
	p.Starve(19 * time.Second)
	if p.Startup != 4*time.Second || p.Stalls != 4 || p.Stalled != 7*time.Second || math.Abs(p.Bitrate-1e6) > 1 {
		t.Errorf("got %+v", p.Report)
	}
}
