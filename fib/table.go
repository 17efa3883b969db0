// Package fib turns a topology, what is known to be alive and a plan into the
// route for a name. It does no I/O.
//
// A Table never changes once built. Route updates build a new one, so lookups
// take no lock.
package fib

import (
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

// A View is what one node believes of the others. Nodes need not agree.
type View struct {
	// Dead nodes are on no route, and their homes go to other nodes.
	Dead map[string]bool
	// Cut neighbours have no working face with this node. Routes avoid that
	// link, but homes stay where the rest of the fleet looks for them.
	Cut map[string]bool
}

// A Table is one node's routes.
type Table struct {
	self    string
	paths   map[string]Path
	homes   rendezvous.Set
	pops    rendezvous.Set
	entries map[string]Entry
}

// New computes the table of the node self.
func New(self string, t Topology, entries []Entry, view View) *Table {
	alive := func(l Link) bool { return !view.Dead[l.A] && !view.Dead[l.B] }
	table := &Table{self: self, entries: make(map[string]Entry, len(entries))}
	table.paths = t.Paths(self, func(l Link) bool {
		return alive(l) && (l.A != self || !view.Cut[l.B]) && (l.B != self || !view.Cut[l.A])
	})
	connected := t.Paths(self, alive)
	for _, n := range t.Nodes {
		if _, ok := connected[n.Name]; ok && n.Capacity > 0 {
			table.homes.Add(n.Name, float64(n.Capacity))
		}
		if _, ok := table.paths[n.Name]; ok && n.PoP {
			table.pops.Add(n.Name, 1)
		}
	}
	for _, e := range entries {
		table.entries[e.Prefix] = e
	}
	return table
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
	if path, ok := t.paths[home]; ok {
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
		if path, ok := t.paths[name]; ok && (!found || path.Cost < best.Cost) {
			best, found = path, true
		}
	}
	return best.Hops
}
