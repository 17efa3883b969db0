package sim

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/topo"
	"github.com/vipeer-cdn/vipeer/netem/workload"
	"github.com/vipeer-cdn/vipeer/replication"
)

type fataler interface{ Fatal(...any) }

func must[T any](value T, err error) func(fataler) T {
	return func(t fataler) T {
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func generate(t fataler, f *fleet.Fleet, spec workload.Spec) *workload.Trace {
	return must(workload.Generate(spec, NetworkOf(f), 1))(t)
}

func run(t fataler, c Config, strategy string) *Result {
	if err := c.Strategy.UnmarshalText([]byte(strategy)); err != nil {
		t.Fatal(err)
	}
	return must(Run(context.Background(), c))(t)
}

// chain is an edge, a core and a PoP, with 1 ms to the core, 2 more to the PoP and 4 more to
// the origin. A megabyte takes 10 ms on the first link.
const chain = `
origin_delay: 4ms
services: [{name: v, origins: [http://origin.test/]}]
nodes:
  - {name: edge, roles: edge, http: "127.0.0.1:0", peer: "127.0.0.1:0", ram: 10MB}
  - {name: core, roles: core, peer: "127.0.0.1:0", ram: 10MB}
  - {name: pop, roles: pop, peer: "127.0.0.1:0", ram: 10MB}
links: [{between: [edge, core], delay: 1ms, rate: 800Mbit}, {between: [core, pop], delay: 2ms}]`

func TestTimesAndBytesAreThoseWorkedOutByHand(t *testing.T) {
	trace := &workload.Trace{Edges: []string{"edge"}, Objects: []workload.Object{{Path: "a", Bytes: 1e6}, {Path: "b", Bytes: 1e6}}}
	for _, r := range [][2]float64{{0, 0}, {0, 1}, {0.005, 0}, {0.020, 0}, {1, 1}} {
		trace.Requests = append(trace.Requests, workload.Request{Time: r[0], Object: int32(r[1]), Bytes: 1e6})
	}
	r := run(t, Config{Fleet: must(fleet.Parse("", []byte(chain)))(t), Trace: trace}, "lce")
	// a is whole at 14+10 ms and b, behind it, at 34. The third request joins the first, and the
	// fourth finds a stored but still arriving.
	const latency = (0.024 + 0.034 + 0.019 + 0.004 + 0) / 5
	if r.OriginBytes != 2e6 || r.OriginRequests != 2 || r.MeanHops != 6.0/5 || r.WrittenBytes != 6e6 || math.Abs(r.Latency.Mean-latency) > 1e-9 ||
		r.Served != (Tiers{Edge: 0.6, Origin: 0.4}) || r.Links[0].Bytes != 2e6 || math.Abs(r.Links[0].Load-0.02) > 1e-9 || math.Abs(r.Latency.P99/0.034-1) > 0.01 {
		t.Errorf("%+v", r)
	}
}

func TestLRUEverywhereMissesAsAPlainListDoes(t *testing.T) {
	f := must(fleet.Parse("", []byte(chain)))(t)
	trace := generate(t, f, workload.Spec{Requests: 20_000, Objects: 100, Size: 1e6, Duration: 1e18})
	var lists [3][]int32
	var missed int64
requests:
	for _, r := range trace.Requests {
		for i, list := range lists {
			at := slices.Index(list, r.Object)
			if at >= 0 {
				lists[i] = append(slices.Delete(list, at, at+1), r.Object)
				continue requests
			}
			lists[i] = append(list[max(0, len(list)-9):], r.Object)
		}
		missed++
	}
	if r := run(t, Config{Fleet: f, Trace: trace}, "lce"); r.OriginRequests != missed {
		t.Errorf("%d requests reach the origin, want %d", r.OriginRequests, missed)
	}
}

func TestEveryMixOfPartsAnswersEveryRequestAndRepeatsItself(t *testing.T) {
	f := must(topo.France(topo.Options{Size: 20 << 20}))(t).Fleet
	rapid.Check(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "choice") }
		strategy := pick(replication.Names()...) + ":routing=" + pick("home", "direct") + ":eviction=" + pick("lru", "value")
		spec := workload.Spec{Kind: pick("zipf", "churn", "sessions", "catchup", "live"), Requests: 500}
		switch spec.Kind {
		case "zipf", "churn":
			spec.Objects, spec.Size, spec.SizeRange, spec.Duration = 200, 30<<20, 1000, 10e9
		case "live":
			spec.Duration, spec.Channels = 60e9, 2
		}
		c := Config{Fleet: f, Trace: generate(t, f, spec), Seed: rapid.Uint64().Draw(t, "seed")}
		r := run(t, c, strategy)
		s := r.Served
		if r.Failed > 0 || int(r.Requests) != len(c.Trace.Requests) || math.Abs(s.Edge+s.OtherEdge+s.Core+s.PoP+s.Origin-1) > 1e-9 ||
			math.Abs(s.Origin*float64(r.RequestedBytes)-float64(r.OriginBytes)) > 1 || !reflect.DeepEqual(r, run(t, c, strategy)) {
			t.Fatalf("%+v", r)
		}
	})
}

