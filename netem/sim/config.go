// Package sim is a discrete-event simulator of a fleet. It runs the daemon's own
// forwarding rules, routes, strategies and store policy, and stands in only for
// sockets, disks and time.
package sim

import (
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// A Config is one run. Neither its Fleet nor its Trace is changed, so runs can share them.
type Config struct {
	Fleet    *fleet.Fleet
	Trace    *workload.Trace
	Strategy fleet.Caching // In place of the fleet's.
	Scale    float64       // Of every node's capacity; 0 stands for 1.
	Warmup   float64       // The share of the requests that is not counted.
	Seed     uint64
	Failures []Failure
	// Progress, unless nil, is told now and then how many more requests are done.
	Progress func(requests int)
}

// A Failure takes a link or a node down for a while, or with no For, for good. A
// node that comes back has what it stored only if it has a disk.
type Failure struct {
	At   fleet.Duration `json:"at" yaml:"at"`
	For  fleet.Duration `json:"for,omitempty" yaml:"for,omitempty"`
	Link []string       `json:"link,omitempty" yaml:"link,omitempty,flow"`
	Node string         `json:"node,omitempty" yaml:"node,omitempty"`
}

// NetworkOf returns what a workload needs to know of a fleet.
func NetworkOf(f *fleet.Fleet) (network workload.Network) {
	for _, n := range f.Nodes {
		if n.Is(fleet.Edge) {
			network.Edges = append(network.Edges, n.Name)
		}
		if n.Caches() {
			network.Storage += n.Capacity()
		}
	}
	return network
}
