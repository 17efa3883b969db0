//go:build linux

package main

import (
	"maps"
	"testing"
	"time"
)

func TestMedianTakesTheMiddle(t *testing.T) {
	for want, values := range map[float64][]float64{7: {7}, 2: {100, 1, 2}, 2.5: {3, 100, 1, 2}} {
		if got := median(values); got != want {
			t.Errorf("median(%v) = %v, want %v", values, got, want)
		}
	}
}

func TestPercentileTakesTheNearestRank(t *testing.T) {
	for count, want := range map[time.Duration]time.Duration{1: 1, 50: 50, 100: 99, 200: 198} {
		var values []time.Duration
		for v := count; v > 0; v-- {
			values = append(values, v)
		}
		if got := percentile(values, 99); got != want {
			t.Errorf("p99 of 1 to %d = %d, want %d", count, got, want)
		}
	}
}

func TestFiguresUseDecimalGigabytes(t *testing.T) {
	got := tally{requests: 2000, elapsed: 4 * time.Second, p99: 500 * time.Millisecond}.figures(1e6, time.Second)
	want := figures{cpuPerGB.key: 500, requestRate.key: 500, bitRate.key: 4, tailLatency.key: 500}
	if !maps.Equal(got, want) {
		t.Errorf("figures = %v, want %v", got, want)
	}
}
