// Package trial runs the ViPeeR paper's placement experiment on a viewing log.
package trial

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/place"
	"github.com/vipeer-cdn/vipeer/planner/predict"
)

const (
	week       = 7 * 24 * 3600
	randomRuns = 100
	// The paper's sites, as shares of its recommended titles and of its requests.
	storageShare, serviceShare = 1000.0 / 3184, 3000.0 / 23806
)

// A Result has a row for each configuration, and in each a column for each scheme.
type Result struct {
	Schemes []place.Method `json:"schemes"`
	Rows    []Row          `json:"rows"`
}

// A Row is recommendations (REC) or the real trace (RT), with cooperation (CP) or not.
type Row struct {
	Name      string    `json:"name"`
	Requests  float64   `json:"requests"`
	CostRatio []float64 `json:"cost_ratio"` // To the centralised cost.
	Served    []float64 `json:"served"`     // By the sites.
}

// Run places from the recommendations of the two weeks before the log's last, and
// scores on them and on that week. It takes the sites and costs of network, or France if nil.
func Run(ctx context.Context, log *demand.Log, network *place.Instance, o place.Options) (*Result, error) {
	if len(log.Views) == 0 {
		return nil, errors.New("the log has no views; give one of three weeks or more")
	}
	end := log.Views[len(log.Views)-1].Time + 1
	warmUp := log.Between(end-3*week, end-week)
	views := [][]demand.View{predict.Recommendations(warmUp, predict.PaperCutoff), log.Between(end-week, end).Views, warmUp.Views}
	if len(views[0]) == 0 {
		return nil, errors.New("the two weeks before the log's last give no recommendations; give a log of three weeks or more, with users")
	}
	instances, err := instancesOf(views, network)
	if err != nil {
		return nil, err
	}
	recommended, actual, past := instances[0], instances[1], instances[2]
	result := &Result{Schemes: slices.Compact([]place.Method{place.Random, place.Demes, cmp.Or(o.Method, place.Lagrangian)})}
	placements := map[*place.Instance][][]place.Placement{} // By what is scored, then scheme, then run.
	for _, o.Method = range result.Schemes {
		runs, err := solve(ctx, recommended, o)
		placements[recommended] = append(placements[recommended], runs)
		if err == nil && o.Method == place.Random {
			runs, err = solve(ctx, past, o)
		}
		if placements[actual] = append(placements[actual], runs); err != nil {
			return nil, err
		}
	}
	for k, name := range []string{"REC", "RT"} {
		in := instances[k]
		alone := restricted(in, func(i, j int) bool { return i == j })
		result.Rows = append(result.Rows, score(name, alone, placements[in]), score(name+"-CP", in, placements[in]))
	}
	return result, nil
}

// instancesOf hashes users to regions. France's capacities follow the first demand.
func instancesOf(views [][]demand.View, network *place.Instance) (instances []*place.Instance, err error) {
	if network == nil {
		if network, err = france(); err != nil {
			return nil, err
		}
		titles := map[int32]bool{}
		for _, v := range views[0] {
			titles[v.Title] = true
		}
		for i := range network.Sites {
			network.Sites[i].Storage = math.Ceil(storageShare * float64(len(titles)))
			network.Sites[i].Service = math.Ceil(serviceShare * float64(len(views[0])))
		}
	} else if len(network.Sizes) > 0 {
		return nil, errors.New("a log's titles have no sizes; give an instance whose storage is in titles")
	}
	for _, part := range views {
		in := &place.Instance{Sites: network.Sites, OriginCost: network.OriginCost, PeerCost: network.PeerCost}
		for _, v := range part {
			region := rand.NewPCG(uint64(v.User), 0).Uint64() % uint64(len(in.Sites))
			in.Demand = append(in.Demand, place.Demand{Region: int32(region), Title: v.Title, Count: 1})
		}
		instances = append(instances, in)
	}
	return instances, nil
}

func solve(ctx context.Context, in *place.Instance, o place.Options) (runs []place.Placement, err error) {
	for ; len(runs) == 0 || o.Method == place.Random && len(runs) < randomRuns; o.Seed++ {
		solution, err := place.Solve(ctx, in, o)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		runs = append(runs, solution.Placement)
	}
	return runs, nil
}

func score(name string, in *place.Instance, schemes [][]place.Placement) Row {
	row, centralised := Row{Name: name, Requests: float64(len(in.Demand))}, cmp.Or(in.Cost(nil), 1)
	for _, runs := range schemes {
		var cost, served float64
		for _, placement := range runs {
			s := in.Score(placement)
			cost += s.Cost
			for _, requests := range s.Served {
				served += requests
			}
		}
		row.CostRatio = append(row.CostRatio, cost/float64(len(runs))/centralised)
		row.Served = append(row.Served, served/float64(len(runs)))
	}
	return row
}
