package place

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

// A market finds the prices of storage and service. Titles choose their sites one
// after another, and each choice moves the prices at once, by how far a site is
// over or under its capacity (an augmented Lagrangian). So titles that tie spread
// over their options, where fixed prices would send them all the same way.
type market struct {
	*problem
	locator          *locator
	storage, service resource
	lots             []lot
}

// A lot is a title, or an equal share of one that is too large to move at once.
type lot struct {
	title int32
	share float64
	open  []int32
	load  []float64 // By open site.
}

// A resource is the storage or the service of every site.
type resource struct {
	capacity, used []float64
	base           []float64 // The price at which used equals capacity.
	slope          []float64 // What each unit beyond adds.
	price          []float64
	sum            []float64 // Of price, over the lots of a pass.
}

func newResource(capacity, base []float64) resource {
	n := len(capacity)
	return resource{capacity, make([]float64, n), slices.Clone(base), make([]float64, n), slices.Clone(base), make([]float64, n)}
}

func (r *resource) use(site int32, amount float64) {
	r.used[site] += amount
	if r.slope[site] > 0 {
		r.price[site] = max(0, r.base[site]+r.slope[site]*(r.used[site]-r.capacity[site]))
	}
}

// open starts a pass, in which a site at twice its capacity adds scale to its price.
func (r *resource) open(scale func(site int) float64) {
	clear(r.sum)
	for site, capacity := range r.capacity {
		if capacity > 0 {
			r.slope[site] = scale(site) / capacity
		}
		r.use(int32(site), 0)
	}
}

func (r *resource) tally(weight float64) {
	for site, price := range r.price {
		r.sum[site] += weight * price
	}
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func newMarket(p *problem, start layout, storagePrice, servicePrice []float64) *market {
	storage := make([]float64, len(p.Sites))
	for j, site := range p.Sites {
		storage[j] = p.usableStorage(site)
	}
	m := &market{problem: p, locator: newLocator(p), storage: newResource(storage, storagePrice), service: newResource(p.service, servicePrice)}
	var service, limited float64
	for _, capacity := range p.service {
		if !math.IsInf(capacity, 1) {
			service, limited = service+capacity, limited+1
		}
	}
	// A lot is a small part of a typical site, as far as a budget of extra lots allows.
	const grain = 40
	parts, total := make([]float64, len(p.titles)), 0.0
	for t := range parts {
		parts[t] = grain * min(1, p.size[t]/mean(storage))
		if p.limited {
			parts[t] = max(parts[t], grain*p.count[t]*limited/service)
		}
		parts[t] = min(parts[t], 1000)
		total += math.Floor(parts[t])
	}
	scale := min(1, (2000+2*grain*float64(min(len(p.Sites), 50)))/(total+1))
	l := m.locator
	for t := range p.titles {
		l.open, l.requests = start.holders(t, l.open), p.requestsOf(t)
		l.choices = zeroed(l.choices, len(l.requests))
		p.choose(l.choices, l.requests, l.open, servicePrice)
		n := 1 + int(parts[t]*scale)
		for range n {
			m.lots = append(m.lots, lot{title: int32(t), share: 1 / float64(n)})
			m.settle(&m.lots[len(m.lots)-1])
		}
	}
	return m
}

// settle moves a lot to the sites that the locator has found.
func (m *market) settle(lot *lot) {
	l := m.locator
	m.book(lot, -lot.share)
	lot.open, lot.load = append(lot.open[:0], l.open...), zeroed(lot.load, len(l.open))
	for k, c := range l.choices {
		if c.holder >= 0 {
			lot.load[c.holder] += l.requests[k].count
		}
	}
	m.book(lot, lot.share)
}

func (m *market) book(lot *lot, share float64) {
	for h, site := range lot.open {
		m.storage.use(site, share*m.size[lot.title])
		m.service.use(site, share*lot.load[h])
	}
}

// pass lets every lot choose once, and takes the mean prices as the next base. The
// greater the force, the more prices answer to use. unit is the scale of a
// request's cost.
func (m *market) pass(ctx context.Context, random *rand.Rand, force, unit float64) error {
	var requests, storage float64
	for t, count := range m.count {
		requests, storage = requests+count, storage+m.size[t]
	}
	floor := 0.2*mean(m.storage.base) + 1e-4*unit*requests/storage/float64(len(m.Sites))
	m.storage.open(func(site int) float64 { return 2 * force * (m.storage.base[site] + floor) })
	m.service.open(func(int) float64 { return 0.6 * force * unit })
	weight := 1 / float64(len(m.lots))
	for n, i := range random.Perm(len(m.lots)) {
		if n%64 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		lot := &m.lots[i]
		m.locator.locate(int(lot.title), lot.open, m.storage.price, m.service.price)
		m.settle(lot)
		m.storage.tally(weight)
		m.service.tally(weight)
	}
	copy(m.storage.base, m.storage.sum)
	copy(m.service.base, m.service.sum)
	return nil
}

// layout gives each title the sites of one of its lots. It may not quite fit.
func (m *market) layout(random *rand.Rand) layout {
	l := m.emptyLayout()
	for i := 0; i < len(m.lots); {
		n := int(math.Round(1 / m.lots[i].share))
		lot := m.lots[i+random.IntN(n)]
		for _, site := range lot.open {
			l.add(int(lot.title), int(site))
		}
		i += n
	}
	return l
}
