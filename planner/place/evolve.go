package place

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
)

const (
	populationSize = 96
	demeCount      = 4
	stallLimit     = 20 // Generations in which the best gains less than 0.01%.
)

func byFitness(a, b Individual) int { return cmp.Compare(a.Fitness, b.Fitness) }

// Regroup is the map step of Dynamic Demes: it deals a population out at random.
func Regroup(population []Individual, demes int, seed uint64) [][]Individual {
	groups := make([][]Individual, demes)
	for k, i := range rand.New(rand.NewPCG(seed, 3)).Perm(len(population)) {
		groups[k%demes] = append(groups[k%demes], population[i])
	}
	return groups
}

// Replace returns the next generation, best first: offspring take the worst places.
func Replace(population, qualified []Individual) []Individual {
	next := slices.Concat(population, qualified)
	slices.SortStableFunc(next, byFitness)
	return slices.Clone(next[:len(population)])
}

// evolve is the genetic algorithm, with a goroutine for each deme.
func (s *search) evolve(ctx context.Context, demes int) {
	breeders := make([]*Breeder, demes)
	for d := range breeders {
		breeders[d] = newBreeder(s.problem, s.options.PushRelabel)
	}
	var population []Individual
	for len(population) < populationSize {
		x, err := breeders[0].Initial(ctx, s.random.Uint64())
		if err != nil {
			break
		}
		population = append(population, x)
	}
	slices.SortStableFunc(population, byFitness)
	for stalled := 0; len(population) > 0 && stalled < stallLimit; stalled++ {
		if population[0].Fitness < s.bestCost*(1-1e-4) {
			stalled = 0
		}
		s.keep(s.express(population[0].Genes), population[0].Fitness)
		if s.endRound(); ctx.Err() != nil || s.optimal() {
			break
		}
		qualified := generation(ctx, breeders, population, s.random.Uint64())
		if len(qualified) == 0 {
			break
		}
		population = Replace(population, qualified)
	}
	if s.options.PushRelabel && len(population) > 0 { // Its fitness was rounded.
		s.best, s.bestCost = s.express(population[0].Genes), s.Cost(breeders[0].Placement(population[0]))
	}
}

// generation returns the offspring that beat the worst of a sorted population.
func generation(ctx context.Context, breeders []*Breeder, population []Individual, seed uint64) []Individual {
	offspring := make([][]Individual, len(breeders))
	var running sync.WaitGroup
	for d, deme := range Regroup(population, len(breeders), seed) {
		running.Go(func() {
			offspring[d] = breeders[d].Breed(ctx, deme, population[len(population)-1].Fitness, seed+uint64(d))
		})
	}
	running.Wait()
	return slices.Concat(offspring...)
}
