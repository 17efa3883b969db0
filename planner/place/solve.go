package place

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/flow"
)

// A Method is a way to solve an instance.
type Method string

// The methods. Lagrangian is the default.
const (
	Lagrangian Method = "lagrangian"
	Genetic    Method = "ga"
	Demes      Method = "demes"
	Greedy     Method = "greedy"
	Local      Method = "local"
	Random     Method = "random"
)

var methods = []struct {
	name Method
	run  func(*search, context.Context)
}{
	{Lagrangian, (*search).lagrangian},
	{Genetic, func(s *search, ctx context.Context) { s.evolve(ctx, 1) }},
	{Demes, func(s *search, ctx context.Context) { s.evolve(ctx, DemeCount) }},
	{Greedy, (*search).greedy},
	{Local, (*search).local},
	{Random, (*search).atRandom},
}

// MethodNames lists the methods, the default first.
func MethodNames() string {
	var names []string
	for _, m := range methods {
		names = append(names, string(m.name))
	}
	return strings.Join(names, ", ")
}

// Options say how to solve. The zero value is the default method, until it converges.
type Options struct {
	Method Method
	Time   time.Duration // 0 is no limit.
	Seed   uint64
	// The search also ends after so many Rounds, or within a Gap of its bound, unless they are 0.
	Rounds int
	Gap    float64
	// PushRelabel makes the genetic methods find fitness by the paper's algorithm.
	PushRelabel bool
	Progress    func(Progress) // If set, it is called after each round, on Solve's goroutine.
}

// Progress is the state of a search.
type Progress struct {
	Round            int
	Cost, LowerBound float64
}

// An Ending is why a search stopped.
type Ending string

// The endings.
const (
	Optimal     Ending = "optimal"   // The cost has met the bound.
	Converged   Ending = "converged" // The method has nothing more to give.
	OutOfTime   Ending = "out of time"
	Interrupted Ending = "interrupted"
)

// A Solution is the best placement found. It fits every site's storage.
type Solution struct {
	Cost       float64
	LowerBound float64 // No placement costs less. Only Lagrangian's is close.
	Placement  Placement
	Rounds     int
	Ending     Ending
}

// Solve places titles. When the time is up or ctx ends it returns the best so far,
// which at worst is to store nothing; it fails only on a bad instance or options.
func Solve(ctx context.Context, in *Instance, o Options) (*Solution, error) {
	if o.Time < 0 {
		return nil, fmt.Errorf("the time %s is negative; use one such as 30s, or 0 for no limit", o.Time)
	} else if o.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Time)
		defer cancel()
	}
	if err := in.Check(); err != nil {
		return nil, err
	}
	for _, m := range methods {
		if m.name == cmp.Or(o.Method, Lagrangian) {
			s := newSearch(compile(in), o)
			searching, enough := context.WithCancel(ctx)
			s.enough = enough
			m.run(s, searching)
			enough()
			return s.solution(ctx), nil
		}
	}
	return nil, fmt.Errorf("there is no method %q; use one of %s", o.Method, MethodNames())
}

// A search holds what all methods share: the best layout and bound so far.
type search struct {
	*problem
	options Options
	random  *rand.Rand
	router  *router
	whole   bool
	enough  func()

	best     layout // Not set until a layout has been scored.
	bestCost float64
	bound    float64
	rounds   int
}

func newSearch(p *problem, o Options) *search {
	return &search{
		problem: p, options: o, random: rand.New(rand.NewPCG(o.Seed, 0)), router: newRouter(p),
		whole: p.wholeCosts(), bestCost: math.Inf(1), bound: p.plainBound(),
	}
}

// try scores a layout that fits, fills included, and keeps it if it is the best.
func (s *search) try(ctx context.Context, l layout, guess []float64) (flow.Shipment, error) {
	shipment, err := s.router.route(ctx, l, guess)
	if err == nil {
		shipment.Cost += s.fills(l)
		s.keep(l, shipment.Cost)
	}
	return shipment, err
}

func (s *search) keep(l layout, cost float64) {
	if cost < s.bestCost {
		s.best, s.bestCost = l.clone(), cost
	}
}

// gap is the share of the best cost that a better placement might still save.
func (s *search) gap() float64 {
	if s.bestCost <= s.bound {
		return 0
	}
	return 1 - s.bound/s.bestCost
}

func (s *search) optimal() bool { return s.gap() < 1e-9 }

func (s *search) endRound() {
	if s.rounds++; s.rounds == s.options.Rounds || s.gap() < s.options.Gap {
		s.enough()
	}
	if s.options.Progress != nil {
		s.options.Progress(Progress{s.rounds, s.bestCost, min(s.bound, s.bestCost)})
	}
}

func (s *search) solution(ctx context.Context) *Solution {
	if s.best.words == 0 {
		s.keep(s.emptyLayout(), s.costWith(s.OriginCost))
	}
	ending := Converged
	switch {
	case s.optimal():
		ending = Optimal
	case ctx.Err() == context.DeadlineExceeded:
		ending = OutOfTime
	case ctx.Err() != nil:
		ending = Interrupted
	}
	return &Solution{s.bestCost, min(s.bound, s.bestCost), s.placementOf(s.best), s.rounds, ending}
}
