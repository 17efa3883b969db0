// Package place decides which titles each site stores, so that the expected
// requests cost as little as possible.
//
// Every site has a region of viewers, with the same number. A request is served by
// a site that stores its title and has service left, or else by the origin, which
// has no limit. The solvers do no I/O, and give the same result for the same seed
// unless they run out of time.
package place

import (
	"context"
	"math"
)

// A Site stores titles and serves requests.
type Site struct {
	Name    string
	Storage float64 // In titles, or in the unit of Sizes.
	Service float64 // In requests, local ones included. +Inf is no limit; 0 serves none.
}

// Demand is how often a region is expected to ask for a title. Entries for the
// same region and title add up.
type Demand struct {
	Region, Title int32
	Count         float64
}

// An Instance is a placement problem.
type Instance struct {
	Sites      []Site
	OriginCost []float64   // By region: one request served by the origin.
	PeerCost   [][]float64 // By region, then site: one request. +Inf is not allowed.
	Demand     []Demand

	// The rest is optional.
	Sizes    []float64 // By title. Without them every title has size 1.
	Held     Placement // What each site has now.
	FillCost []float64 // By site: each unit of size placed there that is not Held.
}

// A Placement lists the titles of each site.
type Placement [][]int32

// A Score says how a placement serves an instance's demand.
type Score struct {
	Cost     float64   // Of requests and fills.
	FillCost float64   // The part of Cost that is for fills.
	Served   []float64 // By site: the requests that it serves.
}

// Score routes the demand to a placement at the least cost. It does not check that
// the placement fits. The instance must pass Check.
func (in *Instance) Score(placement Placement) Score {
	p := compile(in)
	shipment, _ := newRouter(p).route(context.Background(), p.layoutOf(placement), nil) // It cannot be cancelled.
	fills := in.fillCost(placement)
	return Score{Cost: shipment.Cost + fills, FillCost: fills, Served: shipment.Load}
}

// Cost is the exact cost of a placement, fills included. With nil it is the cost of
// serving everything from the origin.
func (in *Instance) Cost(placement Placement) float64 { return in.Score(placement).Cost }

// Size is the storage that a title takes.
func (in *Instance) Size(title int32) float64 {
	if len(in.Sizes) == 0 {
		return 1
	} else if title < 0 || int(title) >= len(in.Sizes) {
		return math.Inf(1)
	}
	return in.Sizes[title]
}

func (in *Instance) fillCost(placement Placement) (cost float64) {
	for site, titles := range placement {
		if site >= len(in.FillCost) || in.FillCost[site] == 0 {
			continue
		}
		there := map[int32]bool{}
		if site < len(in.Held) {
			for _, title := range in.Held[site] {
				there[title] = true
			}
		}
		for _, title := range titles {
			if !there[title] {
				there[title] = true
				cost += in.FillCost[site] * in.Size(title)
			}
		}
	}
	return cost
}
