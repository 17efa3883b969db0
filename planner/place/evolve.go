package place

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
)

// DemeCount is how many parts Dynamic Demes deals a population into.
const DemeCount = 4

const (
	populationSize = 96
	stallLimit     = 20 // Generations in which the best gains less than 0.01%.
)

func byFitness(a, b Individual) int { return cmp.Compare(a.Fitness, b.Fitness) }

// A Generation is all that passes from one round of breeding to the next. The first
// has only a Seed.
type Generation struct {
	Seed            uint64
	Number, Stalled int
	Population      []Individual // The best first.
}

// A Deme is a part of a generation that can be bred anywhere.
type Deme struct {
	Index   int
	Ranks   []int // Of its Members, in the population.
	Members []Individual
	Qualify float64 // The fitness that an offspring must beat.
	// Seeds has one for breeding, or in the first generation, one for each individual to make.
	Seeds     []uint64
	Offspring []Individual
}

// Regroup is the map step of Dynamic Demes: it deals the population out at random.
func (g *Generation) Regroup(count int) []Deme {
	seeds, demes := rand.New(rand.NewPCG(g.Seed, 0)), make([]Deme, count)
	var seed uint64
	for i := range populationSize + g.Number {
		if seed = seeds.Uint64(); g.Number == 0 {
			d := &demes[i*count/populationSize]
			d.Seeds = append(d.Seeds, seed)
		}
	}
	for k, rank := range rand.New(rand.NewPCG(seed, 3)).Perm(len(g.Population)) {
		d := &demes[k%count]
		d.Ranks, d.Members = append(d.Ranks, rank), append(d.Members, g.Population[rank])
		d.Qualify, d.Seeds = g.Population[len(g.Population)-1].Fitness, []uint64{seed + uint64(k%count)}
	}
	for i := range demes {
		demes[i].Index = i
	}
	return demes
}

// Fits reports whether a deme that came from elsewhere can be of this instance.
func (b *Breeder) Fits(d *Deme) bool {
	foreign := func(t int32) bool { return t < 0 || int(t) >= len(b.titles) }
	return !slices.ContainsFunc(slices.Concat(d.Members, d.Offspring), func(x Individual) bool {
		return len(x.Genes) != len(b.Sites) || slices.ContainsFunc(slices.Concat(x.Genes...), foreign)
	})
}

// Work is the reduce step: it gives a deme its offspring, or if ctx ends, those so far.
func (b *Breeder) Work(ctx context.Context, d *Deme) {
	for _, seed := range d.Seeds {
		if len(d.Members) > 0 {
			d.Offspring = b.breed(ctx, d.Members, d.Qualify, seed)
		} else if x, err := b.initial(ctx, seed); err == nil {
			d.Offspring = append(d.Offspring, x)
		}
	}
}

// Whole reports whether demes that came from elsewhere are all of one population, in their order.
func Whole(demes []Deme) bool {
	var ranks []int
	for i, d := range demes {
		if ranks = append(ranks, d.Ranks...); d.Index != i || len(d.Ranks) != len(d.Members) {
			return false
		}
	}
	slices.Sort(ranks)
	return len(demes) == DemeCount && (len(ranks) == 0 || ranks[0] == 0 && ranks[len(ranks)-1] == len(ranks)-1 && len(slices.Compact(ranks)) == len(ranks))
}

// Replace makes the next generation of the demes of this one, in their order: offspring
// take the worst places. It reports whether another is worth breeding.
func (g *Generation) Replace(demes []Deme) bool {
	var next []Individual
	for _, d := range demes {
		next = append(next, d.Members...)
	}
	for _, d := range demes {
		for i, rank := range d.Ranks {
			next[rank] = d.Members[i]
		}
	}
	parents, best := len(next), math.Inf(1)
	if parents > 0 {
		best = next[0].Fitness
	}
	for _, d := range demes {
		next = append(next, d.Offspring...)
	}
	slices.SortStableFunc(next, byFitness)
	g.Population, g.Number, g.Stalled = slices.Clone(next[:cmp.Or(parents, len(next))]), g.Number+1, g.Stalled+1
	if len(next) > 0 && next[0].Fitness < best*(1-1e-4) {
		g.Stalled = 0
	}
	return len(next) > parents && g.Stalled < stallLimit
}

// evolve is the genetic algorithm, with a goroutine for each deme.
func (s *search) evolve(ctx context.Context, count int) {
	breeders, g := make([]*Breeder, count), Generation{Seed: s.options.Seed}
	for i := range breeders {
		breeders[i] = newBreeder(s.problem, s.options.PushRelabel)
	}
	for more := true; more && ctx.Err() == nil && !s.optimal(); {
		demes := g.Regroup(count)
		var running sync.WaitGroup
		for i := range demes {
			running.Go(func() { breeders[i].Work(ctx, &demes[i]) })
		}
		running.Wait()
		if more = g.Replace(demes); len(g.Population) == 0 {
			return
		}
		s.keep(s.express(g.Population[0].Genes), g.Population[0].Fitness)
		s.endRound()
	}
	if s.options.PushRelabel && len(g.Population) > 0 { // Its fitness was rounded.
		s.best, s.bestCost = s.express(g.Population[0].Genes), s.Cost(breeders[0].Placement(g.Population[0]))
	}
}
