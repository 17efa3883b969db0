package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/planner/predict"
)

// An announced title with no figure is given the views of the most watched, and at least these.
const leastAnnounced = 100

// A forecast is the views to expect, the most watched title first.
type forecast struct {
	titles []expected
	shares []float64  // By the log's region: its part of all views,
	edges  [][]string // and those that serve it.
}

type expected struct {
	predict.Prospect
	announced bool
}

func (s *Situation) expect() *forecast {
	f, numbers, most := &forecast{shares: s.Outlook.Shares}, map[string]int{}, float64(leastAnnounced)
	for i, t := range s.Outlook.Titles {
		numbers[t.Title], f.titles, most = i, append(f.titles, expected{Prospect: t}), max(most, t.Views)
	}
	for _, x := range s.Announced {
		// With a schedule, there will be a later plan for what is far off.
		if s.Now.Sub(x.Release) > plan.AnnouncedFor || s.Layout.Planning.Every > 0 && x.Release.Sub(s.Now) > Horizon(s.Layout.Fleet)*3/2 {
			continue
		}
		if i, known := numbers[x.Folder]; known {
			f.titles[i].Views, f.titles[i].announced = max(f.titles[i].Views, cmp.Or(x.Views, most)), true
		} else {
			numbers[x.Folder], f.titles = len(f.titles), append(f.titles, expected{predict.Prospect{Title: x.Folder, Views: cmp.Or(x.Views, most)}, true})
		}
	}
	slices.SortStableFunc(f.titles, func(a, b expected) int { return cmp.Compare(b.Views, a.Views) })
	for _, region := range s.Outlook.Regions {
		f.edges = append(f.edges, edgesOf(s.Layout.Fleet, region))
	}
	return f
}

// edgesOf returns the edges that have a name, site or region, or else all.
func edgesOf(f *fleet.Fleet, region string) (edges []string) {
	var all []string
	for _, n := range f.With(fleet.Edge) {
		is := func(name string) bool { return name != "" && strings.EqualFold(name, region) }
		if all = append(all, n.Name); is(n.Name) || is(n.Site) || slices.ContainsFunc(n.Region, is) {
			edges = append(edges, n.Name)
		}
	}
	if len(edges) == 0 {
		return all
	}
	return edges
}

// byEdge calls each with the share of a title's views that an edge can expect. It may
// do so several times for one edge.
func (f *forecast) byEdge(titles []candidate, everywhere []string, each func(title int, edge string, share float64)) {
	for region, edges := range f.edges {
		for i, c := range titles {
			share := f.shares[region]
			if t := f.titles[c.rank]; t.Shares != nil {
				share = t.Shares[region]
			}
			for _, edge := range edges {
				each(i, edge, share/float64(len(edges)))
			}
		}
	}
	for i := 0; i < len(titles) && len(f.shares) == 0; i++ { // Nobody has watched anything yet.
		for _, edge := range everywhere {
			each(i, edge, 1/float64(len(everywhere)))
		}
	}
}
