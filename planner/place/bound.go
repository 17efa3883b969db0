package place

import (
	"context"
	"math"
)

// raiseBound computes the Lagrangian bound at the given prices: what all titles
// cost when each pays for the storage and service it uses, less the price of all
// there is. Any prices that are not negative give a valid bound. start holds a
// guess of each title's sites.
func (s *search) raiseBound(ctx context.Context, start layout, storagePrice, servicePrice []float64) {
	l := newLocator(s.problem)
	var capacity float64
	for j, site := range s.Sites {
		capacity += storagePrice[j] * s.usableStorage(site)
		if servicePrice[j] > 0 {
			capacity += servicePrice[j] * s.service[j]
		}
	}
	tolerance := min(s.gap()/20, 1e-3) * s.bestCost / (s.bestCost + capacity)
	var sum float64
	var holders []int32
	for t := range s.titles {
		if t%64 == 0 && ctx.Err() != nil {
			return
		}
		holders = start.holders(t, holders)
		cost := l.locate(t, holders, storagePrice, servicePrice)
		sum += l.bound(cost, tolerance)
	}
	bound := sum - capacity - 1e-11*sum // Less what rounding may have added.
	if s.whole {
		bound = math.Ceil(bound)
	}
	if bound > s.bound {
		s.bound = bound
	}
}

// usableStorage leaves out a fraction of a title.
func (p *problem) usableStorage(site Site) float64 {
	if len(p.Sizes) == 0 {
		return math.Floor(site.Storage)
	}
	return site.Storage
}

// bound returns a cost below which the title just located cannot go.
//
// Each request makes an offer, at most the origin's cost. A site collects what the
// offers exceed its costs by. The sum of offers, less what any site collects beyond
// its opening cost, is a bound. The first offers share each open site's cost among
// its requests, which is often exact; subgradient steps improve them.
func (l *locator) bound(cost, tolerance float64) float64 {
	const steps, patience = 60, 4
	l.offer, l.direction = zeroed(l.offer, len(l.requests)), zeroed(l.direction, len(l.requests))
	for k, c := range l.choices {
		l.offer[k] = c.best
		if c.holder >= 0 && l.loss[c.holder] > 0 {
			l.offer[k] += (c.second - c.best) * min(1, l.opening[l.open[c.holder]]/l.loss[c.holder])
		}
	}
	best, length, failures := 0.0, 1.5, 0
	for range steps {
		value := l.collect()
		if value > best {
			best, failures = value, 0
		} else if failures++; failures == patience {
			length, failures = length/2, 0
		}
		if cost-best <= tolerance*cost || !l.adjustOffers(length*(cost-value)) {
			break
		}
	}
	return best
}

// collect sets each site's slack, and returns the bound that the offers give.
func (l *locator) collect() (value float64) {
	slack, price := l.slack, l.price
	copy(slack, l.opening)
	for k, r := range l.requests {
		offer := l.offer[k]
		value += r.count * offer
		for _, route := range l.routes[r.region] {
			if route.Cost >= offer {
				break
			}
			if above := offer - route.Cost - price[route.Sink]; above > 0 {
				slack[route.Sink] -= r.count * above
			}
		}
	}
	for _, s := range slack {
		value += min(0, s)
	}
	return value
}

// adjustOffers lowers the offers that pay several paid-up sites and raises those
// that pay none, by enough to gain rise if the bound were linear.
func (l *locator) adjustOffers(rise float64) bool {
	const momentum = 0.6
	for _, site := range l.open {
		l.slack[site] -= 1e-9 * l.opening[site] // Paid exactly counts as paid up.
	}
	for k := range l.direction {
		l.direction[k] = momentum*l.direction[k] + 1
	}
	for site, slack := range l.slack {
		if slack > 0 {
			continue
		}
		costs, price := l.cost[site], l.price[site]
		for k, r := range l.requests {
			if costs[r.region]+price <= l.offer[k] {
				l.direction[k]--
			}
		}
	}
	var norm float64
	for k, r := range l.requests {
		if l.direction[k] > 0 && l.offer[k] >= l.OriginCost[r.region] {
			l.direction[k] = 0
		}
		norm += r.count * l.direction[k] * l.direction[k]
	}
	if norm < 1e-300 {
		return false
	}
	for k, r := range l.requests {
		l.offer[k] = max(0, min(l.offer[k]+rise/norm*l.direction[k], l.OriginCost[r.region]))
	}
	return true
}
