package topo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// mostRAM is the largest store that is in memory unless the options say so.
const mostRAM fleet.Size = 1 << 30

func (n *network) result(o Options) (*Result, error) {
	f := &fleet.Fleet{
		Version: fleet.FormatVersion, State: "state", OriginDelay: cmp.Or(o.OriginDelay, DefaultOriginDelay), OriginRate: o.OriginRate,
		Services: []fleet.Service{{Name: "video", Path: "/", Origins: []fleet.Origin{cmp.Or(o.Origin, DefaultOrigin)}}},
	}
	if err := errors.Join(n.addNodes(f, o), n.addLinks(f, o)); err != nil {
		return nil, err
	}
	text, err := format(f, slices.Concat(n.about, n.notes))
	if err != nil {
		return nil, err
	}
	if f, err = fleet.Parse("", text); err != nil {
		return nil, err
	}
	return &Result{text, f, append([]string{}, n.notes...)}, nil
}

// addNodes puts the PoPs first. The first of all is also tracker and planner.
func (n *network) addNodes(f *fleet.Fleet, o Options) error {
	sizes, err := n.sizes(o)
	if err != nil {
		return err
	}
	store := strings.ToLower(o.Store)
	if store != "" && store != "ram" && store != "disk" {
		return fmt.Errorf("--store cannot be %q; use ram or disk", o.Store)
	}
	port := cmp.Or(o.Port, DefaultPort)
	if ports := 2*len(n.sites) + len(n.with(fleet.Edge)) + 2; port < 1 || port > math.MaxUint16-ports+1 {
		return fmt.Errorf("the fleet needs %d ports; give --port from 1 to %d", ports, math.MaxUint16-ports+1)
	}
	address := func() fleet.Address {
		port++
		return fleet.Address(fmt.Sprint("127.0.0.1:", port-1))
	}
	for _, role := range []fleet.Role{fleet.PoP, fleet.Core, fleet.Edge} {
		for i, s := range n.with(role) {
			node := fleet.Node{Name: s.name, Roles: []fleet.Role{role}, RAM: sizes[role]}
			if len(f.Nodes) == 0 {
				node.Roles, node.HTTP = append(node.Roles, fleet.Tracker, fleet.Planner), address()
				f.Control = []string{string(address())}
			} else if role == fleet.Edge {
				viewers := netip.AddrFrom4([4]byte{127, byte(1 + (i+1)>>8), byte(i + 1), 0})
				node.HTTP, node.Clients = address(), []fleet.Prefix{{Prefix: netip.PrefixFrom(viewers, 24)}}
			}
			if node.Peer, node.Admin = address(), address(); store == "disk" || store == "" && node.RAM > mostRAM {
				node.RAM, node.Disk = 0, node.RAM
			}
			f.Nodes = append(f.Nodes, node)
		}
	}
	return nil
}

func (n *network) sizes(o Options) (map[fleet.Role]fleet.Size, error) {
	const mebibyte = 1 << 20
	sizes := map[fleet.Role]fleet.Size{fleet.PoP: o.PoPSize, fleet.Core: o.CoreSize, fleet.Edge: o.EdgeSize}
	size, left, sharing := cmp.Or(o.Size, DefaultSize), float64(o.Total), 0.0
	for _, s := range n.sites {
		if left -= float64(sizes[s.role]); sizes[s.role] == 0 {
			sharing++
		}
	}
	switch {
	case o.Total == 0:
	case o.Size != 0 || sharing == 0:
		return nil, errors.New("--total is shared by the nodes that have no size, and all have one; leave out --total or a size")
	case left < sharing*mebibyte:
		return nil, fmt.Errorf("--total %s leaves less than 1MiB for each of %v nodes; give more", o.Total, sharing)
	default:
		size = fleet.Size(left / sharing)
	}
	for role := range sizes {
		if sizes[role] = cmp.Or(sizes[role], size); sizes[role] < mebibyte {
			return nil, errors.New("a node cannot store less than 1MiB; give a larger size")
		}
	}
	return sizes, nil
}

func (n *network) addLinks(f *fleet.Fleet, o Options) error {
	cost := strings.ToLower(o.Cost)
	switch {
	case cost != "" && cost != "km" && cost != "hops":
		return fmt.Errorf("--cost cannot be %q; use km or hops", o.Cost)
	case cost == "km" && n.links[0].km == 0:
		return errors.New("the network has no coordinates to measure kilometres by; use --cost hops")
	}
	for _, l := range n.links {
		made := fleet.Link{
			Between: []string{l.a.name, l.b.name}, Cost: cmp.Or(l.km, 1), Transport: o.Transport,
			Delay: cmp.Or(o.Delay, l.delay(), DefaultDelay), Rate: cmp.Or(o.Rate, l.rate, DefaultRate),
		}
		if cost == "hops" {
			made.Cost = 1
		} else if l.peering {
			made.Cost /= 2
		}
		f.Links = append(f.Links, made)
	}
	return nil
}
