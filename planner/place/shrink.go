package place

import (
	"maps"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/predict"
)

// Shrunk returns the instance with its regional demand shrunk toward the national,
// which fits a fresh draw better than raw counts do. It must pass Check.
func (in *Instance) Shrunk() (*Instance, error) {
	titles := slices.Sorted(maps.Keys(demandedTitles(in.Demand)))
	if len(titles)*len(in.Sites) > MaxDemand {
		return nil, fault("demand", -1, "has %d titles; to shrink it over %d sites keep at most %d", len(titles), len(in.Sites), MaxDemand/len(in.Sites))
	}
	var counts []predict.Count
	for _, d := range in.Demand {
		if t, ok := slices.BinarySearch(titles, d.Title); ok {
			counts = append(counts, predict.Count{Region: d.Region, Title: int32(t), Views: d.Count})
		}
	}
	split, shrunk := predict.Shrink(counts, len(in.Sites), len(titles)), *in
	shrunk.Demand = make([]Demand, 0, len(titles)*len(in.Sites))
	for region := range int32(len(in.Sites)) {
		for t, views := range split.In(region) {
			shrunk.Demand = append(shrunk.Demand, Demand{region, titles[t], views})
		}
	}
	return &shrunk, nil
}
