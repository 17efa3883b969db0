package flow

import (
	"context"
	"math"
	"slices"
)

// A sinkGraph solves a Transport by successive shortest paths among the sinks
// alone. Each source starts at its cheapest sink, prices included. The edge from
// one sink to another is the cheapest move of some source's flow between them.
//
// A sink passes what it accepts, up to its capacity, to the overflow's node at no
// cost. Whatever else it gets is its excess. No edge ever has a negative cost
// after prices, so the flow is optimal once no node has an excess.
type sinkGraph struct {
	*Transport
	overflow int
	price    []float64
	excess   []float64
	accepted []float64

	used   [][]int32 // By node: the arcs with flow, until its moves are listed.
	listed []bool
	moves  []moveHeap // By pair of nodes.
	least  []float64  // By pair of nodes: no move between them costs less.

	distance []float64
	settled  []bool
	via      []hop
}

// A hop is the last edge of the shortest path to a node.
type hop struct {
	from   int
	cost   float64
	accept bool // It changes what a sink accepts, and moves no source.
}

func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

func (g *sinkGraph) start(t *Transport, guess []float64) {
	n := len(t.capacity) + 1
	g.Transport, g.overflow = t, n-1
	g.price, g.excess, g.accepted = zeroed(g.price, n), zeroed(g.excess, n), zeroed(g.accepted, n)
	g.listed, g.settled, g.distance = zeroed(g.listed, n), zeroed(g.settled, n), zeroed(g.distance, n)
	if len(g.used) != n {
		g.used, g.via, g.moves, g.least = make([][]int32, n), make([]hop, n), make([]moveHeap, n*n), make([]float64, n*n)
	}
	for v := range g.used {
		g.used[v] = g.used[v][:0]
	}
	var total float64
	for _, amount := range t.amount {
		total += amount
	}
	for sink, price := range guess {
		if t.capacity[sink] < total {
			g.price[sink] = max(0, price)
		}
	}
	for source, amount := range t.amount {
		best, least := int32(0), math.Inf(1)
		for a := t.first[source]; a < t.first[source+1]; a++ {
			t.arcs[a].flow = 0
			if cost := t.arcs[a].cost + g.price[t.arcs[a].sink]; cost < least {
				best, least = a, cost
			}
		}
		sink := t.arcs[best].sink
		t.arcs[best].flow = amount
		g.excess[sink] += amount
		g.used[sink] = append(g.used[sink], best)
	}
	g.excess[g.overflow] = 0
	for sink, capacity := range t.capacity {
		g.accepted[sink] = capacity
		if g.price[sink] == 0 {
			g.accepted[sink] = min(capacity, g.excess[sink])
		}
		g.excess[sink] -= g.accepted[sink]
		g.excess[g.overflow] -= g.excess[sink]
	}
}

func (g *sinkGraph) balance(ctx context.Context) error {
	var noise float64 // What rounding may leave over.
	for _, excess := range g.excess {
		noise += math.Abs(excess) * 1e-14
	}
	for from := range g.excess {
		for g.excess[from] > noise {
			if err := ctx.Err(); err != nil {
				return err
			}
			to := g.nearestDeficit(from)
			if to < 0 {
				break
			}
			for g.augment(from, to) {
			}
		}
	}
	return nil
}

// nearestDeficit is Dijkstra's search. It raises prices so that the path is free.
func (g *sinkGraph) nearestDeficit(from int) int {
	for v := range g.distance {
		g.distance[v], g.settled[v] = math.Inf(1), false
	}
	g.distance[from] = 0
	v := from
	for v >= 0 && g.excess[v] >= 0 {
		v = g.settle(v)
	}
	if v >= 0 {
		for u, d := range g.distance {
			g.price[u] += max(0, g.distance[v]-d)
		}
	}
	return v
}

