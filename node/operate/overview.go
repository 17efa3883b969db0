package operate

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/edge"
	"github.com/vipeer-cdn/vipeer/node/history"
)

// Past mostIdleLinks, as in a mesh, only links that are in use or down are listed.
const topTitles, mostIdleLinks = 10, 1000

// An Overview is what the console shows of a fleet.
type Overview struct {
	Status
	Plans  bool            `json:"has_planner"`
	Links  []LinkLoad      `json:"links"`
	Points []Point         `json:"points"`
	Titles []history.Title `json:"titles"`
}

// A LinkLoad is a link's traffic now.
type LinkLoad struct {
	Between []string   `json:"between"`
	Cost    float64    `json:"cost"`
	Rate    int64      `json:"rate,omitempty"`
	Sent    [2]float64 `json:"bits_per_second"` // By each of the two.
	Down    bool       `json:"down,omitempty"`
}

// A Point is the fleet's traffic in one period.
type Point struct {
	Start    int64   `json:"start"`
	Seconds  int64   `json:"seconds"`
	Served   float64 `json:"served_bytes"`
	Transit  float64 `json:"transit_bytes"`
	Requests float64 `json:"requests"`
	Failed   float64 `json:"failed_requests"`
	// Hits is each tier's share of what it was asked: at edges of players' bytes, and elsewhere of Interests.
	Hits   map[fleet.Role]float64 `json:"hit_ratios"`
	Median float64                `json:"header_seconds_p50,omitempty"`
	P95    float64                `json:"header_seconds_p95,omitempty"`
}

type trafficQuestion struct {
	Span int   `json:"span"`
	From int64 `json:"from"`
}

type trafficAnswer struct {
	Periods []history.Period   `json:"periods,omitempty"`
	Sent    map[string]float64 `json:"sent,omitempty"`
	Titles  []history.Title    `json:"titles,omitempty"`
}

// keepHistory samples by the clock, so that all nodes have the same periods.
func (a *Agent) keepHistory() {
	for a.pause(time.Until(time.Now().Truncate(history.Step).Add(history.Step))) {
		families, _ := a.Metrics.Gather() // It returns those that it could.
		a.history.Sample(time.Now(), history.TotalsOf(families))
	}
}

func (a *Agent) traffic(q trafficQuestion) *trafficAnswer {
	t := &trafficAnswer{Titles: a.titles.Top(time.Now(), 3*topTitles)}
	t.Periods, t.Sent = a.history.Since(min(max(q.Span, 0), len(history.Spans)-1), q.From)
	return t
}

// Overview has the points of the shortest span that is so many seconds long, from a Unix time on.
func (a *Agent) Overview(ctx context.Context, seconds, from int64) *Overview {
	q := trafficQuestion{Span: len(history.Spans) - 1}
	for q.Span > 0 && history.Spans[q.Span-1].Length >= seconds {
		q.Span--
	}
	// The latest sample may not have been taken everywhere.
	span, end := history.Spans[q.Span], time.Now().Add(-history.Step/4).Truncate(history.Step).Unix()
	q.From = min(max(from, end-span.Length+span.Period), end)
	q.From -= q.From % span.Period
	o := &Overview{Plans: a.Fleet().Plans()}
	var asking sync.WaitGroup
	asking.Go(func() { o.Status = a.Status(ctx) })
	answers, _ := a.askAll(ctx, question{Traffic: &q}, 2*time.Second)
	asking.Wait()
	traffic := map[string]*trafficAnswer{}
	for name, r := range answers {
		traffic[name] = r.Traffic
	}
	traffic[a.Self] = a.traffic(q)
	var titles [][]history.Title
	for _, n := range a.Fleet().Nodes {
		traffic[n.Name] = cmp.Or(traffic[n.Name], &trafficAnswer{})
		titles = append(titles, traffic[n.Name].Titles)
	}
	o.Titles, o.Links, o.Points = history.Top(topTitles, titles...), linkLoads(a.Fleet(), o.Nodes, traffic), points(a.Fleet(), span, q.From, end, traffic, o.Nodes)
	return o
}

func linkLoads(f *fleet.Fleet, nodes []NodeStatus, traffic map[string]*trafficAnswer) []LinkLoad {
	loads, cut, down := []LinkLoad{}, map[[2]string]bool{}, map[string]bool{}
	for _, n := range nodes {
		if down[n.Name] = n.State == "down"; n.Report != nil {
			for _, neighbour := range n.LinksDown {
				cut[[2]string{n.Name, neighbour}] = true
			}
		}
	}
	for _, l := range f.Links {
		one, other := l.Between[0], l.Between[1]
		load := LinkLoad{l.Between, l.Cost, int64(l.Rate), [2]float64{traffic[one].Sent[other], traffic[other].Sent[one]}, cut[[2]string{one, other}] || cut[[2]string{other, one}]}
		if notable := load.Down && !down[one] && !down[other] || load.Sent[0]+load.Sent[1] >= 1; notable || len(f.Links) <= mostIdleLinks {
			load.Down = load.Down || down[one] || down[other]
			loads = append(loads, load)
		}
	}
	return loads
}

func points(f *fleet.Fleet, span history.Span, from, end int64, traffic map[string]*trafficAnswer, nodes []NodeStatus) []Point {
	var whole int64 // From when every PoP remembers its transit.
	for _, n := range nodes {
		if slices.Contains(n.Roles, fleet.PoP) && n.Report == nil {
			whole = end
		} else if slices.Contains(n.Roles, fleet.PoP) {
			whole = max(whole, n.Started.Unix())
		}
	}
	tiers := []fleet.Role{fleet.Edge, fleet.PoP, fleet.Core}
	sums := make([][4]history.Counts, (end-from+span.Period-1)/span.Period) // Of each tier, and of all.
	for _, n := range f.Nodes {
		tier := slices.IndexFunc(tiers, func(role fleet.Role) bool { return n.Is(role) })
		for _, p := range traffic[n.Name].Periods {
			if i := (p.Start - from) / span.Period; p.Start >= from && i < int64(len(sums)) {
				if sums[i][len(tiers)].Add(&p.Counts, 1); tier >= 0 {
					sums[i][tier].Add(&p.Counts, 1)
				}
			}
		}
	}
	served := func(c *history.Counts) float64 {
		return c[history.FromCache] + c[history.FromPeers] + c[history.FromOrigin]
	}
	all := make([]Point, len(sums))
	for i := range sums {
		sum, start := &sums[i][len(tiers)], from+int64(i)*span.Period
		all[i] = Point{
			Start: start, Seconds: min(span.Period, end-start), Served: served(sum), Transit: sum[history.Transit], Requests: sum[history.Requests], Failed: sum[history.Failed],
			Hits: map[fleet.Role]float64{}, Median: sum.Quantile(0.5, edge.HeaderTimes), P95: sum.Quantile(0.95, edge.HeaderTimes),
		}
		if start < whole { // The edges know what crossed transit for their viewers.
			all[i].Transit = max(all[i].Transit, sum[history.FromOrigin])
		}
		for tier, role := range tiers {
			c := &sums[i][tier]
			hits, asked := c[history.InterestHits], c[history.Interests]
			if role == fleet.Edge {
				hits, asked = c[history.FromCache], served(c)
			}
			if asked > 0 {
				all[i].Hits[role] = hits / asked
			}
		}
	}
	return all
}
