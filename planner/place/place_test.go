package place

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// generate puts sites in a square, with Zipf demand. The sites store half of the
// catalogue together, and serve a share of the requests.
func generate(seed uint64, sites, titles int, sized bool, service float64) *Instance {
	r, in := rand.New(rand.NewPCG(seed, 9)), &Instance{}
	var points []complex128
	var catalogue, requests float64
	for range sites {
		points = append(points, complex(r.Float64()*800, r.Float64()*800))
	}
	for t := range int32(titles) {
		if sized {
			in.Sizes = append(in.Sizes, math.Round(math.Pow(30, r.Float64())))
		}
		catalogue += in.Size(t)
		for i := range int32(sites) {
			if n := math.Floor(r.Float64() + r.ExpFloat64()*float64(1+i%4)*float64(titles)/50/math.Pow(float64(t+1), 0.8)); n > 0 {
				in.Demand, requests = append(in.Demand, Demand{i, t, n}), requests+n
			}
		}
	}
	for i, a := range points {
		in.Sites = append(in.Sites, Site{fmt.Sprint("s", i), math.Ceil(catalogue / 2 / float64(sites)), math.Ceil(service * (requests + 1) / float64(sites))})
		in.OriginCost, in.PeerCost = append(in.OriginCost, float64(400+r.IntN(400))), append(in.PeerCost, nil)
		for _, b := range points {
			in.PeerCost[i] = append(in.PeerCost[i], math.Round(math.Hypot(real(a-b), imag(a-b))/2))
		}
	}
	return in
}

func fits(in *Instance, placement Placement) bool {
	for site, titles := range placement {
		room := in.Sites[site].Storage
		for _, title := range titles {
			room -= in.Size(title)
		}
		if room < 0 {
			return false
		}
	}
	return true
}

func mustSolve(t testing.TB, in *Instance, o Options) *Solution {
	t.Helper()
	s, err := Solve(t.Context(), in, o)
	if err != nil {
		t.Fatal(err)
	} else if cost := in.Cost(s.Placement); !fits(in, s.Placement) || !(math.Abs(cost-s.Cost) <= 1e-9*cost) {
		t.Fatalf("%+v: the placement does not fit, or costs %v and not %v", o, cost, s.Cost)
	}
	return s
}

func TestEveryMethodFitsAndBracketsTheOptimum(t *testing.T) {
	const sites, titles = 3, 4
	for seed := range uint64(60) {
		in := generate(seed, sites, titles, seed%2 == 0, []float64{0.4, 1, math.Inf(1)}[seed%3])
		r := rand.New(rand.NewPCG(seed, 0))
		for range 8 {
			in.Demand = append(in.Demand, Demand{r.Int32N(sites), r.Int32N(titles), float64(r.IntN(6)) / float64(1+seed%4)})
		}
		if seed%5 < 2 {
			in.Held, in.FillCost = Placement{{0}, nil, {1, 2}}, []float64{300, 20, 100}
		}
		optimum := math.Inf(1)
		for set := range 1 << (sites * titles) {
			placement := make(Placement, sites)
			for bit := range sites * titles {
				if set>>bit&1 != 0 {
					placement[bit%sites] = append(placement[bit%sites], int32(bit/sites))
				}
			}
			if fits(in, placement) {
				optimum = min(optimum, in.Cost(placement))
			}
		}
		for _, m := range []Method{Lagrangian, methods[1+seed%7%5].name} {
			if s := mustSolve(t, in, Options{Method: m, Seed: seed, PushRelabel: seed%4 == 0}); s.LowerBound > optimum+1e-6 || s.Cost < optimum-1e-6 {
				t.Errorf("seed %d, %s: the optimum %v is not between %v and %v", seed, m, optimum, s.LowerBound, s.Cost)
			}
		}
	}
}

func TestATitleIsFilledOnlyWhereItPays(t *testing.T) {
	in := &Instance{
		Sites: []Site{{"a", 3, math.Inf(1)}}, OriginCost: []float64{10}, PeerCost: [][]float64{{0}},
		Demand: []Demand{{0, 1, 1}, {0, 2, 1}, {0, 3, 2}}, Held: Placement{{1}}, FillCost: []float64{15},
	}
	if s := mustSolve(t, in, Options{}); !reflect.DeepEqual(s.Placement, Placement{{1, 3}}) || s.Cost != 25 {
		t.Errorf("%+v", s)
	}
}

