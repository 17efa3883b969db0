package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/planner/place"
)

// sites is the edges, cores and PoPs of a fleet, as a placement problem has them.
type sites struct {
	list    []site
	numbers map[string]int32
}

type site struct {
	name                   string
	capacity, room, stored float64   // In bytes; 0 for one that is out of service.
	origin                 float64   // The cost of a byte from there,
	peers                  []float64 // and from each other site.
}

func (s *Situation) sites() *sites {
	all := &sites{numbers: map[string]int32{}}
	for i := range s.Layout.Nodes {
		if n := &s.Layout.Nodes[i]; n.Caches() {
			added := site{name: n.Name, origin: math.Inf(1)}
			if stored, serves := s.Stored[n.Name]; serves {
				added.capacity, added.room, added.stored = float64(n.Capacity()), usable*float64(s.Layout.Policy(n).PinRoom), float64(stored)
			}
			all.numbers[n.Name], all.list = int32(len(all.list)), append(all.list, added)
		}
	}
	for i := range all.list {
		from := &all.list[i]
		paths := s.Layout.Topology.Paths(from.name, func(fib.Link) bool { return true })
		for _, to := range all.list {
			cost := math.Inf(1)
			if path, reached := paths[to.name]; reached {
				cost = path.Cost
			}
			if from.peers = append(from.peers, cost); s.Layout.Node(to.name).Is(fleet.PoP) {
				from.origin = min(from.origin, cost+s.Layout.Transit)
			}
		}
	}
	return all
}

// instance is the problem as if there were no caches: what is not placed comes from the origin.
func (all *sites) instance(s *Situation, wanted *forecast, titles []candidate) *place.Instance {
	in := &place.Instance{Held: all.placementOf(s.InForce, titles, everyCopy)}
	for _, site := range all.list {
		in.Sites = append(in.Sites, place.Site{Name: site.name, Storage: site.room / unit, Service: math.Inf(1)})
		in.OriginCost, in.PeerCost = append(in.OriginCost, site.origin), append(in.PeerCost, site.peers)
		in.FillCost = append(in.FillCost, float64(s.Layout.Planning.FillPrice)*site.origin)
	}
	for _, t := range titles {
		in.Sizes = append(in.Sizes, units(t.Bytes))
	}
	wanted.byEdge(titles, edgesOf(s.Layout.Fleet, ""), func(title int, edge string, share float64) {
		t := &titles[title]
		in.Demand = append(in.Demand, place.Demand{Region: all.numbers[edge], Title: int32(title), Count: share * t.Views * units(t.ViewBytes)})
	})
	return in
}

func everyCopy(*candidate, *site, int) bool { return true }

// placementOf returns some of a plan's copies of the titles.
func (all *sites) placementOf(p *plan.Plan, titles []candidate, counts func(title *candidate, at *site, nth int) bool) place.Placement {
	placement, nodes := make(place.Placement, len(all.list)), nodesByFolder(p)
	for i := range titles {
		for nth, name := range nodes[titles[i].Folder] {
			if site, known := all.numbers[name]; known && all.list[site].room > 0 && counts(&titles[i], &all.list[site], nth) {
				placement[site] = append(placement[site], int32(i))
			}
		}
	}
	return placement
}

func nodesByFolder(p *plan.Plan) map[string][]string {
	nodes := map[string][]string{}
	for _, t := range p.Titles {
		nodes[t.Folder] = t.Nodes
	}
	return nodes
}

// planOf puts first, for each title, the node that is nearest to the origin.
func (all *sites) planOf(titles []candidate, placement place.Placement) *plan.Plan {
	nodes := make([][]string, len(titles))
	for site, placed := range placement {
		for _, title := range placed {
			nodes[title] = append(nodes[title], all.list[site].name)
		}
	}
	p := &plan.Plan{Format: plan.Format, Titles: []plan.Title{}}
	for i, t := range titles {
		slices.SortStableFunc(nodes[i], func(a, b string) int {
			return cmp.Compare(all.list[all.numbers[a]].origin, all.list[all.numbers[b]].origin)
		})
		if t.Nodes = nodes[i]; len(t.Nodes) > 0 {
			p.Titles = append(p.Titles, t.Title)
		}
	}
	return p
}

func (all *sites) summarise(s *Situation, in *place.Instance, titles []candidate, p *plan.Plan) plan.Summary {
	summary, before := plan.Summary{Made: s.Now, Hours: Horizon(s.Layout.Fleet).Hours(), Titles: len(p.Titles)}, nodesByFolder(s.InForce)
	for _, t := range titles {
		summary.ViewBytes += int64(t.Views * float64(t.ViewBytes))
	}
	for _, t := range p.Titles {
		summary.Copies, summary.Bytes = summary.Copies+len(t.Nodes), summary.Bytes+int64(len(t.Nodes))*t.Bytes
		summary.FillBytes += int64(len(without(t.Nodes, before[t.Folder]))) * t.Bytes
		if summary.CoveredBytes += int64(t.Views * float64(t.ViewBytes)); len(before[t.Folder]) == 0 {
			summary.OriginBytes += t.Bytes
		}
	}
	summary.Cost, summary.CostBefore = 1, 1
	if whole := in.Cost(nil); whole > 0 {
		summary.Cost, summary.CostBefore = in.Cost(all.placementOf(p, titles, everyCopy))/whole, in.Cost(in.Held)/whole
	}
	return summary
}

func without(nodes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(others, node) })
}
