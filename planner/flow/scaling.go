package flow

import (
	"context"
	"math"
	"slices"
)

// A scaler is push-relabel, first for the maximum flow and then, by cost scaling,
// for the least cost (Goldberg and Tarjan). It has the heuristics of global
// relabelling and price updates, price refinement and arc fixing.
type scaler struct {
	*Network
	open    [][]int32 // By node: the edges that are not fixed.
	price   []int64
	excess  []int64
	current []int
	scale   int64 // Of costs. At 0 they do not count, and prices are distance labels.
	epsilon int64 // No edge with room has a reduced cost below -epsilon.
	active  []int32
}

func newScaler(g *Network) *scaler {
	n := len(g.out)
	s := &scaler{Network: g, price: make([]int64, n), excess: make([]int64, n), current: make([]int, n), epsilon: 1}
	for _, edges := range g.out {
		s.open = append(s.open, slices.Clone(edges))
	}
	return s
}

func (s *scaler) reduced(v, e int32) int64 {
	return s.edges[e].cost*s.scale + s.price[v] - s.price[s.edges[e].to]
}

func (s *scaler) push(v, e int32, amount int64) {
	w := s.edges[e].to
	if s.excess[w] <= 0 && s.excess[w]+amount > 0 {
		s.active = append(s.active, w)
	}
	s.edges[e].room -= amount
	s.edges[e^1].room += amount
	s.excess[v] -= amount
	s.excess[w] += amount
}

// maxFlow pushes up to most towards the sink, then returns to the source what
// cannot get there.
func (s *scaler) maxFlow(ctx context.Context, source, sink int, most int64) (int64, error) {
	s.excess[source], s.excess[sink] = most, -most-1
	if err := s.discharge(ctx); err != nil {
		return 0, err
	}
	amount := s.excess[sink] + most + 1
	s.excess[source], s.excess[sink] = s.excess[source]-most+amount, 0
	clear(s.price)
	return amount, s.discharge(ctx)
}

func (s *scaler) minCost(ctx context.Context, largest int64) error {
	const alpha = 16
	n := int64(len(s.out))
	clear(s.price)
	s.scale = n + 1
	for s.epsilon = largest * s.scale; s.epsilon > 1; {
		before := s.epsilon
		for v := range s.open { // The flow on such an edge is final.
			s.open[v] = slices.DeleteFunc(s.open[v], func(e int32) bool {
				r := s.reduced(int32(v), e)
				return max(r, -r)/(2*n) > before
			})
		}
		if s.epsilon = max(1, before/alpha); s.refinePrices() {
			continue
		}
		for v, edges := range s.open {
			for _, e := range edges {
				if s.edges[e].room > 0 && s.reduced(int32(v), e) < 0 {
					s.push(int32(v), e, s.edges[e].room)
				}
			}
		}
		if err := s.discharge(ctx); err != nil {
			return err
		}
	}
	return nil
}

// refinePrices tries, in a few passes, to reach epsilon by changing prices alone.
func (s *scaler) refinePrices() bool {
	before := slices.Clone(s.price)
	for range 8 {
		changed := false
		for v, edges := range s.open {
			for _, e := range edges {
				if short := s.reduced(int32(v), e) + s.epsilon; short < 0 && s.edges[e].room > 0 {
					s.price[s.edges[e].to] += short
					changed = true
				}
			}
		}
		if !changed {
			return true
		}
	}
	s.price = before
	return false
}

// discharge pushes and relabels until no excess can reach a deficit.
func (s *scaler) discharge(ctx context.Context) error {
	for s.updatePrices(); len(s.active) > 0; s.updatePrices() {
		if err := ctx.Err(); err != nil {
			return err
		}
		for relabels := 0; len(s.active) > 0 && relabels < len(s.out); {
			v := s.active[0]
			for s.active = s.active[1:]; s.excess[v] > 0 && relabels < len(s.out); {
				if s.current[v] == len(s.open[v]) {
					s.relabel(v)
					relabels++
				} else if e := s.open[v][s.current[v]]; s.edges[e].room > 0 && s.reduced(v, e) < 0 {
					s.push(v, e, min(s.excess[v], s.edges[e].room))
				} else {
					s.current[v]++
				}
			}
		}
	}
	return nil
}

func (s *scaler) relabel(v int32) {
	least := int64(math.MaxInt64)
	for _, e := range s.open[v] {
		if s.edges[e].room > 0 {
			least = min(least, s.reduced(v, e))
		}
	}
	if s.current[v] = 0; least < math.MaxInt64 {
		s.price[v] -= least + s.epsilon
	}
}

// updatePrices lowers each price by the node's distance to a deficit, in steps of
// epsilon, and makes active the nodes with an excess that can reach one.
func (s *scaler) updatePrices() {
	distance := slices.Repeat([]int64{math.MaxInt64}, len(s.out))
	var queue moveHeap // Here a move is a node, to, at a distance, cost.
	waiting, last := 0, int64(0)
	for v, excess := range s.excess {
		if excess < 0 {
			distance[v] = 0
			queue.push(move{to: int32(v)})
		} else if excess > 0 {
			waiting++
		}
	}
	for s.active = nil; len(queue) > 0 && len(s.active) < waiting; {
		m := queue[0]
		if queue.pop(); m.cost > float64(distance[m.to]) {
			continue
		}
		if last = distance[m.to]; s.excess[m.to] > 0 {
			s.active = append(s.active, m.to)
		}
		for _, e := range s.open[m.to] {
			if v := s.edges[e].to; s.edges[e^1].room > 0 {
				if d := last + (s.reduced(v, e^1)+s.epsilon)/s.epsilon; d < distance[v] {
					distance[v] = d
					queue.push(move{cost: float64(d), to: v})
				}
			}
		}
	}
	for v, d := range distance {
		s.price[v] -= min(d, last) * s.epsilon
	}
	clear(s.current)
}
