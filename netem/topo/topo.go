// Package topo makes fleet files: from a network in GraphML or GML, as the Internet
// Topology Zoo has them, or from a generator.
//
// The same network and options always give the same file. It runs as it stands on
// one machine, and has the costs, delays and rates that the simulator and the lab use.
package topo

import (
	"fmt"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// Options shape a fleet. The zero Options are the defaults.
type Options struct {
	// PoP, Core and Edge each name nodes, or hold one count. They are for Read.
	PoP  []string `json:"pop,omitempty" yaml:"pop,omitempty,flow"`
	Core []string `json:"core,omitempty" yaml:"core,omitempty,flow"`
	Edge []string `json:"edge,omitempty" yaml:"edge,omitempty,flow"`
	// External keeps the nodes of other networks, and Join the parts that no link reaches.
	External bool `json:"external,omitempty" yaml:"external,omitempty"`
	Join     bool `json:"join,omitempty" yaml:"join,omitempty"`
	// Fanout is the children of a node at each level of a Tree, from the PoP down.
	Fanout []int `json:"fanout,omitempty" yaml:"fanout,omitempty,flow"`

	// Size is the capacity of a node whose role has none. In its place, those nodes
	// can share what is left of Total.
	Size     fleet.Size `json:"size,omitempty" yaml:"size,omitempty"`
	PoPSize  fleet.Size `json:"pop_size,omitempty" yaml:"pop_size,omitempty"`
	CoreSize fleet.Size `json:"core_size,omitempty" yaml:"core_size,omitempty"`
	EdgeSize fleet.Size `json:"edge_size,omitempty" yaml:"edge_size,omitempty"`
	Total    fleet.Size `json:"total,omitempty" yaml:"total,omitempty"`
	// Store is "ram" or "disk". Without it, a store above 1GiB is on disk.
	Store string `json:"store,omitempty" yaml:"store,omitempty"`

	// Cost is "km" or "hops". Without it, that is km where there are coordinates.
	Cost      string          `json:"cost,omitempty" yaml:"cost,omitempty"`
	Transport fleet.Transport `json:"transport,omitempty" yaml:"transport,omitempty"`
	// Delay and Rate, if given, are those of every link.
	Delay fleet.Duration `json:"delay,omitempty" yaml:"delay,omitempty"`
	Rate  fleet.Rate     `json:"rate,omitempty" yaml:"rate,omitempty"`

	Origin      fleet.Origin   `json:"origin,omitempty" yaml:"origin,omitempty"`
	OriginDelay fleet.Duration `json:"origin_delay,omitempty" yaml:"origin_delay,omitempty"`
	OriginRate  fleet.Rate     `json:"origin_rate,omitempty" yaml:"origin_rate,omitempty"`
	// Port is the tracker's, and the first of all that the fleet uses.
	Port int `json:"port,omitempty" yaml:"port,omitempty"`
}

// What is used where neither the options nor the network say.
const (
	DefaultSize        fleet.Size     = 1000 << 20
	DefaultDelay       fleet.Duration = 1e6
	DefaultRate        fleet.Rate     = 10e9
	DefaultOrigin      fleet.Origin   = "http://127.0.0.1:9000/"
	DefaultOriginDelay fleet.Duration = 20e6
	DefaultPort                       = 20000
)

// A Result is a fleet file.
type Result struct {
	Text  []byte
	Fleet *fleet.Fleet // Text, parsed. Its state is below the working folder.
	// Notes say what was guessed or left out. Text starts with them too.
	Notes []string
}

// A network is what a fleet is made from.
type network struct {
	about []string // What it is, and whom to credit.
	notes []string
	sites []*site
	links []*link
}

type site struct {
	id, label string // As a file has them.
	name      string
	role      fleet.Role
	place     *place
	external  bool // It belongs to another network.
	junction  bool // Lines meet here on the map, at no known site.
}

type link struct {
	a, b    *site
	km      float64 // Or 0, if the network has no coordinates.
	rate    fleet.Rate
	peering bool // A kilometre costs half.
}

func (n *network) note(format string, args ...any) {
	n.notes = append(n.notes, fmt.Sprintf(format, args...))
}

// listed names the first few sites.
func listed(sites []*site) string {
	const most = 12
	var names []string
	for _, s := range sites[:min(len(sites), most)] {
		names = append(names, s.name)
	}
	if len(sites) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(sites)-most)
	}
	return strings.Join(names, ", ")
}

func (n *network) where(keep func(*site) bool) (sites []*site) {
	for _, s := range n.sites {
		if keep(s) {
			sites = append(sites, s)
		}
	}
	return sites
}

func (n *network) with(role fleet.Role) []*site {
	return n.where(func(s *site) bool { return s.role == role })
}
