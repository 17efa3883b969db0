package experiment

import (
	"cmp"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/version"
	"github.com/vipeer-cdn/vipeer/netem/sim"
	"github.com/vipeer-cdn/vipeer/replication"
)

// usualBaseline is what a tier of ordinary caching proxies does.
const usualBaseline = "lce"

// Parameters are all that the results depend on, with the defaults filled in.
type Parameters struct {
	Program    string     `json:"program"`
	File       string     `json:"file"`
	Workloads  []Workload `json:"workloads"`
	Strategies []string   `json:"strategies"`
	// Settings are those of each strategy, in full.
	Settings map[string]fleet.Caching `json:"strategy_settings"`
	Baseline string                   `json:"baseline,omitempty"` // The strategy that the others are set against.
	Sizes    []Size                   `json:"sizes"`
	Seeds    []uint64                 `json:"seeds"`
	Failures []sim.Failure            `json:"failures,omitempty"`
	Lab      *Lab                     `json:"lab,omitempty"` // Of a run of real nodes.
	Fleet    Fleet                    `json:"fleet"`
}

// A Fleet is the part of a fleet file that matters here, before any size is applied.
type Fleet struct {
	Name        string         `json:"name"`
	Notes       []string       `json:"notes,omitempty"`
	TransitCost float64        `json:"transit_cost"`
	OriginDelay fleet.Duration `json:"origin_delay"`
	OriginRate  fleet.Rate     `json:"origin_rate,omitempty"`
	Nodes       []Node         `json:"nodes"`
	Links       []fleet.Link   `json:"links"`
}

// A Node is one of a Fleet.
type Node struct {
	Name     string       `json:"name"`
	Roles    []fleet.Role `json:"roles"`
	Capacity fleet.Size   `json:"capacity"`
	Disk     bool         `json:"disk"`
}

func (e *Experiment) parameters(settings *Lab) Parameters {
	p := Parameters{
		Program: version.Program(), File: e.File, Workloads: e.Workloads, Sizes: e.Sizes, Seeds: e.Seeds, Failures: e.Failures, Lab: settings,
		Settings: map[string]fleet.Caching{},
		Fleet: Fleet{
			Name: e.FleetName, Notes: e.FleetNotes, TransitCost: cmp.Or(e.Fleet.TransitCost, replication.DefaultTransitCost),
			OriginDelay: e.Fleet.OriginDelay, OriginRate: e.Fleet.OriginRate, Links: e.Fleet.Links,
		},
	}
	for _, s := range e.Strategies {
		p.Strategies, p.Settings[s.String()] = append(p.Strategies, s.String()), sim.Settings(s)
	}
	if len(p.Strategies) > 1 {
		p.Baseline = p.Strategies[max(0, slices.Index(p.Strategies, usualBaseline))]
	}
	for _, n := range e.Fleet.Nodes {
		p.Fleet.Nodes = append(p.Fleet.Nodes, Node{n.Name, n.Roles, fleet.Size(n.Capacity()), n.HasDisk()})
	}
	return p
}
