package operate

import (
	"math"
	"testing"
	"time"
)

func TestAnEdgeShedsWhatItCannotCarryAndTakesItBack(t *testing.T) {
	const bandwidth, steering = 1e9, 10
	var g gauge
	var reading Reading
	now, obeyed := time.Now(), make([]float64, steering)
	run := func(demand float64, seconds int) (worst float64) {
		for second := range seconds {
			obeyed[second%steering] = g.Shed // Each second, a tenth of the players ask.
			load := 0.0
			for _, shed := range obeyed {
				load += demand * (1 - shed) / steering
			}
			reading.Bytes += int64(load * bandwidth / 8)
			now = now.Add(time.Second)
			if g.take(reading, bandwidth, now); second > seconds/2 {
				worst = max(worst, math.Abs(load-min(demand, highLoad)))
			}
		}
		return worst
	}
	for _, demand := range []float64{0.8, 1.2, 2, 0.5} {
		if off := run(demand, 600); off > 0.05 {
			t.Errorf("with a demand of %v, the load is off by up to %.2f", demand, off)
		}
	}
}