// settle follows the edges from v, and returns the nearest node that is left.
func (g *sinkGraph) settle(v int) int {
	g.settled[v] = true
	g.list(v)
	n, base := len(g.price), g.distance[v]-g.price[v]
	next, nearest := -1, math.Inf(1)
	for w, least := range g.least[v*n : (v+1)*n] {
		if g.settled[w] {
			continue
		}
		d := base + g.price[w]
		if (v == g.overflow || w == g.overflow) && d < g.distance[w] && g.acceptRoom(v, w) > 0 {
			g.distance[w], g.via[w] = d, hop{from: v, accept: true}
		}
		if d+least < g.distance[w] {
			if cost := g.cheapest(v, w); d+cost < g.distance[w] {
				g.distance[w], g.via[w] = d+cost, hop{from: v, cost: cost}
			}
		}
		if g.distance[w] < nearest || g.distance[w] == nearest && next >= 0 && g.excess[w] < 0 { // A deficit ends the search.
			next, nearest = w, g.distance[w]
		}
	}
	return next
}

func (g *sinkGraph) acceptRoom(v, w int) float64 {
	if w == g.overflow {
		return g.capacity[v] - g.accepted[v]
	}
	return g.accepted[w]
}

// augment sends what it can along the last path, and reports whether that was
// anything. Many sources share a cost, so a path usually serves many times.
func (g *sinkGraph) augment(from, to int) bool {
	n, amount := len(g.price), min(g.excess[from], -g.excess[to])
	for w := to; w != from && amount > 0; w = g.via[w].from {
		switch h := g.via[w]; {
		case h.accept:
			amount = min(amount, g.acceptRoom(h.from, w))
		case g.cheapest(h.from, w) > h.cost:
			return false
		case !g.passesThrough(from, h.from, g.moves[h.from*n+w][0].from):
			amount = min(amount, g.arcs[g.moves[h.from*n+w][0].from].flow)
		}
	}
	if amount <= 0 {
		return false
	}
	// From the end backwards, so that a new move never hides one that was measured.
	for w := to; w != from; w = g.via[w].from {
		switch h := g.via[w]; {
		case !h.accept:
			g.shift(g.moves[h.from*n+w][0], amount)
		case w != g.overflow:
			g.accepted[w] -= amount
		case amount == g.acceptRoom(h.from, w):
			g.accepted[h.from] = g.capacity[h.from]
		default:
			g.accepted[h.from] += amount
		}
	}
	g.excess[from] -= amount
	g.excess[to] += amount
	return true
}

// passesThrough reports whether the path enters v by the arc by which it leaves.
// That arc's flow is then no limit; as one, a speck of it would go round for ever.
func (g *sinkGraph) passesThrough(start, v int, leaving int32) bool {
	h := g.via[v]
	return v != start && !h.accept && g.cheapest(h.from, v) <= h.cost && g.moves[h.from*len(g.price)+v][0].to == leaving
}

func (g *sinkGraph) shift(m move, amount float64) {
	to := &g.arcs[m.to]
	if to.flow == 0 {
		if g.listed[to.sink] {
			g.offer(m.to)
		} else {
			g.used[to.sink] = append(g.used[to.sink], m.to)
		}
	}
	g.arcs[m.from].flow -= amount
	to.flow += amount
}

// list fills the heaps of a node when a search first reaches it.
func (g *sinkGraph) list(v int) {
	if g.listed[v] {
		return
	}
	g.listed[v] = true
	for pair, n := v*len(g.price), len(g.price); pair < (v+1)*n; pair++ {
		g.moves[pair], g.least[pair] = g.moves[pair][:0], math.Inf(1)
	}
	for _, a := range g.used[v] {
		g.offer(a)
	}
}

// offer lists the moves away from an arc that now has flow.
func (g *sinkGraph) offer(from int32) {
	a := g.arcs[from]
	for to := g.first[a.source]; to < g.first[a.source+1]; to++ {
		if b := g.arcs[to]; b.sink != a.sink {
			pair := int(a.sink)*len(g.price) + int(b.sink)
			g.moves[pair].push(move{b.cost - a.cost, from, to})
			g.least[pair] = min(g.least[pair], b.cost-a.cost)
		}
	}
}

// cheapest drops the spent moves from v to w, and returns the cost of the first left.
func (g *sinkGraph) cheapest(v, w int) float64 {
	pair := v*len(g.price) + w
	h := &g.moves[pair]
	for len(*h) > 0 && g.arcs[(*h)[0].from].flow == 0 {
		h.pop()
	}
	g.least[pair] = math.Inf(1)
	if len(*h) > 0 {
		g.least[pair] = (*h)[0].cost
	}
	return g.least[pair]
}
