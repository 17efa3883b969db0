package lab

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// The lab's addresses exist only in its own namespaces.
//
//	10.0.0.1      the origin, on every PoP's transit link
//	10.1.0.N      node N, on all its links; only its neighbours have a route to that
//	10.128.0.N    node N for players, metrics and NATS, on a link to the hub
//	10.128.0.254  the hub, where the lab itself runs
//	10.129.N.1    the viewers behind node N, also in the hub
var (
	originAddress = netip.AddrFrom4([4]byte{10, 0, 0, 1})
	hubAddress    = netip.AddrFrom4([4]byte{10, 128, 0, 254})
	management    = netip.MustParsePrefix("10.128.0.0/9")
)

// These take a node's index.
func peerAddress(i int) netip.Addr       { return netip.AddrFrom4([4]byte{10, 1, 0, byte(i + 1)}) }
func managementAddress(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 128, 0, byte(i + 1)}) }
func viewerAddress(i int) netip.Addr     { return netip.AddrFrom4([4]byte{10, 129, byte(i + 1), 1}) }

const httpPort, peerPort, adminPort, controlPort = 80, 7001, 9101, 4222

func withPort(ip netip.Addr, port uint16) fleet.Address {
	return fleet.Address(netip.AddrPortFrom(ip, port).String())
}

// labFleet returns the fleet with the lab's addresses, origin and state. Nothing in it
// names a file or a host of the user's.
func (c Config) labFleet() *fleet.Fleet {
	f := *c.Fleet
	f.State, f.Geofeed, f.Control, f.Strategy = "state", "", nil, c.Strategy
	f.Services = []fleet.Service{{Name: "lab", Path: "/", Origins: []fleet.Origin{fleet.Origin("http://" + originAddress.String() + "/")}}}
	f.Nodes = make([]fleet.Node, len(c.Fleet.Nodes))
	for i, n := range c.Fleet.Nodes {
		f.Nodes[i] = labNode(i, n, cmp.Or(c.Scale, 1))
	}
	if len(c.Fleet.Control) > 0 {
		host := slices.IndexFunc(f.Nodes, func(n fleet.Node) bool { return n.Is(fleet.Planner) })
		if host < 0 { // In place of a cluster.
			host, f.Nodes[0].Roles = 0, append(f.Nodes[0].Roles, fleet.Planner)
		}
		f.Control = []string{string(withPort(managementAddress(host), controlPort))}
	}
	return &f
}

func labNode(i int, real fleet.Node, scale float64) fleet.Node {
	n := fleet.Node{
		Name: real.Name, Roles: slices.Clone(real.Roles), Site: real.Site, Bandwidth: real.Bandwidth, Eviction: real.Eviction, RAM: real.RAM,
		Peer: withPort(peerAddress(i), peerPort), Admin: withPort(managementAddress(i), adminPort),
	}
	const smallest = 1 << 20
	if capacity := fleet.Size(max(smallest, scale*float64(real.Capacity()))); real.HasDisk() {
		n.Disk = capacity
	} else {
		n.RAM = capacity
	}
	if n.Is(fleet.Edge, fleet.Tracker) {
		n.HTTP = withPort(managementAddress(i), httpPort)
	}
	if n.Is(fleet.Edge) {
		n.Clients = []fleet.Prefix{{Prefix: netip.PrefixFrom(viewerAddress(i), 24).Masked()}}
	}
	return n
}
