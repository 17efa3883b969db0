package trial

import (
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/topo"
	"github.com/vipeer-cdn/vipeer/planner/place"
)

// france returns the paper's sites and costs, without capacities. A site may serve a
// region if it is closer over peering links, which cost half, than the PoP is.
func france() (*place.Instance, error) {
	network, err := topo.France(topo.Options{})
	if err != nil {
		return nil, err
	}
	edges, index := network.Fleet.With(fleet.Edge), map[string]int{}
	in := &place.Instance{OriginCost: make([]float64, len(edges))}
	for i, edge := range edges {
		index[edge.Name] = i
		in.Sites = append(in.Sites, place.Site{Name: edge.Name})
		in.PeerCost = append(in.PeerCost, slices.Repeat([]float64{math.Inf(1)}, len(edges)))
		in.PeerCost[i][i] = 0
	}
	for _, link := range network.Fleet.Links {
		i, first := index[link.Between[0]]
		if j, second := index[link.Between[1]]; first && second {
			in.PeerCost[i][j], in.PeerCost[j][i] = link.Cost, link.Cost
		} else {
			in.OriginCost[max(i, j)] = link.Cost // The PoP has no index.
		}
	}
	for k := range edges {
		for _, row := range in.PeerCost {
			for j := range row {
				row[j] = min(row[j], row[k]+in.PeerCost[k][j])
			}
		}
	}
	return restricted(in, func(i, j int) bool { return 2*in.PeerCost[i][j] < in.OriginCost[i] }), nil
}

// restricted lets site j serve region i only where allowed.
func restricted(in *place.Instance, allowed func(i, j int) bool) *place.Instance {
	out := *in
	out.PeerCost = nil
	for i, row := range in.PeerCost {
		row = slices.Clone(row)
		for j := range row {
			if !allowed(i, j) {
				row[j] = math.Inf(1)
			}
		}
		out.PeerCost = append(out.PeerCost, row)
	}
	return &out
}
