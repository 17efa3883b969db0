package topo

import (
	"math"
	"slices"
)

func (n *network) neighbours() map[*site][]*site {
	neighbours := map[*site][]*site{}
	for _, l := range n.links {
		neighbours[l.a], neighbours[l.b] = append(neighbours[l.a], l.b), append(neighbours[l.b], l.a)
	}
	return neighbours
}

// spread returns the sites that a start reaches, nearest first, and the sum of the hops to them.
func spread(start *site, neighbours map[*site][]*site) (reached []*site, sum int) {
	reached = []*site{start}
	hops := make(map[*site]int, len(neighbours))
	hops[start] = 0
	for i := 0; i < len(reached); i++ {
		further := hops[reached[i]] + 1
		for _, next := range neighbours[reached[i]] {
			if _, seen := hops[next]; !seen {
				hops[next], reached, sum = further, append(reached, next), sum+further
			}
		}
	}
	return reached, sum
}

// parts returns the sets of sites that links hold together, largest first.
func (n *network) parts() (parts [][]*site) {
	neighbours, seen := n.neighbours(), map[*site]bool{}
	for _, s := range n.sites {
		if !seen[s] {
			part, _ := spread(s, neighbours)
			for _, member := range part {
				seen[member] = true
			}
			parts = append(parts, part)
		}
	}
	slices.SortStableFunc(parts, func(a, b []*site) int { return len(b) - len(a) })
	return parts
}

func (n *network) remove(sites []*site) {
	gone := map[*site]bool{}
	for _, s := range sites {
		gone[s] = true
	}
	n.sites = slices.DeleteFunc(n.sites, func(s *site) bool { return gone[s] })
	n.links = slices.DeleteFunc(n.links, func(l *link) bool { return gone[l.a] || gone[l.b] })
}

// dropExternal keeps those that were given a role.
func (n *network) dropExternal() {
	if external := n.where(func(s *site) bool { return s.external && s.role == "" }); len(external) > 0 {
		n.remove(external)
		n.note("Left out, as they belong to other networks (--external keeps them): %s.", listed(external))
	}
}

// connect leaves one part: the largest, or with join all of them. A part in which
// a site was given a role is always joined.
func (n *network) connect(join bool) {
	parts := n.parts()
	kept := parts[0]
	var dropped, joined []*site
	for _, part := range parts[1:] {
		if !join && !slices.ContainsFunc(part, func(s *site) bool { return s.role != "" }) {
			dropped = append(dropped, part...)
			continue
		}
		l := shortestLink(kept, part)
		n.links, kept, joined = append(n.links, l), append(kept, part...), append(joined, &site{name: l.a.name + " to " + l.b.name})
	}
	if len(joined) > 0 {
		n.note("The network is in %d parts. Links that it does not have join them: %s.", len(parts), listed(joined))
	}
	if n.remove(dropped); len(dropped) > 0 {
		n.note("The network is in %d parts. Left out, as no link leads there from the largest (--join adds links): %s.", len(parts), listed(dropped))
	}
}

func shortestLink(from, to []*site) *link {
	best, shortest := &link{a: from[0], b: to[0]}, math.Inf(1)
	for _, a := range from {
		for _, b := range to {
			if a.place == nil || b.place == nil {
				continue
			} else if km := distance(a.place, b.place); km < shortest {
				best.a, best.b, shortest = a, b, km
			}
		}
	}
	return best
}
