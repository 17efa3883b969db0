// Package flow solves minimum-cost flow problems.
//
// Network is the general solver: cost-scaling push-relabel on whole numbers.
// Transport is for many sources and few sinks, which is the shape of requests and
// sites. It takes fractions, and is much faster on that shape.
package flow

import (
	"context"
	"math"
)

// A Route is a sink that a source may use, with the cost of each unit.
type Route struct {
	Sink int32
	Cost float64
}

// A Transport sends the amount of each source to sinks of limited capacity, or to
// an overflow without limit, at the least cost. It reuses its memory after Reset.
type Transport struct {
	capacity []float64 // By sink. The overflow is the sink after the last.
	amount   []float64 // By source.
	first    []int32   // By source, and one more: where its arcs start.
	arcs     []arc
	paths    sinkGraph
}

type arc struct {
	source, sink int32
	cost, flow   float64
}

// Reset removes all sources and sets the sinks' capacities, which may be +Inf.
func (t *Transport) Reset(capacity []float64) {
	t.capacity, t.amount, t.first, t.arcs = capacity, t.amount[:0], append(t.first[:0], 0), t.arcs[:0]
}

// AddSource adds a source with nothing to send yet, and returns its number.
func (t *Transport) AddSource(routes []Route, overflowCost float64) int32 {
	source := int32(len(t.amount))
	for _, r := range routes {
		t.arcs = append(t.arcs, arc{source: source, sink: r.Sink, cost: r.Cost})
	}
	t.arcs = append(t.arcs, arc{source: source, sink: int32(len(t.capacity)), cost: overflowCost})
	t.amount, t.first = append(t.amount, 0), append(t.first, int32(len(t.arcs)))
	return source
}

// Supply adds to what a source must send.
func (t *Transport) Supply(source int32, amount float64) { t.amount[source] += amount }

// A Shipment describes an optimal flow.
type Shipment struct {
	Cost  float64
	Load  []float64 // By sink.
	Price []float64 // By sink: what one more unit of its capacity would save.
}

// Solve finds the cheapest flow. A guess of the prices, if not nil, only changes
// how long that takes. It fails only if ctx ends.
func (t *Transport) Solve(ctx context.Context, guess []float64) (Shipment, error) {
	g := &t.paths
	g.start(t, guess)
	if err := g.balance(ctx); err != nil {
		return Shipment{}, err
	}
	s := t.shipment()
	for sink := range s.Price {
		if !math.IsInf(t.capacity[sink], 1) {
			s.Price[sink] = max(0, g.price[sink]-g.price[g.overflow])
		}
	}
	return s, nil
}

func (t *Transport) shipment() Shipment {
	n := len(t.capacity)
	s := Shipment{Load: make([]float64, n+1), Price: make([]float64, n)}
	for _, a := range t.arcs {
		s.Cost += a.flow * a.cost
		s.Load[a.sink] += a.flow
	}
	s.Load = s.Load[:n]
	return s
}
