package place

import "slices"

// A locator solves the problem of one title once storage and service have prices:
// which sites to open, with no limit on any (uncapacitated facility location).
// It is for one goroutine.
type locator struct {
	*problem
	price    []float64 // By site: of serving one request.
	opening  []float64 // By site: of having the title.
	requests []request
	open     []int32
	choices  []choice

	gain   []float64 // By site: what opening it saves, before its own cost.
	loss   []float64 // By holder: what closing it adds, before its own cost.
	rescue []float64 // By holder, then site: how much of that loss the site would spare.

	offer, direction, slack []float64 // For bound.
}

func newLocator(p *problem) *locator {
	n := len(p.Sites)
	return &locator{problem: p, opening: make([]float64, n), gain: make([]float64, n), slack: make([]float64, n)}
}

func zeroed[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }

// locate improves the open sites of a title by opening, closing or swapping one at
// a time, and returns their cost. It leaves the result in open and choices.
func (l *locator) locate(t int, open []int32, storagePrice, servicePrice []float64) float64 {
	l.requests, l.price, l.open = l.requestsOf(t), servicePrice, append(l.open[:0], open...)
	l.choices = zeroed(l.choices, len(l.requests))
	for site, price := range storagePrice {
		l.opening[site] = price*l.size[t] + l.copyCost(t, site)
	}
	// A step costs requests times sites. A title that is costly gets few at a time.
	for steps := max(3, 500_000/(len(l.requests)*len(l.Sites))); ; steps-- {
		cost := l.survey()
		if steps == 0 || !l.step(cost*1e-12) {
			return cost
		}
	}
}

// survey returns the cost of the open sites, and measures every step from them.
func (l *locator) survey() (cost float64) {
	n := len(l.Sites)
	l.choose(l.choices, l.requests, l.open, l.price)
	clear(l.gain)
	l.loss, l.rescue = zeroed(l.loss, len(l.open)), zeroed(l.rescue, (len(l.open)+1)*n)
	gain, price := l.gain, l.price
	for k, r := range l.requests {
		c := l.choices[k]
		cost += r.count * c.best
		if c.holder >= 0 {
			l.loss[c.holder] += r.count * (c.second - c.best)
		}
		rescue := l.rescue[int(c.holder+1)*n:][:n] // The first row is the origin's.
		for _, route := range l.routes[r.region] {
			if route.Cost >= c.second {
				break
			}
			if priced := route.Cost + price[route.Sink]; priced < c.best {
				gain[route.Sink] += r.count * (c.best - priced)
				rescue[route.Sink] += r.count * (c.second - c.best)
			} else if priced < c.second {
				rescue[route.Sink] += r.count * (c.second - priced)
			}
		}
	}
	for _, site := range l.open {
		cost += l.opening[site]
	}
	return cost
}

// step takes the step that saves most, if that is more than least.
func (l *locator) step(least float64) bool {
	n, in, out := len(l.Sites), -1, -1
	least = max(least, 1e-300)
	for site := range l.gain {
		l.gain[site] -= l.opening[site]
		if l.gain[site] > least {
			least, in = l.gain[site], site
		}
	}
	for h, holder := range l.open {
		closing := l.opening[holder] - l.loss[h]
		if closing > least {
			least, in, out = closing, -1, h
		}
		for site, rescue := range l.rescue[(h+1)*n:][:n] {
			// The margin covers rounding in the difference of loss and rescue.
			if saving := closing + rescue*(1-1e-12) + l.gain[site]; saving > least && site != int(holder) {
				least, in, out = saving, site, h
			}
		}
	}
	if out >= 0 {
		l.open = slices.Delete(l.open, out, out+1)
	}
	if in >= 0 {
		l.open = append(l.open, int32(in))
	}
	return in >= 0 || out >= 0
}
