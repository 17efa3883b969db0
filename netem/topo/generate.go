package topo

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

var errFanout = errors.New("--fanout is for `vipeer topo tree`; leave it out")

func (o Options) checkGenerated() error {
	if len(o.PoP)+len(o.Core)+len(o.Edge) > 0 || o.External || o.Join {
		return errors.New("--pop, --core, --edge, --external and --join are for a network from a file; leave them out, and shape a tree with --fanout")
	}
	return nil
}

// Tree returns a PoP with levels of cores below it, and edges as the leaves. The
// default is the reference network: edge1 to edge8 under core1 and core2 under pop.
func Tree(o Options) (*Result, error) {
	if err := o.checkGenerated(); err != nil {
		return nil, err
	} else if len(o.Fanout) == 0 {
		o.Fanout = []int{2, 4}
	}
	n := &network{sites: []*site{{name: "pop", role: fleet.PoP}}}
	parents, count := n.sites, map[fleet.Role]int{}
	for level, fanout := range o.Fanout {
		if fanout < 1 || fanout > (ccn.MaxNodes-len(n.sites))/len(parents) {
			return nil, fmt.Errorf("--fanout takes numbers from 1, as in 2,4, that make up to %d nodes; change the %d", ccn.MaxNodes, fanout)
		}
		role, first := fleet.Core, len(n.sites)
		if level == len(o.Fanout)-1 {
			role = fleet.Edge
		}
		for i := range fanout * len(parents) {
			count[role]++
			child := &site{name: string(role) + strconv.Itoa(count[role]), role: role}
			n.sites, n.links = append(n.sites, child), append(n.links, &link{a: parents[i/fanout], b: child})
		}
		parents = n.sites[first:]
	}
	n.about = []string{fmt.Sprintf("A tree with the fan-outs %v.", o.Fanout)}
	return n.result(o)
}

// regions are those of the ViPeeR paper, each with the earlier ones that it borders.
var regions = []struct {
	name string
	place
	borders []string
}{
	{"creteil", place{48.7904, 2.4556}, nil},
	{"lille", place{50.6292, 3.0573}, []string{"creteil"}},
	{"reims", place{49.2583, 4.0317}, []string{"creteil", "lille"}},
	{"strasbourg", place{48.5734, 7.7521}, []string{"reims"}},
	{"dijon", place{47.3220, 5.0415}, []string{"creteil", "reims", "strasbourg"}},
	{"lyon", place{45.7640, 4.8357}, []string{"dijon"}},
	{"nice", place{43.7102, 7.2620}, []string{"lyon"}},
	{"montpellier", place{43.6108, 3.8767}, []string{"lyon", "nice"}},
	{"toulouse", place{43.6047, 1.4442}, []string{"montpellier"}},
	{"bordeaux", place{44.8378, -0.5792}, []string{"toulouse"}},
	{"orleans", place{47.9030, 1.9093}, []string{"creteil", "dijon", "bordeaux"}},
	{"rennes", place{48.1173, -1.6778}, []string{"bordeaux", "orleans"}},
	{"caen", place{49.1829, -0.3707}, []string{"creteil", "lille", "orleans", "rennes"}},
}

// France returns the network of the ViPeeR paper: 13 regions, each an edge with a
// link to the PoP in Paris, and peering links between neighbours.
func France(o Options) (*Result, error) {
	if err := o.checkGenerated(); err != nil {
		return nil, err
	} else if len(o.Fanout) > 0 {
		return nil, errFanout
	}
	paris := &site{name: "paris", role: fleet.PoP, place: &place{48.8566, 2.3522}}
	n := &network{sites: []*site{paris}, about: []string{
		"The 13 French regions of the ViPeeR paper, each linked to the PoP in Paris.",
		"Neighbours have peering links, on which a kilometre costs half.",
	}}
	byName := map[string]*site{}
	for _, region := range regions {
		s := &site{name: region.name, role: fleet.Edge, place: &region.place}
		byName[s.name], n.sites, n.links = s, append(n.sites, s), append(n.links, &link{a: paris, b: s})
		for _, other := range region.borders {
			n.links = append(n.links, &link{a: byName[other], b: s, peering: true})
		}
	}
	n.measure()
	return n.result(o)
}
