package fleet

import (
	"cmp"
	"fmt"
	"net/url"
)

// machine returns what tells a node's machine from others: the host by which it
// is reached. Nodes that show none, or only loopback, are on one machine.
func (n *Node) machine() string {
	addresses := []Address{n.Advertise, n.Peer, n.HTTP, n.HTTPS, n.Admin}
	if u, err := url.Parse(n.URL); err == nil && n.URL != "" {
		addresses = append(addresses, Address(u.Hostname()+":0"))
	}
	for _, a := range addresses {
		if host, _ := a.split(); host != "" && !a.everywhere() && !a.loopback() {
			return host
		}
	}
	return ""
}

type addressUse struct {
	Address
	path, owner, machine string
	advertised           bool
	behindNAT            bool
}

func (a addressUse) clashes(b addressUse) bool {
	hostA, _ := a.split()
	hostB, _ := b.split()
	switch {
	case a.advertised || b.advertised:
		return hostA == hostB && a.advertised == b.advertised
	case a.machine == b.machine:
		return hostA == hostB || a.everywhere() || b.everywhere()
	}
	// Loopback, all interfaces and addresses behind NAT exist once on each machine.
	return hostA == hostB && !a.loopback() && !a.everywhere() && !a.behindNAT && !b.behindNAT
}

func (c *checker) checkAddresses() {
	byPort := map[string][]addressUse{}
	use := func(u addressUse) {
		_, port := u.split()
		if u.Address == "" || u.AnyPort() {
			return
		}
		for _, other := range byPort[port] {
			if u.clashes(other) {
				c.fault(u.path, "the address %s is used twice: as %s here, and as %s on line %d; give one of them another port",
					u.Address, u.owner, other.owner, c.line(other.path))
				return
			}
		}
		byPort[port] = append(byPort[port], u)
	}
	for i := range c.Nodes {
		n, at := &c.Nodes[i], nodePath(i)
		for j, a := range []Address{n.HTTP, n.HTTPS, n.Peer, n.Admin, n.Advertise} {
			key := [...]string{"http", "https", "peer", "admin", "advertise"}[j]
			use(addressUse{a, at + "." + key, n.Name + "'s " + key, n.machine(), key == "advertise", n.Advertise != ""})
		}
		switch {
		case n.Advertise != "" && n.Peer == "":
			c.fault(at+".advertise", "node %s advertises an address but listens on none; add \"peer: HOST:PORT\"", n.Name)
		case n.Advertise.everywhere() || n.Advertise.AnyPort():
			c.fault(at+".advertise", "other nodes cannot dial %s; advertise the host and port by which they reach %s", n.Advertise, n.Name)
		}
	}
	if host := c.ControlHost(); host != nil {
		use(addressUse{Address: c.ControlBind(), path: "control", owner: "control", machine: host.machine()})
	}
}

func dialable(a, b *Node) bool { return a.DialAddress() != "" || b.DialAddress() != "" }

// checkLinks reports whether the links are sound.
func (c *checker) checkLinks() bool {
	if !c.given("links") {
		c.linkAll()
		return true
	}
	before, nodes, seen := len(c.faults), map[string]*Node{}, map[[2]string]string{}
	for i := range c.Nodes {
		nodes[c.Nodes[i].Name] = &c.Nodes[i]
	}
	for i := range c.Links {
		l, at := &c.Links[i], fmt.Sprintf("links[%d]", i)
		c.positive(at+".cost", l.Cost)
		l.Cost, l.Transport = cmp.Or(l.Cost, 1), cmp.Or(l.Transport, QUIC)
		if at += ".between"; len(l.Between) != 2 || l.Between[0] == l.Between[1] {
			c.fault(at, "a link joins two different nodes; write \"between: [NAME, NAME]\"")
			continue
		}
		a, b := nodes[l.Between[0]], nodes[l.Between[1]]
		pair := [2]string{min(l.Between[0], l.Between[1]), max(l.Between[0], l.Between[1])}
		for _, name := range l.Between {
			if nodes[name] == nil && len(c.faults) < 10*mostFaultsShown {
				c.fault(at, "there is no node %q; %s", name, suggest(name, c.Names()))
			}
		}
		switch {
		case a == nil || b == nil:
		case seen[pair] != "":
			c.fault(at, "%s and %s are already linked on line %d; remove one link", a.Name, b.Name, c.line(seen[pair]))
		case a.Fetches() && b.Fetches() && !dialable(a, b):
			c.fault(at, "neither %s nor %s can be dialled; give one a peer address with a host that the other reaches, or add advertise", a.Name, b.Name)
		}
		seen[pair] = at
	}
	return len(c.faults) == before
}

func (c *checker) linkAll() {
	for i := range c.Nodes {
		for j := range i {
			if a, b := &c.Nodes[j], &c.Nodes[i]; a.Fetches() && b.Fetches() && dialable(a, b) {
				c.Links = append(c.Links, Link{Between: []string{a.Name, b.Name}, Cost: 1, Transport: QUIC})
			}
		}
	}
}

// checkPaths walks out from the PoPs, through the nodes that forward.
func (c *checker) checkPaths() {
	pops := c.With(PoP)
	if len(pops) == 0 {
		c.fault("nodes", "no node has a path to a PoP, as there is none; give the role pop to a node that can reach the origins")
		return
	}
	neighbours, forwards := map[string][]string{}, map[string]bool{}
	for _, l := range c.Links {
		a, b := l.Between[0], l.Between[1]
		neighbours[a], neighbours[b] = append(neighbours[a], b), append(neighbours[b], a)
	}
	for _, n := range c.Nodes {
		forwards[n.Name] = n.Caches()
	}
	reached := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if first := !reached[name]; first {
			if reached[name] = true; forwards[name] {
				for _, next := range neighbours[name] {
					visit(next)
				}
			}
		}
	}
	for _, pop := range pops {
		visit(pop.Name)
	}
	for i, n := range c.Nodes {
		switch {
		case reached[n.Name] || !n.Fetches():
		case c.given("links"):
			c.fault(nodePath(i), "node %s has no path to a PoP; add a link, as in \"{between: [%[1]s, %s]}\"", n.Name, pops[0].Name)
		default:
			c.fault(nodePath(i), "node %s has no path to a PoP; give %s a peer address that %[1]s can dial", n.Name, pops[0].Name)
		}
	}
}
