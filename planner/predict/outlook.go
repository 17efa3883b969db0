package predict

import (
	"cmp"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// An Outlook is a Regional forecast in the names of its log.
type Outlook struct {
	Regions []string
	Shares  []float64  // Each region's part of all views.
	Titles  []Prospect // The most watched first.
}

// A Prospect is what to expect of a title.
type Prospect struct {
	Title string
	Views float64
	// Shares is each region's part of them. Only the most watched titles have their own.
	Shares []float64
}

// Look returns the Outlook from a Unix time on, with shares for so many titles.
func Look(log *demand.Log, at int64, horizon time.Duration, detailed int) *Outlook {
	split := Regional(log, at, horizon)
	var order []int
	for title, views := range split.National {
		if views > 0 {
			order = append(order, title)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(split.National[b], split.National[a]) })
	o := &Outlook{Regions: log.Regions, Shares: split.Shares, Titles: make([]Prospect, len(order))}
	for i, title := range order {
		o.Titles[i] = Prospect{Title: log.Titles[title], Views: split.National[title]}
	}
	for region := range log.Regions {
		views := split.In(int32(region))
		for i, title := range order[:min(len(order), detailed)] {
			o.Titles[i].Shares = append(o.Titles[i].Shares, views[title]/split.National[title])
		}
	}
	return o
}
