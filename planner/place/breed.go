package place

import (
	"context"
	"math/rand/v2"
	"slices"
	"sort"
)

// An Individual is a placement in the genetic algorithm.
type Individual struct {
	// Genes has a section for each site. A gene is a title's rank by number among
	// those in demand, and may repeat in a section.
	Genes   [][]int32
	Fitness float64 // Its cost.
}

// A Breeder makes and scores individuals, on one goroutine. What its methods return
// depends only on the instance and their arguments, so they can run as tasks anywhere.
type Breeder struct {
	*router
	pushRelabel bool
	popularity  []float64 // By title: the requests for it and all before it.
	roomy       bool      // The sites could hold every title twice.
	marks       []uint8   // By title; zero between uses.
}

// NewBreeder needs an instance that passes Check.
func NewBreeder(in *Instance) *Breeder { return newBreeder(compile(in), false) }

func newBreeder(p *problem, pushRelabel bool) *Breeder {
	b := &Breeder{router: newRouter(p), pushRelabel: pushRelabel, marks: make([]uint8, len(p.titles))}
	var requests, room float64
	for t, count := range p.count {
		requests, room = requests+count, room-2*p.size[t]
		b.popularity = append(b.popularity, requests)
	}
	for _, site := range p.Sites {
		room += site.Storage
	}
	b.roomy = room >= 0
	return b
}

// Placement is the post-production: it removes the repeats from each section.
func (b *Breeder) Placement(x Individual) Placement { return b.placementOf(b.express(x.Genes)) }

func (p *problem) express(genes [][]int32) layout {
	l := p.emptyLayout()
	for site, section := range genes {
		for _, t := range section {
			l.add(int(t), site)
		}
	}
	return l
}

func (b *Breeder) evaluate(ctx context.Context, genes [][]int32) (Individual, error) {
	l := b.express(genes)
	if err := b.merge(ctx, l); err != nil {
		return Individual{}, err
	} else if b.pushRelabel {
		cost, err := b.transport.PushRelabel(ctx)
		return Individual{genes, cost + b.fills(l)}, err
	}
	shipment, err := b.transport.Solve(ctx, nil)
	return Individual{genes, shipment.Cost + b.fills(l)}, err
}

// initial is the paper's initial stage: every title once, at a random site while
// there is room, and then titles drawn by popularity. It fails only if ctx ends.
func (b *Breeder) initial(ctx context.Context, seed uint64) (Individual, error) {
	random, n := rand.New(rand.NewPCG(seed, 1)), len(b.Sites)
	genes, used := make([][]int32, n), make([]float64, n)
	put := func(t, site int) bool {
		fits := used[site]+b.size[t] <= b.Sites[site].Storage
		if fits {
			genes[site], used[site] = append(genes[site], int32(t)), used[site]+b.size[t]
		}
		return fits
	}
	for _, t := range random.Perm(len(b.titles)) {
		for first, k := random.IntN(n), 0; k < n && !put(t, (first+k)%n); {
			k++
		}
	}
	for site := range genes {
		for misses := 0; misses < 8 && len(genes[site]) < len(b.titles); {
			if !put(sort.SearchFloat64s(b.popularity, random.Float64()*b.popularity[len(b.titles)-1]), site) {
				misses++
			}
		}
	}
	return b.evaluate(ctx, genes)
}

// breed makes as many offspring as the deme has members, and
// returns those whose fitness is below qualify. If ctx ends it returns those so far.
func (b *Breeder) breed(ctx context.Context, deme []Individual, qualify float64, seed uint64) (qualified []Individual) {
	random := rand.New(rand.NewPCG(seed, 2))
	parent := func() [][]int32 {
		x, y := deme[random.IntN(len(deme))], deme[random.IntN(len(deme))]
		return slices.MinFunc([]Individual{x, y}, byFitness).Genes
	}
	for range deme {
		genes := b.cross(parent(), parent(), random)
		b.mutate(genes, random)
		child, err := b.evaluate(ctx, genes)
		if err != nil {
			break
		} else if child.Fitness < qualify {
			qualified = append(qualified, child)
		}
	}
	return qualified
}

// cross merges the parents section by section: first the genes that are unique in
// the first parent, if there is room to spare, then those of both, then a draw from
// the rest that favours what the region asks for.
func (b *Breeder) cross(x, y [][]int32, random *rand.Rand) [][]int32 {
	copies, genes := make([]int32, len(b.titles)), make([][]int32, len(x))
	for _, t := range slices.Concat(x...) {
		copies[t]++
	}
	var items []item
	for site := range genes {
		items = items[:0]
		for parent, section := range [][]int32{x[site], y[site]} {
			for _, t := range section {
				if b.marks[t] == 0 {
					items = append(items, item{title: t})
				}
				b.marks[t] |= 1 << parent
			}
		}
		for i, it := range items {
			switch t := it.title; {
			case b.roomy && copies[t] == 1 && b.marks[t]&1 != 0:
				items[i].density = 2
			case b.marks[t] == 3:
				items[i].density = 1
			default:
				items[i].density = -random.ExpFloat64() / b.appeal(int(t), site)
			}
			b.marks[it.title] = 0
		}
		packed, _ := b.pack(items, b.Sites[site].Storage)
		genes[site] = make([]int32, len(packed))
		for i, it := range packed {
			genes[site][i] = it.title
		}
	}
	return genes
}

// appeal is the requests for a title in a site's region and in a mean one, by size.
func (b *Breeder) appeal(t, site int) float64 {
	count := b.count[t] / float64(len(b.Sites))
	for _, r := range b.requestsOf(t) {
		if int(r.region) == site {
			count += r.count
		}
	}
	return count / b.size[t]
}

// mutate exchanges a few pairs of genes, where both then fit.
func (b *Breeder) mutate(genes [][]int32, random *rand.Rand) {
	fits := func(site int) bool {
		var used float64
		for _, t := range genes[site] {
			used += b.size[t]
		}
		return used <= b.Sites[site].Storage
	}
	for range random.IntN(5) {
		i, j := random.IntN(len(genes)), random.IntN(len(genes))
		if len(genes[i]) > 0 && len(genes[j]) > 0 {
			x, y := &genes[i][random.IntN(len(genes[i]))], &genes[j][random.IntN(len(genes[j]))]
			if *x, *y = *y, *x; !fits(i) || !fits(j) {
				*x, *y = *y, *x
			}
		}
	}
}
