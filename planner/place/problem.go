package place

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/flow"
)

// A problem is an instance arranged for the solvers. It numbers only the titles
// that are in demand, and never changes.
type problem struct {
	*Instance
	titles   []int32 // The instance's number for each title.
	size     []float64
	count    []float64 // By title: all its requests.
	first    []int32   // By title, and one more: where its requests start.
	requests []request
	held     layout

	// A site is usable by a region if it has service and costs less than the origin.
	routes  [][]flow.Route // By region: the usable sites, cheapest first.
	cost    [][]float64    // By site, then region; +Inf where it is not usable.
	service []float64      // By site; +Inf where it could never run out.
	limited bool           // Some site's service can run out.
}

type request struct {
	region int32
	count  float64
}

// demandedTitles counts the entries of each title that has requests.
func demandedTitles(demand []Demand) map[int32]int32 {
	entries := map[int32]int32{}
	for _, d := range demand {
		if d.Count > 0 {
			entries[d.Title]++
		}
	}
	return entries
}

func compile(in *Instance) *problem {
	p := &problem{Instance: in}
	p.groupByTitle()
	p.findRoutes()
	p.held = p.layoutOf(in.Held)
	return p
}

func (p *problem) groupByTitle() {
	index := demandedTitles(p.Demand)
	p.titles = slices.Sorted(maps.Keys(index))
	n := len(p.titles)
	p.first, p.size, p.count = make([]int32, n+1), make([]float64, n), make([]float64, n)
	for t, title := range p.titles {
		p.first[t+1], p.size[t] = p.first[t]+index[title], p.Size(title)
		index[title] = int32(t)
	}
	p.requests = make([]request, p.first[n])
	next := slices.Clone(p.first)
	for _, d := range p.Demand {
		if d.Count > 0 {
			t := index[d.Title]
			p.requests[next[t]] = request{d.Region, d.Count}
			p.count[t] += d.Count
			next[t]++
		}
	}
}

func (p *problem) findRoutes() {
	n := len(p.Sites)
	p.routes, p.cost, p.service = make([][]flow.Route, n), make([][]float64, n), make([]float64, n)
	regional := make([]float64, n)
	for _, r := range p.requests {
		regional[r.region] += r.count
	}
	for j, site := range p.Sites {
		var reach float64
		p.cost[j], p.service[j] = slices.Repeat([]float64{math.Inf(1)}, n), math.Inf(1)
		for i := range n {
			if cost := p.PeerCost[i][j]; cost < p.OriginCost[i] && site.Service > 0 && site.Storage > 0 {
				p.cost[j][i] = cost
				p.routes[i] = append(p.routes[i], flow.Route{Sink: int32(j), Cost: cost})
				reach += regional[i]
			}
		}
		if site.Service < reach {
			p.service[j], p.limited = site.Service, true
		}
	}
	for _, routes := range p.routes {
		slices.SortStableFunc(routes, func(a, b flow.Route) int { return cmp.Compare(a.Cost, b.Cost) })
	}
}

func (p *problem) requestsOf(t int) []request { return p.requests[p.first[t]:p.first[t+1]] }

// copyCost is what it costs to have a title at a site; +Inf if it can never fit.
func (p *problem) copyCost(t, site int) float64 {
	switch {
	case p.size[t] > p.Sites[site].Storage:
		return math.Inf(1)
	case len(p.FillCost) == 0 || p.held.has(t, site):
		return 0
	}
	return p.FillCost[site] * p.size[t]
}

// costWith is the cost of all requests if each costs what its region's entry says.
func (p *problem) costWith(byRegion []float64) (cost float64) {
	for _, r := range p.requests {
		cost += r.count * byRegion[r.region]
	}
	return cost
}

// plainBound is the cost if every request had its cheapest site.
func (p *problem) plainBound() float64 {
	cheapest := slices.Clone(p.OriginCost)
	for i, routes := range p.routes {
		if len(routes) > 0 {
			cheapest[i] = routes[0].Cost
		}
	}
	return p.costWith(cheapest)
}

// wholeCosts reports whether the cost of every placement is a whole number.
func (p *problem) wholeCosts() bool {
	fraction := func(x float64) bool { return x != math.Floor(x) }
	for _, numbers := range append([][]float64{p.OriginCost, p.service, p.FillCost}, p.cost...) {
		if slices.ContainsFunc(numbers, fraction) {
			return false
		}
	}
	return !slices.ContainsFunc(p.requests, func(r request) bool { return fraction(r.count) }) &&
		(len(p.FillCost) == 0 || !slices.ContainsFunc(p.size, fraction))
}
