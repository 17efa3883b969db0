package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/planner/predict"
)

// An announced title with no figure is given the views of the most watched, and at least these.
const leastAnnounced = 100

// A forecast is the views to expect, the most watched title first.
type forecast struct {
	titles []expected
	split  *predict.Split
	edges  [][]string // By the log's region: those that serve it.
}

type expected struct {
	folder    string
	views     float64
	inLog     int32 // Its number there, or -1.
	announced bool
}

func (s *Situation) expect() *forecast {
	f, numbers := &forecast{split: predict.Regional(s.Log, s.Now.Unix()+1, s.horizon())}, map[string]int{}
	most := float64(leastAnnounced)
	for i, views := range f.split.National {
		if views > 0 {
			numbers[s.Log.Titles[i]], f.titles, most = len(f.titles), append(f.titles, expected{s.Log.Titles[i], views, int32(i), false}), max(most, views)
		}
	}
	for _, x := range s.Announced {
		// With a schedule, there will be a later plan for what is far off.
		if s.Now.Sub(x.Release) > 24*time.Hour || s.Layout.Planning.Every > 0 && x.Release.Sub(s.Now) > s.horizon()*3/2 {
			continue
		}
		if i, known := numbers[x.Folder]; known {
			f.titles[i].views, f.titles[i].announced = max(f.titles[i].views, cmp.Or(x.Views, most)), true
		} else {
			numbers[x.Folder], f.titles = len(f.titles), append(f.titles, expected{x.Folder, cmp.Or(x.Views, most), -1, true})
		}
	}
	slices.SortStableFunc(f.titles, func(a, b expected) int { return cmp.Compare(b.views, a.views) })
	for _, region := range s.Log.Regions {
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
		views := f.split.In(int32(region))
		for i, c := range titles {
			share := f.split.Shares[region]
			if t := f.titles[c.rank]; t.inLog >= 0 {
				share = views[t.inLog] / f.split.National[t.inLog]
			}
			for _, edge := range edges {
				each(i, edge, share/float64(len(edges)))
			}
		}
	}
	for i := 0; i < len(titles) && len(f.split.Shares) == 0; i++ { // Nobody has watched anything yet.
		for _, edge := range everywhere {
			each(i, edge, 1/float64(len(everywhere)))
		}
	}
}
