package predict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// A Count is the views of a title in a region.
type Count struct {
	Region, Title int32
	Views         float64
}

// CountByRegion counts views, in the order of region and title.
func CountByRegion(views []demand.View) []Count {
	cells := make([]uint64, len(views))
	for i, v := range views {
		cells[i] = uint64(v.Region)<<32 | uint64(v.Title)
	}
	slices.Sort(cells)
	var counts []Count
	for i, cell := range cells {
		if i == 0 || cell != cells[i-1] {
			counts = append(counts, Count{Region: int32(cell >> 32), Title: int32(uint32(cell))})
		}
		counts[len(counts)-1].Views++
	}
	return counts
}

// SumCounts merges the counts of parts of a log, in the order of region and title.
func SumCounts(parts ...[]Count) []Count {
	all := slices.Concat(parts...)
	slices.SortFunc(all, func(a, b Count) int {
		return cmp.Or(cmp.Compare(a.Region, b.Region), cmp.Compare(a.Title, b.Title), cmp.Compare(a.Views, b.Views))
	})
	sums := all[:0]
	for _, c := range all {
		if n := len(sums) - 1; n >= 0 && sums[n].Region == c.Region && sums[n].Title == c.Title {
			sums[n].Views += c.Views
		} else if c.Views > 0 {
			sums = append(sums, c)
		}
	}
	return sums
}

// A Split shares each title's views among regions.
type Split struct {
	// National has the views of each title, which its regions' add up to.
	National []float64
	// Shares has each region's part of all views.
	Shares []float64
	// Prior is how many views, spread by Shares, are added to a title's own before they
	// are split. It is small where regions differ in taste, and large where they do not.
	Prior float64

	counts []Count
	totals []float64 // Of the counts, by title.
}

// Regional is Forecast by region.
func Regional(log *demand.Log, at int64, horizon time.Duration) *Split {
	const memories, fewestViews = 3, 10_000
	forecast, past := Forecast(log, at, horizon), log.Before(at)
	old := len(past.Before(at - memories*int64(forecast.Memory.Seconds())).Views)
	recent := past.Views[max(0, min(old, len(past.Views)-fewestViews)):]
	split := Shrink(CountByRegion(recent), len(log.Regions), len(log.Titles))
	split.National = forecast.Views
	return split
}

// Shrink returns what to expect of a fresh draw of the demand that gave some counts,
// whose regions and titles are numbered below the given limits.
func Shrink(counts []Count, regions, titles int) *Split {
	s := &Split{Shares: make([]float64, regions), counts: SumCounts(counts), totals: make([]float64, titles)}
	var all float64
	for _, c := range s.counts {
		s.Shares[c.Region] += c.Views
		s.totals[c.Title] += c.Views
		all += c.Views
	}
	for region := range s.Shares {
		s.Shares[region] /= cmp.Or(all, 1)
	}
	s.National, s.Prior = slices.Clone(s.totals), s.fitPrior()
	return s
}

// fitPrior takes the prior under which each view's region is best foretold by the
// title's other views. A smaller one must do better than chance would let it.
func (s *Split) fitPrior() float64 {
	const largest, smallest, evidence, mostCounts = 1 << 20, 1.0 / 16, 2, 100_000
	every := int32(len(s.counts)/mostCounts + 1)
	sample := slices.DeleteFunc(slices.Clone(s.counts), func(c Count) bool { return c.Title%every != 0 || s.totals[c.Title] <= 1 })
	likelihood := func(prior float64) (sum float64) {
		for _, c := range sample {
			sum += c.Views * math.Log((max(0, c.Views-1)+prior*s.Shares[c.Region])/(s.totals[c.Title]-1+prior))
		}
		return sum
	}
	best, most := float64(largest), likelihood(largest)+evidence
	for prior := best / 2; prior >= smallest; prior /= 2 {
		if l := likelihood(prior); l > most {
			best, most = prior, l
		}
	}
	return best
}

// In returns the expected views of each title in a region.
func (s *Split) In(region int32) []float64 {
	views := make([]float64, len(s.National))
	first, _ := slices.BinarySearchFunc(s.counts, region, func(c Count, region int32) int { return cmp.Compare(c.Region, region) })
	for i := first; i < len(s.counts) && s.counts[i].Region == region; i++ {
		views[s.counts[i].Title] = s.counts[i].Views
	}
	for title, own := range views {
		views[title] = s.National[title] * (own + s.Prior*s.Shares[region]) / (s.totals[title] + s.Prior)
	}
	return views
}
