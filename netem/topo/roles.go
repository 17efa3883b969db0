package topo

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/table"
)

// A wish is what the options say of a role.
type wish struct {
	count int // Or -1.
	named bool
}

func (w wish) given() bool { return w.named || w.count >= 0 }

// nameRoles gives roles to the sites that the options name.
func (n *network) nameRoles(o Options) (map[fleet.Role]wish, error) {
	wishes := map[fleet.Role]wish{}
	for i, list := range [][]string{o.PoP, o.Core, o.Edge} {
		role := []fleet.Role{fleet.PoP, fleet.Core, fleet.Edge}[i]
		if count, err := strconv.ParseUint(strings.Join(list, ","), 10, 31); err == nil {
			if wishes[role] = (wish{count: int(count)}); count == 0 && role != fleet.Core {
				return nil, fmt.Errorf("a fleet needs a node with the role %s; give --%[1]s a name, or a count from 1", role)
			}
			continue
		}
		wishes[role] = wish{count: -1, named: len(list) > 0}
		for _, name := range list {
			s, err := n.find(name)
			if err != nil {
				return nil, fmt.Errorf("--%s: %w", role, err)
			} else if s.role != "" && s.role != role {
				return nil, fmt.Errorf("%s is named by both --%s and --%s; give it one role", s.name, s.role, role)
			}
			s.role = role
		}
	}
	return wishes, nil
}

// find returns the site with a name or a label.
func (n *network) find(name string) (*site, error) {
	slug := table.Slug(name)
	found := n.where(func(s *site) bool { return s.name == slug })
	if found == nil {
		found = n.where(func(s *site) bool { return strings.EqualFold(s.label, strings.TrimSpace(name)) })
	}
	switch len(found) {
	case 0:
		nearest := slices.MinFunc(n.sites, func(a, b *site) int {
			return levenshtein.ComputeDistance(slug, a.name) - levenshtein.ComputeDistance(slug, b.name)
		})
		return nil, fmt.Errorf("there is no node %q; did you mean %q?", name, nearest.name)
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("several nodes are labelled %q; name one of %s", name, listed(found))
}

// guessRoles gives a role to every site that has none. PoPs are the most central
// sites, cores those with the most links, and edges those with the fewest.
func (n *network) guessRoles(wishes map[fleet.Role]wish) error {
	pop, core, edge := wishes[fleet.PoP], wishes[fleet.Core], wishes[fleet.Edge]
	neighbours, remoteness := n.neighbours(), map[*site]int{}
	free := n.where(func(s *site) bool { return s.role == "" && !s.junction })
	for _, s := range free {
		_, remoteness[s] = spread(s, neighbours)
	}
	byLinks := func(a, b *site) int { return len(neighbours[b]) - len(neighbours[a]) }
	byCentre := func(a, b *site) int { return remoteness[a] - remoteness[b] }
	if !pop.given() {
		pop.count = 1
	}
	if wanted := max(0, pop.count) + max(0, core.count) + max(0, edge.count); wanted > len(free) {
		return fmt.Errorf("%d nodes are to get a role, the PoP included, and only %d can; give lower counts, or name fewer nodes", wanted, len(free))
	}
	give := func(sites []*site, role fleet.Role, why string) {
		for _, s := range sites {
			s.role = role
		}
		if len(sites) > 0 {
			n.note("Guessed the role %s (--%[1]s) for %s: %s.", role, why, listed(sites))
		}
	}
	if !pop.named {
		slices.SortStableFunc(free, func(a, b *site) int { return cmp.Or(byCentre(a, b), byLinks(a, b)) })
		give(free[:pop.count], fleet.PoP, "being the fewest hops from all others")
		free = free[pop.count:]
	}
	slices.SortStableFunc(free, func(a, b *site) int { return cmp.Or(byLinks(a, b), byCentre(a, b)) })
	cores := 0
	switch {
	case edge.named:
		cores = len(free)
	case edge.count >= 0:
		cores = len(free) - edge.count
	case core.given():
		cores = max(0, core.count)
	case len(free) > 0:
		for byLinks(free[cores], free[len(free)/2]) < 0 {
			cores++
		}
	}
	if core.given() && cores > max(0, core.count) {
		n.note("More nodes are cores than --core gives, as every node needs a role.")
	}
	give(free[cores:], fleet.Edge, "having the fewest links")
	give(free[:cores], fleet.Core, "the rest")
	give(n.with(""), fleet.Core, "junctions, where lines meet on the map")
	if len(n.with(fleet.Edge)) == 0 {
		return fmt.Errorf("none of the %d nodes is left to be an edge; name one with --edge, or give fewer another role", len(n.sites))
	}
	return nil
}
