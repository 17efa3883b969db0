package workload

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

type generator struct {
	Spec
	*Trace
	storage float64
	random  *rand.Rand
	tooMany bool
}

func (g *generator) seconds() float64 { return time.Duration(g.Duration).Seconds() }

func (g *generator) anyEdge() int32 { return int32(g.random.IntN(len(g.Edges))) }

// has reports whether there is room for so many more objects.
func (g *generator) has(objects float64) bool {
	g.tooMany = g.tooMany || float64(len(g.Trace.Objects))+objects > 2*mostObjects
	return !g.tooMany
}

func (g *generator) add(o Object) int32 {
	g.Trace.Objects = append(g.Trace.Objects, o)
	return int32(len(g.Trace.Objects) - 1)
}

func (g *generator) request(at float64, edge, object int32) {
	g.Trace.Requests = append(g.Trace.Requests, Request{at, g.Trace.Objects[object].Bytes, edge, object})
}

// ranks draws from Zipf's law, whose exponent may be 1 or less.
type ranks []float64

func newRanks(n int, alpha float64) ranks {
	r, sum := make(ranks, n), 0.0
	for i := range r {
		sum += math.Pow(float64(i+1), -alpha)
		r[i] = sum
	}
	return r
}

func (r ranks) draw(random *rand.Rand) int {
	rank, _ := slices.BinarySearch(r, random.Float64()*r[len(r)-1])
	return rank
}

// zipf makes independent requests. Each object has a folder of its own, so that
// none is taken for the next segment of another.
func (g *generator) zipf() {
	fresh := func() int32 {
		size := float64(g.Size) * math.Pow(g.SizeRange, -g.random.Float64())
		return g.add(Object{Path: "objects/" + strconv.Itoa(len(g.Trace.Objects)) + "/video.mp4", Bytes: max(1, int64(size))})
	}
	popular, byRank := newRanks(g.Spec.Objects, *g.Alpha), make([]int32, g.Spec.Objects)
	for rank := range byRank {
		byRank[rank] = fresh()
	}
	g.Trace.Requests = slices.Grow(g.Trace.Requests, g.Spec.Requests)
	for i, at := 1, 0.0; i <= g.Spec.Requests; i++ {
		at += g.random.ExpFloat64() * g.seconds() / float64(g.Spec.Requests)
		if g.request(at, g.anyEdge(), byRank[popular.draw(g.random)]); g.ChurnEvery > 0 && i%g.ChurnEvery == 0 {
			byRank[g.random.IntN(len(byRank))] = fresh()
		}
	}
}

// catchUp makes channels whose segments are each watched by some viewers, after
// an exponential lag.
func (g *generator) catchUp() {
	step := time.Duration(g.Segment).Seconds() / float64(g.Channels)
	segments, lag := max(1, g.Spec.Requests/g.Viewers), g.Lag*g.storage/float64(g.Size)*step
	for n := 0; n < segments && g.has(float64(segments-n)); n++ {
		object := g.add(Object{Path: "channels/" + strconv.Itoa(n%g.Channels) + "/" + strconv.Itoa(n/g.Channels) + ".m4s", Bytes: int64(g.Size)})
		for range g.Viewers {
			if at := float64(n)*step + lag*g.random.ExpFloat64(); at < float64(segments)*step {
				g.request(at, g.anyEdge(), object)
			}
		}
	}
}
