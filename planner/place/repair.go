package place

import (
	"context"
	"math"
)

// A choice is the two cheapest ways to serve a request, service prices included.
type choice struct {
	best, second float64
	holder       int32 // The best one's position among the holders; -1 for the origin.
}

// choose fills in the choice of each request among holders.
func (p *problem) choose(choices []choice, requests []request, holders []int32, price []float64) {
	for k, r := range requests {
		origin := p.OriginCost[r.region]
		choices[k] = choice{origin, origin, -1}
	}
	for h, site := range holders {
		costs, extra := p.cost[site], price[site]
		for k, r := range requests {
			if c, cost := &choices[k], costs[r.region]+extra; cost < c.best {
				*c = choice{cost, c.best, int32(h)}
			} else if cost < c.second {
				c.second = cost
			}
		}
	}
}

// A repairer changes a layout one site at a time. Each site takes the titles that
// save most, given what the others hold and the prices of service.
type repairer struct {
	*problem
	layout  layout
	price   []float64
	blur    float64
	choices []choice // By request. Here holder is the site itself.
	holders []int32
	items   []item
	chosen  []bool
}

func newRepairer(p *problem) *repairer {
	return &repairer{problem: p, choices: make([]choice, len(p.requests)), chosen: make([]bool, len(p.titles))}
}

// load starts work on l, in place.
//
// Where service runs out, its price makes the last requests that a site serves
// worth nothing, though the site needs their titles. So savings are averaged over
// prices that are off by up to blur.
func (r *repairer) load(l layout, price []float64, blur float64) {
	r.layout, r.price, r.blur = l, price, blur
	for t := range r.titles {
		r.update(t)
	}
}

func (r *repairer) update(t int) {
	r.holders = r.layout.holders(t, r.holders)
	choices := r.choices[r.first[t]:r.first[t+1]]
	r.choose(choices, r.requestsOf(t), r.holders, r.price)
	for k, c := range choices {
		if c.holder >= 0 {
			choices[k].holder = r.holders[c.holder]
		}
	}
}

// saving is what a copy at a site saves, less its fill.
func (r *repairer) saving(t, site int) float64 {
	costs, price, blur := r.cost[site], r.price[site], r.blur
	choices := r.choices[r.first[t]:r.first[t+1]]
	var sum float64
	for k, q := range r.requestsOf(t) {
		other := choices[k].best
		if choices[k].holder == int32(site) {
			other = choices[k].second
		}
		if x := other - costs[q.region] - price; x >= blur {
			sum += q.count * x
		} else if x > -blur {
			sum += q.count * (x + blur) * (x + blur) / (4 * blur)
		}
	}
	return sum - r.copyCost(t, site)
}

// sweep refills the sites in turn, after which the layout fits. It returns
// what one more unit of storage would save at each site.
func (r *repairer) sweep(ctx context.Context, sites []int) (margins []float64, err error) {
	margins = make([]float64, len(r.Sites))
	for _, site := range sites {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		margins[site] = r.refill(site)
		for t, chosen := range r.chosen {
			if chosen != r.layout.has(t, site) {
				r.layout.flip(t, site)
				r.update(t)
			}
		}
	}
	return margins, nil
}

// refill sets chosen to the titles that a site should have.
func (r *repairer) refill(site int) float64 {
	const stay = 1 + 1e-9 // Ties go to the title that is there.
	var used, worth float64
	r.items = r.items[:0]
	for t := range r.titles {
		saving := r.saving(t, site)
		r.chosen[t] = saving > 0 && r.layout.has(t, site)
		if r.chosen[t] {
			saving *= stay
			used, worth = used+r.size[t], worth+saving
		}
		if saving > 0 {
			r.items = append(r.items, item{title: int32(t), density: saving / r.size[t]})
		}
	}
	storage := r.Sites[site].Storage
	packed, margin := r.pack(r.items, storage)
	if used > storage {
		worth = math.Inf(-1)
	}
	for _, it := range packed {
		worth -= it.density * r.size[it.title]
	}
	if worth < 0 {
		clear(r.chosen)
		for _, it := range packed {
			r.chosen[it.title] = true
		}
	}
	return margin
}
