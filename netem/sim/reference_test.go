package sim

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/topo"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

func zoo(t testing.TB, name string) *fleet.Fleet {
	if os.Getenv("VIPEER_TESTDATA") == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with topologies/ and viewing/")
	}
	return must(topo.Read(filepath.Join(os.Getenv("VIPEER_TESTDATA"), "topologies", name+".graphml"), topo.Options{Cost: "hops"}))(t).Fleet
}

// The figures in docs/caching.md are the log of this test.
func TestRepProbNeedsAboutHalfTheTransitOfATierOfLRUs(t *testing.T) {
	if os.Getenv("VIPEER_HEAVY") == "" {
		t.Skip("set VIPEER_HEAVY to simulate 60 million requests")
	}
	for _, c := range []struct {
		name      string
		spec      workload.Spec
		lce, most float64 // The share of the bytes that lce fetches, if that is known, and repprob's share of that.
		hops      bool    // It takes no more of them than lce.
		zoo       string
	}{
		{name: "Zipf 0.8", lce: 0.743, most: 0.58, hops: true},
		{name: "Zipf 1.0", spec: workload.Spec{Alpha: new(1.0)}, lce: 0.441, most: 0.50, hops: true},
		{name: "churn", spec: workload.Spec{Kind: "churn"}, lce: 0.743, most: 0.70},
		{name: "sessions", spec: workload.Spec{Kind: "sessions"}, most: 0.52},
		{name: "mixed sizes", spec: workload.Spec{Size: 4 << 20, SizeRange: 64}, most: 0.60},
		{name: "catch-up A", spec: workload.Spec{Kind: "catchup"}, most: 0.35},
		{name: "catch-up B", spec: workload.Spec{Kind: "catchup", Viewers: 50, Lag: 0.02}, most: 0.90},
		{name: "premiere", spec: workload.Spec{Kind: "premiere"}, most: 0.60},
		{name: "Renater", zoo: "Renater2010", most: 0.42},
		{name: "GEANT", zoo: "Geant2012", most: 0.42},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			config := Config{Fleet: must(topo.Tree(topo.Options{}))(t).Fleet, Warmup: 0.5, Seed: 1}
			if c.zoo == "" {
				config.Trace = generate(t, config.Fleet, c.spec)
			} else {
				config.Fleet = zoo(t, c.zoo)
				log := workload.Source{File: filepath.Join(os.Getenv("VIPEER_TESTDATA"), "viewing", "movietweetings-100k.dat"), Columns: []string{"user", "item", "-", "time"}}
				config.Trace = must(workload.Read(log, NetworkOf(config.Fleet), 1))(t)
			}
			tier, sharded, ours := run(t, config, "lce"), run(t, config, "hash"), run(t, config, "repprob")
			share := func(r *Result) float64 { return float64(r.OriginBytes) / float64(tier.OriginBytes) }
			t.Logf("lce %.3f of the bytes, %.2f hops; hash %.3f, %.2f; repprob %.3f, %.2f; a release takes %.1f, %.1f and %.2f fetches",
				tier.Served.Origin, tier.MeanHops, share(sharded), sharded.MeanHops, share(ours), ours.MeanHops, tier.ReleaseFetches, sharded.ReleaseFetches, ours.ReleaseFetches)
			if c.lce > 0 && math.Abs(tier.Served.Origin/c.lce-1) > 0.02 || share(ours) > c.most || c.hops && ours.MeanHops > tier.MeanHops || ours.ReleaseFetches > 2 {
				t.Error("that is not good enough")
			}
		})
	}
}

func BenchmarkRun(b *testing.B) {
	for name, network := range map[string]func(testing.TB) *fleet.Fleet{
		"reference": func(b testing.TB) *fleet.Fleet { return must(topo.Tree(topo.Options{}))(b).Fleet },
		"Kdl":       func(b testing.TB) *fleet.Fleet { return zoo(b, "Kdl") },
	} {
		for _, strategy := range []string{"repprob", "lce"} {
			b.Run(name+"/"+strategy, func(b *testing.B) {
				f := network(b)
				c := Config{Fleet: f, Trace: generate(b, f, workload.Spec{}), Strategy: fleet.Caching{Strategy: strategy}, Warmup: 0.5}
				for b.Loop() {
					must(Run(context.Background(), c))(b)
				}
				b.ReportMetric(float64(b.N*len(c.Trace.Requests))/b.Elapsed().Seconds(), "requests/s")
			})
		}
	}
}