func TestFailuresCostTimeButNoRequestWhileThereIsAnotherWay(t *testing.T) {
	f := must(topo.France(topo.Options{Size: 100 << 20}))(t).Fleet
	pop, edge := f.With(fleet.PoP)[0].Name, f.With(fleet.Edge)[3].Name
	c := Config{Fleet: f, Trace: generate(t, f, workload.Spec{Requests: 30_000, Duration: 200e9})}
	well := run(t, c, "repprob")
	busiest := slices.MaxFunc(well.Links, func(a, b LinkResult) int { return cmp.Compare(a.Bytes, b.Bytes) }).Between
	for name, failure := range map[string]Failure{
		"a link": {At: 10e9, For: 20e9, Link: busiest[:]}, "an edge": {At: 10e9, For: 100e9, Node: edge}, "the PoP": {At: 100e9, Node: pop},
	} {
		c.Failures = []Failure{failure}
		if r := run(t, c, "repprob"); (r.Failed > 30_000/4) != (name == "the PoP") || name == "a link" && (r.Failed > 0 || r.Latency.Mean <= well.Latency.Mean) || name == "an edge" && r.Failed > 10 {
			t.Errorf("without %s, %d requests fail, and the mean takes %v", name, r.Failed, r.Latency.Mean)
		}
	}
}

func TestAHitTitleDoesNotMeltItsHome(t *testing.T) {
	f := must(topo.Tree(topo.Options{Size: 100 << 20}))(t).Fleet
	trace := generate(t, f, workload.Spec{Requests: 300_000, Objects: 10_000})
	trace.Objects = append(trace.Objects, workload.Object{Path: "hit.mp4", Bytes: 1 << 20})
	for i := len(trace.Requests) * 9 / 10; i < len(trace.Requests); i++ { // On full stores, it is all that anybody wants.
		trace.Requests[i].Object = int32(len(trace.Objects) - 1)
	}
	busiest := func(strategy string) (share float64) {
		r := run(t, Config{Fleet: f, Trace: trace, Warmup: 0.9}, strategy)
		for _, n := range r.Nodes {
			share = max(share, float64(n.SentBytes)/float64(r.RequestedBytes))
		}
		return share
	}
	if ours, sharded := busiest("repprob"), busiest("hash"); ours > 0.03 || sharded < 0.5 {
		t.Errorf("the busiest node sends others %.3f of all that is asked for, and %.3f under hash", ours, sharded)
	}
}

func TestTheRulesMakeOneCacheOfAFleet(t *testing.T) {
	f := must(topo.Tree(topo.Options{Size: 200 << 20}))(t).Fleet
	c := Config{Fleet: f, Trace: generate(t, f, workload.Spec{Requests: 400_000, Objects: 20_000}), Warmup: 0.5}
	var top, all float64
	for rank := 1.0; rank <= 20_000; rank++ {
		if all += math.Pow(rank, -0.8); rank <= 11*200 {
			top = all
		}
	}
	// No cache does better than one copy each of the most popular objects.
	if r, tier := run(t, c, "repprob"), run(t, c, "lce"); r.Served.Origin > 1.06*(1-top/all) || r.MeanHops > tier.MeanHops {
		t.Errorf("%.3f of the bytes are from the origin (limit %.3f), over %.2f links (%.2f under lce)", r.Served.Origin, 1-top/all, r.MeanHops, tier.MeanHops)
	}
}
