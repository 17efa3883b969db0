// Package fib turns a topology, what is known to be alive and a plan into the
// route for a name. It does no I/O.
//
// A Table never changes once built. Route updates build a new one, so lookups
// take no lock.
package fib

import (
	"maps"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// An Entry says how to reach the names under a prefix. The longest match wins.
type Entry struct {
	Prefix  string   // Ends in "/".
	Holders []string // Nodes that a plan placed these names on.
}

// A View is what one node believes of the others. Nodes need not agree. In the
// zero View, all is well.
type View struct {
	// Cut links do not work. Routes avoid them, but homes stay where they are.
	Cut map[Link]bool
	// Avoided nodes are on a route, or its PoP, only where no other will do. They
	// are not asked for what they hold.
	Avoided map[string]bool
	// The homes of Gone nodes go to other nodes.
	Gone map[string]bool
}

// Paths returns the best way from a node to each that it can reach.
func (v View) Paths(from string, t Topology) map[string]Path {
	usable := func(l Link) bool { return !v.Cut[l] }
	paths := t.Paths(from, usable)
	if len(v.Avoided) > 0 {
		t.Nodes = slices.Clone(t.Nodes)
		for i, n := range t.Nodes {
			if v.Avoided[n.Name] {
				t.Nodes[i].Capacity = 0
			}
		}
		maps.Copy(paths, t.Paths(from, usable))
	}
	return paths
}

// A Table is one node's routes.
type Table struct {
	self    string
	paths   map[string]Path
	avoided map[string]bool
	homes   rendezvous.Set
	pops    rendezvous.Set
	entries map[string]Entry
}

// New computes the table of the node self.
func New(self string, t Topology, entries []Entry, view View) *Table {
	table := &Table{self: self, paths: view.Paths(self, t), avoided: view.Avoided, entries: make(map[string]Entry, len(entries))}
	connected := View{}.Paths(self, t)
	var lastResort rendezvous.Set
	for _, n := range t.Nodes {
		if _, ok := connected[n.Name]; ok && n.Capacity > 0 && !view.Gone[n.Name] {
			table.homes.Add(n.Name, float64(n.Capacity))
		}
		if _, ok := table.asks(n.Name); ok && n.PoP {
			table.pops.Add(n.Name, 1)
		} else if n.PoP && table.Reaches(n.Name) {
			lastResort.Add(n.Name, 1)
		}
	}
	if table.pops.Len() == 0 {
		table.pops = lastResort
	}
	for _, e := range entries {
		table.entries[e.Prefix] = e
	}
	return table
}

// Reaches reports whether any way leads to a node.
func (t *Table) Reaches(node string) bool {
	_, ok := t.paths[node]
	return ok
}

// Avoids reports whether a node is drained or stopping.
func (t *Table) Avoids(node string) bool { return t.avoided[node] }

// asks returns the way to a node, if that is to be asked.
func (t *Table) asks(node string) (Path, bool) {
	path, ok := t.paths[node]
	return path, ok && !t.avoided[node]
}

// ReachesPoP reports whether any PoP can be reached.
func (t *Table) ReachesPoP() bool { return t.pops.Len() > 0 }

// Match returns the entry with the longest prefix of name.
func (t *Table) Match(name ccn.Name) (Entry, bool) {
	for prefix := name.Path(); ; prefix = prefix[:len(prefix)-1] {
		prefix = prefix[:strings.LastIndexByte(prefix, '/')+1]
		if e, ok := t.entries[prefix]; ok || prefix == "" {
			return e, ok
		}
	}
}

// Home returns the node that keeps the fleet's copy of an object, and the cost
// of the way there. Where the home cannot be reached, it is this node.
func (t *Table) Home(name ccn.Name) (home string, cost float64) {
	home = t.homes.Pick(string(name))
	if path, ok := t.asks(home); ok {
		return home, path.Cost
	}
	return t.self, 0
}

// Self returns the name of the table's node.
func (t *Table) Self() string { return t.self }

// A Route is one leg, from the node where it starts.
type Route struct {
	Leg ccn.Leg
	// Hops is empty when the leg is to a PoP and this node is that PoP.
	Hops []string
	// Detour says that the leg leads off the way to the PoP.
	Detour bool
}

// Next returns the first leg after the given one that leads anywhere.
func (t *Table) Next(name ccn.Name, after ccn.Leg) (Route, bool) {
	entry, ok := t.Match(name)
	if !ok {
		return Route{}, false
	}
	if after < ccn.LegHolder {
		if hops := t.nearest(entry.Holders); len(hops) > 0 {
			return Route{Leg: ccn.LegHolder, Hops: hops}, true
		}
	}
	pop, reached := t.paths[t.pops.Pick(string(name))]
	if after < ccn.LegHome {
		if home, _ := t.Home(name); home != t.self {
			return Route{Leg: ccn.LegHome, Hops: t.paths[home].Hops, Detour: reached && !slices.Contains(pop.Hops, home)}, true
		}
	}
	return Route{Leg: ccn.LegPoP, Hops: pop.Hops}, reached && after < ccn.LegPoP
}

// nearest returns the way to the closest holder, which is empty for this node.
func (t *Table) nearest(holders []string) []string {
	var best Path
	found := false
	for _, name := range holders {
		if path, ok := t.asks(name); ok && (!found || path.Cost < best.Cost) {
			best, found = path, true
		}
	}
	return best.Hops
}
