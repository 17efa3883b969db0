package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestEverySpanHoldsWhatWasCountedInItAndNoMore(t *testing.T) {
	var h History
	var totals Totals
	random, now, counted := rand.New(rand.NewPCG(1, 1)), time.Unix(1_800_000_000, 0), map[int64]float64{}
	for range 30 * time.Hour / Step {
		counted[now.Unix()] = float64(random.IntN(100))
		totals.Counts[Requests] += counted[now.Unix()]
		now = now.Add(Step)
		h.Sample(now, totals)
	}
	for i, span := range Spans {
		periods, _ := h.Since(i, 0)
		if age := now.Unix() - periods[0].Start; age < span.Length-span.Period || age > span.Length+span.Period {
			t.Errorf("the span of %d s goes back %d s", span.Length, age)
		}
		for _, p := range periods {
			var want float64
			for at := p.Start; at < p.Start+span.Period; at++ {
				want += counted[at]
			}
			if p.Counts[Requests] != want {
				t.Fatalf("%d s from %d have %v requests, not %v", span.Period, p.Start, p.Counts[Requests], want)
			}
		}
	}
}

func TestQuantilesAreInterpolatedWithinTheirBucket(t *testing.T) {
	var c Counts
	bounds := []float64{1, 2, 4}
	if got := c.Quantile(0.5, bounds); got != 0 {
		t.Errorf("the median of nothing is %v", got)
	}
	c[Latency], c[Latency+2], c[Latency+3] = 50, 40, 10
	for share, want := range map[float64]float64{0.25: 0.5, 0.7: 3, 0.95: 4} {
		if got := c.Quantile(share, bounds); math.Abs(got-want) > 1e-9 {
			t.Errorf("at %v: %v, not %v", share, got, want)
		}
	}
}

func TestAFloodOfTitlesKeepsThePopularAndAnHourForgetsThem(t *testing.T) {
	var titles Titles
	now := time.Now()
	for i := range 20 * mostTitles {
		if titles.Count(now, "/vod/", fmt.Sprint(i, "/")); i%10 == 0 {
			titles.Count(now, "/vod/", "hit/")
		}
	}
	if top := titles.Top(now.Add(generation), 1); top[0] != (Title{"/vod/hit/", 2 * mostTitles}) || len(titles.older) > mostTitles {
		t.Errorf("of %d titles, the first is %v", len(titles.older), top)
	}
	if top := titles.Top(now.Add(2*generation), 1); len(top) > 0 {
		t.Errorf("an hour later it has %v", top)
	}
}
