package fib

import (
	"container/heap"
	"math"
	"slices"
)

// A Topology is the nodes of a fleet and the links between them.
type Topology struct {
	Nodes []Node
	Links []Link
}

// A Node is what routing needs to know of one.
type Node struct {
	Name string
	// Capacity weighs its share of the homes. A node that has none is nobody's
	// home and forwards nothing for others.
	Capacity int64
	PoP      bool
}

// A Link joins two nodes, both ways, at a cost above zero.
type Link struct {
	A, B string
	Cost float64
}

// A Path is the cheapest way to a node.
type Path struct {
	Hops []string // Every node after the start, the target last. Shared: never change it.
	Cost float64
}

// MeanCost returns the cost of an average link, which is 1 where there are none.
func (t Topology) MeanCost() float64 {
	if len(t.Links) == 0 {
		return 1
	}
	var sum float64
	for _, l := range t.Links {
		sum += l.Cost
	}
	return sum / float64(len(t.Links))
}

// Paths returns the cheapest path from a node to each that it can reach over the
// links that are usable. Ties go to the earlier node of the topology.
func (t Topology) Paths(from string, usable func(Link) bool) map[string]Path {
	index := make(map[string]int, len(t.Nodes))
	for i, n := range t.Nodes {
		index[n.Name] = i
	}
	next := make([][]step, len(t.Nodes))
	for _, l := range t.Links {
		if usable(l) {
			a, b := index[l.A], index[l.B]
			next[a], next[b] = append(next[a], step{b, a, l.Cost}), append(next[b], step{a, b, l.Cost})
		}
	}

	paths := map[string]Path{}
	best := slices.Repeat([]float64{math.Inf(1)}, len(t.Nodes))
	start := index[from]
	for queue := (&steps{{to: start}}); queue.Len() > 0; {
		s := heap.Pop(queue).(step)
		node := t.Nodes[s.to]
		if _, settled := paths[node.Name]; settled {
			continue
		}
		path := Path{Cost: s.cost}
		if s.to != start {
			path.Hops = slices.Clip(slices.Concat(paths[t.Nodes[s.from].Name].Hops, []string{node.Name}))
		}
		paths[node.Name] = path
		if s.to != start && node.Capacity == 0 {
			continue
		}
		for _, n := range next[s.to] {
			if n.cost += s.cost; n.cost < best[n.to] {
				best[n.to] = n.cost
				heap.Push(queue, n)
			}
		}
	}
	return paths
}

type step struct {
	to, from int
	cost     float64
}

type steps []step

func (s steps) Len() int      { return len(s) }
func (s steps) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s *steps) Push(x any)   { *s = append(*s, x.(step)) }

func (s steps) Less(i, j int) bool {
	return s[i].cost < s[j].cost || s[i].cost == s[j].cost && s[i].to < s[j].to
}

func (s *steps) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}
