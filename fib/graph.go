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
	index := t.index()
	tree, paths := t.treeOf(index, index[from], usable, nil), map[string]Path{}
	for i, n := range t.Nodes {
		if tree.reaches(int32(i)) {
			paths[n.Name] = Path{tree.hops(t.Nodes, int32(i)), tree[i].cost}
		}
	}
	return paths
}

func (t Topology) index() map[string]int32 {
	index := make(map[string]int32, len(t.Nodes))
	for i, n := range t.Nodes {
		index[n.Name] = int32(i)
	}
	return index
}

// A tree has the last step of the cheapest path from its root to each node.
type tree []step

type step struct {
	to, from int32 // At the root, they are the same.
	cost     float64
}

// treeOf returns paths that lead through no avoided node.
func (t Topology) treeOf(index map[string]int32, root int32, usable func(Link) bool, avoided map[string]bool) tree {
	next := make([][]step, len(t.Nodes))
	for _, l := range t.Links {
		if usable(l) {
			a, b := index[l.A], index[l.B]
			next[a], next[b] = append(next[a], step{b, a, l.Cost}), append(next[b], step{a, b, l.Cost})
		}
	}
	best := tree(slices.Repeat([]step{{cost: math.Inf(1)}}, len(t.Nodes)))
	best[root] = step{root, root, 0}
	for queue := (&steps{best[root]}); queue.Len() > 0; {
		s := heap.Pop(queue).(step)
		if node := t.Nodes[s.to]; s != best[s.to] || s.to != root && (node.Capacity == 0 || avoided[node.Name]) {
			continue
		}
		for _, n := range next[s.to] {
			if n.cost += s.cost; n.cost < best[n.to].cost {
				best[n.to] = n
				heap.Push(queue, n)
			}
		}
	}
	return best
}

func (t tree) reaches(node int32) bool { return !math.IsInf(t[node].cost, 1) }

func (t tree) hops(nodes []Node, to int32) (hops []string) {
	for ; t[to].from != to; to = t[to].from {
		hops = append(hops, nodes[to].Name)
	}
	slices.Reverse(hops)
	return slices.Clip(hops)
}

// passes reports whether the path to a node leads through another, or ends there.
func (t tree) passes(to, other int32) bool {
	for t[to].cost > t[other].cost {
		to = t[to].from
	}
	return to == other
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
