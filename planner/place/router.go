package place

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/vipeer-cdn/vipeer/planner/flow"
)

// A router finds what the requests cost under a layout. It is for one goroutine.
type router struct {
	*problem
	usable    layout // By region.
	transport flow.Transport
	sources   map[string]int32
	key       []byte
	scratch   []flow.Route
}

func newRouter(p *problem) *router {
	r := &router{problem: p, usable: newLayout(len(p.Sites), len(p.Sites)), sources: map[string]int32{}}
	for region, routes := range p.routes {
		for _, route := range routes {
			r.usable.add(region, int(route.Sink))
		}
	}
	return r
}

// route leaves out the cost of fills. guess is as for flow.Transport.
func (r *router) route(ctx context.Context, l layout, guess []float64) (flow.Shipment, error) {
	if err := r.merge(ctx, l); err != nil {
		return flow.Shipment{}, err
	}
	return r.transport.Solve(ctx, guess)
}

// merge makes one source of the requests of a region that have the same usable holders.
func (r *router) merge(ctx context.Context, l layout) error {
	r.transport.Reset(r.service)
	clear(r.sources)
	for t := range r.titles {
		if t%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		holders := l.row(t)
		for _, q := range r.requestsOf(t) {
			r.key = binary.LittleEndian.AppendUint16(r.key[:0], uint16(q.region))
			if r.limited {
				for w, usable := range r.usable.row(int(q.region)) {
					r.key = binary.LittleEndian.AppendUint64(r.key, usable&holders[w])
				}
			} else if routes := r.routesTo(l, t, q.region); len(routes) > 0 {
				r.key = binary.LittleEndian.AppendUint16(r.key, uint16(routes[0].Sink))
			}
			source, ok := r.sources[string(r.key)]
			if !ok {
				source = r.transport.AddSource(r.routesTo(l, t, q.region), r.OriginCost[q.region])
				r.sources[string(r.key)] = source
			}
			r.transport.Supply(source, q.count)
		}
	}
	return nil
}

// routesTo lists a region's routes to a title, up to the first that cannot run out.
func (r *router) routesTo(l layout, t int, region int32) []flow.Route {
	r.scratch = r.scratch[:0]
	for _, route := range r.routes[region] {
		if l.has(t, int(route.Sink)) {
			r.scratch = append(r.scratch, route)
			if math.IsInf(r.service[route.Sink], 1) {
				break
			}
		}
	}
	return r.scratch
}