func TestASeedFixesTheResultAndAnEndedSearchStillAnswers(t *testing.T) {
	in := generate(1, 4, 40, true, 0.8)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, m := range methods {
		if o := (Options{Method: m.name, Seed: 5}); !reflect.DeepEqual(mustSolve(t, in, o), mustSolve(t, in, o)) {
			t.Errorf("%s differs between runs", m.name)
		} else if s, err := Solve(ended, in, o); err != nil || s.Ending != Interrupted || s.Cost != in.Cost(s.Placement) {
			t.Errorf("%s: %+v, %v", m.name, s, err)
		}
	}
}

func load(t testing.TB, name string) *Instance {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with instances under placement/")
	}
	text, _ := os.ReadFile(filepath.Join(data, "placement", name+".json"))
	in, err := Parse(name, text)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func TestTheDefaultFindsTheKnownOptimumAndShrinkingCarriesOver(t *testing.T) {
	in, next := load(t, "paper"), load(t, "paper-next")
	if s := mustSolve(t, in, Options{}); s.Cost != 111175 || s.LowerBound < 111000 {
		t.Errorf("cost %v, bound %v", s.Cost, s.LowerBound)
	}
	shrunk, _ := in.Shrunk()
	if ratio := next.Cost(mustSolve(t, shrunk, Options{Time: 5 * time.Second}).Placement) / next.Cost(nil); ratio > 0.14 {
		t.Errorf("%v of the origin's cost", ratio)
	}
}

func TestTheGeneticAlgorithmBeatsChanceAndItsFirstGeneration(t *testing.T) {
	in := load(t, "tight")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var first float64
	s, _ := Solve(ctx, in, Options{Method: Demes, Seed: 1, Progress: func(p Progress) {
		switch p.Round {
		case 1:
			first = p.Cost
		case 10:
			stop()
		}
	}})
	chance := mustSolve(t, in, Options{Method: Random}).Cost
	if t.Logf("cost %v, first generation %v, chance %v", s.Cost, first, chance); s.Cost > 0.65*chance || s.Cost > 0.9*first {
		t.Fail()
	}
}

const sample = `{"sites": [{"name": "a", "storage": 1, "service": 5}],
"origin_cost": [9], "peer_cost": [[0]],
"demand": [[0, 0, 2],
[0, 1, 3]]}`

func TestFaultsNameTheirLine(t *testing.T) {
	for _, c := range [][3]string{
		{"[0, 1, 3]", "[1, 1, 3]", "f:4: demand[1] has region 1"},
		{"[0, 1, 3]", "[0, 1.5, 3]", "f:4: demand[1] has the wrong form"},
		{"[[0]]", "[[0, 1]]", "f:2: peer_cost[0] has length 2"},
		{"service", "servise", `f:1: sites[0] has the unknown field "servise"`},
		{"3]]}", "3]", "f:4: "},
	} {
		if _, err := Parse("f", []byte(strings.Replace(sample, c[0], c[1], 1))); err == nil || !strings.HasPrefix(err.Error(), c[2]) {
			t.Errorf("%v, want %s", err, c[2])
		}
	}
}

func FuzzWhatParsesCanBeSolved(f *testing.F) {
	f.Add(sample)
	f.Add(`{"sizes":[1,0.5],"held":[[1]],"fill_cost":[2],` + sample[1:])
	f.Fuzz(func(t *testing.T, text string) {
		if in, err := Parse("f", []byte(text)); err == nil {
			mustSolve(t, in, Options{Time: 50 * time.Millisecond})
		}
	})
}

func BenchmarkFitness(b *testing.B) {
	breeder := NewBreeder(load(b, "paper"))
	x, _ := breeder.initial(b.Context(), 1)
	for b.Loop() {
		_, _ = breeder.evaluate(b.Context(), x.Genes)
	}
}

func BenchmarkLarge(b *testing.B) {
	for _, c := range []struct {
		sites, titles int
		sized         bool
		service       float64
	}{{50, 50_000, false, math.Inf(1)}, {50, 50_000, true, 0.7}, {50, 50_000, false, 0.9}, {300, 10_000, true, 0.9}} {
		b.Run(fmt.Sprint(c.sites, "x", c.titles, ",sized=", c.sized, ",service=", c.service), func(b *testing.B) {
			in := generate(1, c.sites, c.titles, c.sized, c.service)
			for b.Loop() {
				s := mustSolve(b, in, Options{Time: 20 * time.Second})
				b.ReportMetric(100*(s.Cost/s.LowerBound-1), "%gap")
				b.ReportMetric(float64(s.Rounds), "rounds")
			}
		})
	}
}
