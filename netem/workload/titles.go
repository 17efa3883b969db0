package workload

import (
	"fmt"
	"math"
	"time"
)

const (
	// Of those who start a title, some only try it, and some watch it to its end.
	// The rest leave anywhere.
	triers, triedShare, finishers = 0.35, 0.1, 0.35
	// switching is a viewer's chance, at each segment, of going to the next rendition up or down.
	switching = 0.02
	// A day's viewing peaks at primeTime, in hours, when it is 1+swing times the mean.
	primeTime, swing = 21, 0.9
	// A release comes out at releaseTime, and keeps afterglow of its viewers from one day to the next.
	releaseTime, afterglow = 20, 0.4
	// stay is how long a live viewer stays on average, and behind how many segments late one can be.
	stay, behind = 20 * time.Minute, 2
)

func (g *generator) addTitle(t Title) int32 {
	t.First, t.Seconds = int32(len(g.Trace.Objects)), time.Duration(g.Segment).Seconds()
	complexity := make([]float64, t.Segments) // A scene is hard to encode at every bitrate.
	for i := range complexity {
		complexity[i] = 0.8 + 0.4*g.random.Float64()
	}
	for rendition, rate := range g.Bitrates {
		t.Bitrates = append(t.Bitrates, int64(rate))
		for segment, factor := range complexity {
			g.add(Object{
				Path: fmt.Sprintf("%s%d/%d.m4s", t.Path, rendition, segment), Bytes: max(1, int64(factor*float64(rate)*t.Seconds/8)),
				Live: t.Live, Release: t.Released > 0,
			})
		}
	}
	g.Titles = append(g.Titles, t)
	return int32(len(g.Titles) - 1)
}

// watch makes the requests of a session, up to a time.
func (g *generator) watch(s Session, until float64) {
	t, top := g.Titles[s.Title], len(g.Bitrates)-1
	usual := top // Each rendition has half the viewers of the one above.
	for usual > 0 && g.random.IntN(2) == 0 {
		usual--
	}
	s.Segments = int(max(0, min(float64(s.Segments), math.Ceil((until-s.Time)/t.Seconds))))
	for i, rendition := 0, usual; i < s.Segments; i++ {
		g.request(s.Time+float64(i)*t.Seconds, s.Edge, t.Object(rendition, s.First+i))
		if rendition != usual && g.random.Float64() < 10*switching {
			rendition = usual
		} else if g.random.Float64() < switching {
			rendition = min(max(rendition+2*g.random.IntN(2)-1, 0), top)
		}
	}
	if s.Segments > 0 {
		g.Sessions = append(g.Sessions, s)
	}
}

func (g *generator) start(at float64, title int32) {
	share := 1.0
	if kind := g.random.Float64(); kind < triers {
		share = triedShare * g.random.Float64()
	} else if kind > triers+finishers {
		share = g.random.Float64()
	}
	g.watch(Session{Time: at, Edge: g.anyEdge(), Title: title, Segments: int(math.Ceil(share * float64(g.Titles[title].Segments)))}, g.seconds())
}

// sessions makes viewers of a catalogue. With releases, they follow the hours of
// the day, and new titles come out each evening.
func (g *generator) sessions() {
	var rate float64
	for _, r := range g.Bitrates {
		rate += float64(r)
	}
	titles := max(1, math.Round(g.Catalogue*g.storage/(float64(g.Segments)*time.Duration(g.Segment).Seconds()*rate/8)))
	if !g.has((titles + float64(g.NewTitles)*(1+g.seconds()/86400)) * float64(g.Segments*len(g.Bitrates))) {
		return
	}
	for i := range int(titles) {
		g.addTitle(Title{Path: fmt.Sprintf("titles/%d/", i), Segments: max(1, int(float64(g.Segments)*(0.5+g.random.Float64())))})
	}
	for at := releaseTime * 3600.0; g.Releases != nil && *g.Releases > 0 && at < g.seconds(); at += 86400 {
		for range g.NewTitles {
			g.addTitle(Title{Path: fmt.Sprintf("titles/%d/", len(g.Titles)), Segments: g.Segments, Released: at})
		}
	}
	for popular := newRanks(int(titles), *g.Alpha); len(g.Trace.Requests) < g.Spec.Requests; {
		at, title := g.random.Float64()*g.seconds(), popular.draw(g.random)
		if g.Releases != nil {
			if g.random.Float64()*(1+swing) > 1+swing*math.Cos(2*math.Pi*(at/3600-primeTime)/24) {
				continue
			}
			chance, left := float64(*g.Releases), g.random.Float64()
			for latest := int(math.Floor((at/3600 - releaseTime) / 24)); latest >= 0 && left >= 0; latest, chance = latest-1, chance*afterglow {
				if left -= chance; left < 0 {
					title = int(titles) + latest*g.NewTitles + g.random.IntN(g.NewTitles)
				}
			}
		}
		g.start(at, int32(title))
	}
}

// premiere brings out one title, once independent requests have filled the caches.
// Its viewers come within minutes.
func (g *generator) premiere() {
	const after, within = 0.6, 0.03 // Of the whole time.
	if g.zipf(); !g.has(float64(g.Segments * len(g.Bitrates))) {
		return
	}
	title := g.addTitle(Title{Path: "premiere/", Segments: g.Segments, Released: after * g.seconds()})
	for range g.Viewers {
		g.start((after+within*g.random.ExpFloat64())*g.seconds(), title)
	}
}

// live makes channels whose viewers are at most a few segments behind the newest.
func (g *generator) live() {
	step := time.Duration(g.Segment).Seconds()
	segments := math.Ceil(g.seconds() / step)
	if !g.has(segments * float64(g.Channels*len(g.Bitrates))) {
		return
	}
	for i := range g.Channels {
		g.addTitle(Title{Path: fmt.Sprintf("live/%d/", i), Segments: int(segments), Live: true})
	}
	for popular := newRanks(g.Channels, *g.Alpha); len(g.Trace.Requests) < g.Spec.Requests; {
		first, length := g.random.IntN(int(segments)), math.Ceil(g.random.ExpFloat64()*stay.Seconds()/step)
		g.watch(Session{
			Time: (float64(first) + behind*g.random.Float64()) * step, Edge: g.anyEdge(), Title: int32(popular.draw(g.random)),
			First: first, Segments: int(min(length, segments-float64(first))),
		}, math.Inf(1))
	}
}
