package place

import (
	"context"
	"math"
	"slices"
)

// lagrangian prices storage and service in a market. Each round, it repairs the
// market's layout into one that fits; now and then, the prices give a bound.
func (s *search) lagrangian(ctx context.Context) {
	r := newRepairer(s.problem)
	l, free := s.emptyLayout(), make([]float64, len(s.Sites))
	r.load(l, free, 0)
	margins, err := r.sweep(ctx, s.random.Perm(len(s.Sites)))
	if err != nil {
		return
	}
	shipment, err := s.try(ctx, l, nil)
	if err != nil || s.optimal() {
		return
	}
	var requests float64
	for _, count := range s.count {
		requests += count
	}
	unit := (s.costWith(s.OriginCost) - s.plainBound()) / requests
	m := newMarket(s.problem, l, margins, shipment.Price)
	storage, service := slices.Clone(margins), slices.Clone(shipment.Price)
	nextBound, lastGain, lastGap := 2, 0, 1.0
	for round := 1; !s.optimal() && round < 2*lastGain+60; round++ {
		if m.pass(ctx, s.random, 1/(1+float64(round)/30), unit) != nil {
			return
		}
		weight := min(1, 6/float64(round+2))
		for j := range storage {
			storage[j] += weight * (m.storage.base[j] - storage[j])
			service[j] += weight * (m.service.base[j] - service[j])
		}
		l = m.layout(s.random)
		r.load(l, service, mean(service)*0.1*math.Pow(0.01, s.random.Float64()))
		for range 2 {
			if _, err := r.sweep(ctx, s.random.Perm(len(s.Sites))); err != nil {
				return
			}
		}
		if _, err := s.try(ctx, l, service); err != nil {
			return
		}
		if round == nextBound {
			s.raiseBound(ctx, l, storage, service)
			nextBound += max(min(round, 4), round/4)
		}
		if s.gap() < 0.9*lastGap && lastGap > 1e-3 {
			lastGain, lastGap = round, s.gap()
		}
		s.endRound()
	}
}
