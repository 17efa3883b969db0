package flow

import (
	"context"
	"errors"
	"math"
)

// A Network is a directed graph with whole capacities and costs. The largest cost
// times the square of the number of nodes must be below 2^58.
type Network struct {
	out   [][]int32 // By node: its edges. The reverse of edge e is e^1.
	edges []edge
}

type edge struct {
	to         int32
	room, cost int64
}

// NewNetwork returns one with nodes numbered from 0, and no arcs.
func NewNetwork(nodes int) *Network { return &Network{out: make([][]int32, nodes)} }

// AddArc adds an arc between two different nodes.
func (g *Network) AddArc(from, to int, capacity, cost int64) {
	e := int32(len(g.edges))
	g.out[from], g.out[to] = append(g.out[from], e), append(g.out[to], e+1)
	g.edges = append(g.edges, edge{int32(to), capacity, cost}, edge{int32(from), 0, -cost})
}

// Flow is what the nth arc that was added carries.
func (g *Network) Flow(n int) int64 { return g.edges[2*n+1].room }

// MinCostMaxFlow sends as much as it can from source to sink, at the least cost.
// Call it once.
func (g *Network) MinCostMaxFlow(ctx context.Context, source, sink int) (amount, cost int64, err error) {
	var most, largest int64
	for _, e := range g.out[source] {
		most += g.edges[e].room
	}
	for _, e := range g.edges {
		largest = max(largest, e.cost)
	}
	if n := float64(len(g.out)); float64(largest)*n*n >= 1<<58 {
		return 0, 0, errors.New("the costs are too large for so many nodes; scale them down")
	}
	s := newScaler(g)
	if amount, err = s.maxFlow(ctx, source, sink, most); err == nil {
		err = s.minCost(ctx, largest)
	}
	for e := 0; e < len(g.edges); e += 2 {
		cost += g.Flow(e/2) * g.edges[e].cost
	}
	return amount, cost, err
}

// PushRelabel returns the least cost by way of a Network. Amounts and costs are
// rounded to about 2^-40 of their total and 2^-16 of their largest, or finer.
func (t *Transport) PushRelabel(ctx context.Context) (float64, error) {
	var total, largest float64
	for _, amount := range t.amount {
		total += amount
	}
	for _, a := range t.arcs {
		largest = max(largest, a.cost)
	}
	unit, step := math.Ldexp(1, math.Ilogb(max(total, 1e-99))-40), math.Ldexp(1, math.Ilogb(max(largest, 1e-99))-16)
	whole := func(amount float64) int64 { return int64(math.Round(min(amount, 2*total) / unit)) }
	firstSink := len(t.amount)
	start := firstSink + len(t.capacity) + 1
	g := NewNetwork(start + 2)
	for _, a := range t.arcs {
		g.AddArc(int(a.source), firstSink+int(a.sink), whole(t.amount[a.source]), int64(math.Round(a.cost/step)))
	}
	for source, amount := range t.amount {
		g.AddArc(start, source, whole(amount), 0)
	}
	for sink, capacity := range t.capacity {
		g.AddArc(firstSink+sink, start+1, whole(capacity), 0)
	}
	g.AddArc(start-1, start+1, whole(2*total), 0)
	_, _, err := g.MinCostMaxFlow(ctx, start, start+1)
	for i := range t.arcs {
		t.arcs[i].flow = float64(g.Flow(i)) * unit
	}
	return t.shipment().Cost, err
}
