// Package fib turns a topology, what is known to be alive and a plan into the
// route for a name. It does no I/O.
//
// A Table never changes once built. Route updates build a new one, so lookups
// take no lock.
package fib

import (
	"slices"
	"sync/atomic"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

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

// A Table is one node's routes.
type Table struct {
	self        int32
	nodes       []Node
	index       map[string]int32
	ways        []way // By node.
	homes, pops members
	entries     *Entries
}

type way struct {
	tree  tree // Nil if there is none.
	asked bool // The node is reached, and not avoided.
	cost  float64
	hops  atomic.Pointer[[]string] // Made when first needed.
}

type members struct {
	set   rendezvous.Set
	nodes []int32
}

func (m *members) add(node int, name string, weight float64) {
	m.set.Add(name, weight)
	m.nodes = append(m.nodes, int32(node))
}

func (m *members) pick(name ccn.Name) int32 {
	if i := m.set.Index(string(name)); i >= 0 {
		return m.nodes[i]
	}
	return None
}

// New computes the table of the node self.
func New(self string, t Topology, entries *Entries, view View) *Table {
	index := t.index()
	table := &Table{self: index[self], nodes: t.Nodes, index: index, ways: make([]way, len(t.Nodes)), entries: entries}
	working := func(l Link) bool { return !view.Cut[l] }
	connected := t.treeOf(index, table.self, func(Link) bool { return true }, nil)
	choices := []tree{connected}
	if len(view.Cut)+len(view.Avoided) > 0 {
		choices = []tree{t.treeOf(index, table.self, working, view.Avoided), t.treeOf(index, table.self, working, nil)}
	}
	var lastResort members
	for i, n := range t.Nodes {
		w := &table.ways[i]
		if choice := slices.IndexFunc(choices, func(t tree) bool { return t.reaches(int32(i)) }); choice >= 0 {
			w.tree, w.asked, w.cost = choices[choice], !view.Avoided[n.Name], choices[choice][i].cost
		}
		if connected.reaches(int32(i)) && n.Capacity > 0 && !view.Gone[n.Name] {
			table.homes.add(i, n.Name, float64(n.Capacity))
		}
		if n.PoP && w.asked {
			table.pops.add(i, n.Name, 1)
		} else if n.PoP && w.tree != nil {
			lastResort.add(i, n.Name, 1)
		}
	}
	if len(table.pops.nodes) == 0 {
		table.pops = lastResort
	}
	return table
}

// Self returns the table's node.
func (t *Table) Self() Node { return t.nodes[t.self] }

// Reaches reports whether any way leads to a node.
func (t *Table) Reaches(node string) bool {
	i, known := t.index[node]
	return known && t.ways[i].tree != nil
}

// Avoids reports whether a node that can be reached is drained or stopping.
func (t *Table) Avoids(node string) bool { return t.Reaches(node) && !t.ways[t.index[node]].asked }

// ReachesPoP reports whether any PoP can be reached.
func (t *Table) ReachesPoP() bool { return len(t.pops.nodes) > 0 }

// None stands for no node, or no entry.
const None = -1

// A Target is the entry, the home and the PoP of a name, as indexes.
type Target struct{ Entry, Home, PoP int32 }

// Target looks a name up.
func (t *Table) Target(name ccn.Name) Target {
	return Target{t.entries.match(name), t.homes.pick(name), t.pops.pick(name)}
}

// Agrees reports whether two tables of one topology give every name the same Target.
func (t *Table) Agrees(other *Table) bool {
	return t.entries.sameNames(other.entries) && slices.Equal(t.homes.nodes, other.homes.nodes) && slices.Equal(t.pops.nodes, other.pops.nodes)
}

// Home returns the node that keeps the fleet's copy of an object, and the cost of
// the way there. Where the home cannot be asked, it is this node, at no cost.
func (t *Table) Home(target Target) (home string, cost float64) {
	if target.Home == None || !t.ways[target.Home].asked {
		return t.nodes[t.self].Name, 0
	}
	return t.nodes[target.Home].Name, t.ways[target.Home].cost
}

// Keeps reports whether an object is placed on this node.
func (t *Table) Keeps(target Target) bool {
	return target.Entry != None && slices.Contains(t.entries.list[target.Entry].Keepers, t.nodes[t.self].Name)
}

// A Route is one leg, from the node where it starts.
type Route struct {
	// Hops is empty when the leg is to a PoP and this node is that PoP.
	Hops []string
	Leg  ccn.Leg
	// Detour says that the leg leads off the way to the PoP.
	Detour bool
}

// Next returns the first leg after the given one that leads anywhere.
func (t *Table) Next(target Target, after ccn.Leg) (Route, bool) {
	if target.Entry == None || after >= ccn.LegPoP {
		return Route{}, false
	}
	if after < ccn.LegHolder {
		if holder := t.nearest(t.entries.list[target.Entry].Holders); holder != None && holder != t.self {
			return Route{Leg: ccn.LegHolder, Hops: t.hops(holder)}, true
		}
	}
	if home := target.Home; after < ccn.LegHome && home != None && home != t.self && t.ways[home].asked {
		return Route{Leg: ccn.LegHome, Hops: t.hops(home), Detour: target.PoP != None && !t.ways[target.PoP].tree.passes(target.PoP, home)}, true
	}
	if target.PoP == None {
		return Route{}, false
	}
	return Route{Leg: ccn.LegPoP, Hops: t.hops(target.PoP)}, true
}

func (t *Table) hops(to int32) []string {
	w := &t.ways[to]
	if hops := w.hops.Load(); hops != nil {
		return *hops
	}
	hops := w.tree.hops(t.nodes, to)
	w.hops.Store(&hops)
	return hops
}

func (t *Table) nearest(holders []string) (best int32) {
	best = None
	for _, name := range holders {
		if i, known := t.index[name]; known && t.ways[i].asked && (best == None || t.ways[i].cost < t.ways[best].cost) {
			best = i
		}
	}
	return best
}
