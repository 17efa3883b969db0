package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/planner/place"
)

// A pin takes room from the cache, which would keep the best chunks where a pin keeps
// whole titles. So it must earn rentFactor times what the cache's least does.
const rentFactor = 8

// full reports whether a new copy would push something out.
func (s *site) full() bool { return s.stored >= 0.9*s.capacity }

// besideCaches returns the problem for a fleet whose caches cannot hold everything,
// and marks the titles that they lack.
//
// A title that viewers have watched here is in them, so a copy saves no transit, only
// the way to its home; and a full node makes such copies by itself. A title that was
// filled before that is not in them. Its first copy takes the place of theirs, and stays
// for as long as they would keep it.
func (all *sites) besideCaches(s *Situation, in *place.Instance, wanted *forecast, titles []candidate) *place.Instance {
	var storage, stored, spare float64
	for _, site := range all.list {
		if storage, stored = storage+site.capacity, stored+site.stored; !site.full() {
			spare += site.capacity
		}
	}
	cold := markUncached(s.InForce, titles, stored)
	least := leastEarned(wanted, titles, storage)
	if least == 0 && spare < storage/2 && len(titles) > 0 { // The log is too short to show what fills them.
		least = titles[len(titles)-1].earns()
	}
	if cold || least == 0 {
		return in
	}
	stays := func(c *candidate) bool { return c.Uncached && c.earns() >= least }
	beside, toHome := *in, make([]float64, len(all.list))
	beside.FillCost, beside.Demand = slices.Clone(in.FillCost), nil
	beside.Held = all.placementOf(s.InForce, titles, func(c *candidate, at *site, nth int) bool { return !at.full() || nth == 0 && stays(c) })
	for i, site := range all.list {
		if toHome[i] = all.meanWayToHome(i) / site.origin; site.full() {
			beside.FillCost[i] += rentFactor * least * s.Layout.Transit
		}
	}
	for _, d := range in.Demand {
		if t := &titles[d.Title]; !t.announced && !stays(t) {
			if d.Count *= toHome[d.Region]; spare == 0 || t.earns() < least {
				continue
			}
		}
		beside.Demand = append(beside.Demand, d)
	}
	return &beside
}

// markUncached reports whether the fleet is cold: it holds so little of what was
// watched that the views must be from before its time.
func markUncached(inForce *plan.Plan, titles []candidate, stored float64) (cold bool) {
	before, watched := map[string]bool{}, 0.0
	for _, t := range inForce.Titles {
		before[t.Folder] = t.Uncached
	}
	for _, t := range titles {
		if !t.announced {
			watched += float64(t.ViewBytes)
		}
	}
	cold = stored < watched/10
	for i := range titles {
		titles[i].Uncached = cold || titles[i].announced || before[titles[i].Folder]
	}
	return cold
}

// leastEarned returns how often the last byte that fits the fleet is asked for, or 0
// if all fit. The titles that have not been read are taken to be like the others.
func leastEarned(wanted *forecast, titles []candidate, storage float64) float64 {
	if len(titles) == 0 {
		return 0
	}
	all := slices.Clone(titles)
	var typical plan.Contents
	for _, t := range titles {
		typical.Bytes, typical.ViewBytes = typical.Bytes+t.Bytes, typical.ViewBytes+t.ViewBytes
	}
	typical.Bytes, typical.ViewBytes = typical.Bytes/int64(len(titles)), typical.ViewBytes/int64(len(titles))
	for _, t := range wanted.titles[titles[len(titles)-1].rank+1:] {
		all = append(all, candidate{Contents: typical, Views: t.Views})
	}
	slices.SortFunc(all, func(a, b candidate) int { return cmp.Compare(b.earns(), a.earns()) })
	for _, t := range all {
		if storage -= float64(t.Bytes); storage < 0 {
			return t.earns()
		}
	}
	return 0
}

func (all *sites) meanWayToHome(from int) float64 {
	var sum, storage float64
	for to, cost := range all.list[from].peers {
		if !math.IsInf(cost, 1) {
			sum, storage = sum+cost*all.list[to].capacity, storage+all.list[to].capacity
		}
	}
	return sum / max(storage, 1)
}
