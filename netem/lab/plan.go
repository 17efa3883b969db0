package lab

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/lab/wire"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

// The hosts that are no nodes. No node's name starts with "_".
const (
	hub        = "_hub" // The lab's own namespace.
	originHost = "_origin"
)

// A plan is the hosts and cables that a builder makes.
type plan struct {
	Hosts  []string `json:"hosts"` // All but the hub.
	Links  []*cable `json:"links"` // The fleet's, and then the transit links.
	Spokes []*cable `json:"spokes"`
}

// A cable is a veth pair, or with a delay line between its ends, two.
type cable struct {
	Ends [2]end `json:"ends"`
	// Taps are the delay line's interfaces in the hub, one for each end.
	Taps []string `json:"taps"`

	shape  wire.Shape
	shaped bool
}

type end struct {
	Host      string `json:"host"`
	Interface string `json:"interface"`
	address   netip.Addr
}

func (c *cable) between() [2]string { return [2]string{c.Ends[0].Host, c.Ends[1].Host} }

func (c *cable) fails(f sim.Failure) bool {
	return slices.Contains(f.Link, c.Ends[0].Host) && slices.Contains(f.Link, c.Ends[1].Host)
}

func newPlan(f *fleet.Fleet, failures []sim.Failure, netem bool) *plan {
	p, ports := &plan{Hosts: append(f.Names(), originHost)}, map[string]int{}
	plug := func(host string, address netip.Addr) end {
		ports[host]++
		return end{host, fmt.Sprintf("%.8s-eth%d", host, ports[host]-1), address} // At most 15 characters.
	}
	peer := func(name string) end { return plug(name, peerAddress(slices.Index(p.Hosts, name))) }
	for _, l := range f.Links {
		p.Links = append(p.Links, &cable{
			Ends:  [2]end{peer(l.Between[0]), peer(l.Between[1])},
			shape: wire.Shape{Rate: float64(l.Rate), Delay: time.Duration(l.Delay), Jitter: time.Duration(l.Jitter), Loss: float64(l.Loss)},
		})
	}
	for _, n := range f.With(fleet.PoP) {
		p.Links = append(p.Links, &cable{
			Ends:  [2]end{peer(n.Name), plug(originHost, originAddress)},
			shape: wire.Shape{Rate: float64(f.OriginRate), Delay: time.Duration(f.OriginDelay)},
		})
	}
	for i, c := range p.Links {
		if c.shaped = c.shape != (wire.Shape{}) || slices.ContainsFunc(failures, c.fails); c.shaped && !netem {
			c.Taps = []string{fmt.Sprintf("line%da", i), fmt.Sprintf("line%db", i)}
		}
	}
	for i, name := range f.Names() {
		p.Spokes = append(p.Spokes, &cable{Ends: [2]end{plug(name, managementAddress(i)), plug(hub, hubAddress)}})
	}
	return p
}
