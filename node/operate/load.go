package operate

import (
	"math"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

const (
	// highLoad is what an edge holds its load to, by shedding viewers.
	highLoad = 0.9
	// shedGain is the share of viewers shed in a second, for each unit of load
	// above that. It is low because players follow only after a steering interval.
	shedGain = 0.1
	// smoothing is about the length of a segment, as players fetch in bursts.
	smoothing = 4 * time.Second
)

// A Reading is a node's state and its totals so far.
type Reading struct {
	Problem          error
	LinksDown        []string
	LinkFaults       map[string]string
	Remarks          []string // On the last reload.
	Capacity, Stored int64

	Requests, Bytes              int64 // For players.
	LastAnswer                   time.Time
	Connections, MostConnections int
	CPU                          time.Duration // Divided by the cores; 0 if other nodes share it.
}

// Load is how busy a node is.
type Load struct {
	Requests float64 `json:"requests_per_second"`
	Egress   float64 `json:"bits_per_second"` // To players.
	// Used is the largest of its shares of bandwidth, connections and CPU.
	Used float64 `json:"load"`
	// Shed is the share of its viewers that should go elsewhere.
	Shed float64 `json:"shed"`
	// Idle is the time since it last served a player or a neighbour.
	Idle float64 `json:"idle_seconds"`
}

// A gauge turns readings into Load.
type gauge struct {
	Load
	last       Reading
	at, served time.Time
}

func (g *gauge) take(r Reading, bandwidth fleet.Rate, now time.Time) {
	last, seconds := g.last, now.Sub(g.at).Seconds()
	first := g.at.IsZero()
	if g.last, g.at = r, now; first || r.Bytes != last.Bytes {
		g.served = now
	}
	if first || seconds <= 0 {
		return
	}
	g.Idle = max(0, min(now.Sub(g.served), now.Sub(r.LastAnswer)).Seconds())
	bits := 8 * float64(r.Bytes-last.Bytes) / seconds
	used := max((r.CPU-last.CPU).Seconds()/seconds, float64(r.Connections)/float64(max(r.MostConnections, 1)))
	if bandwidth > 0 {
		const mostBelieved = 10 // Or one burst would be felt for minutes.
		used = max(used, min(bits/float64(bandwidth), mostBelieved))
	}
	weight := 1 - math.Exp(-seconds/smoothing.Seconds())
	g.Requests += weight * (float64(r.Requests-last.Requests)/seconds - g.Requests)
	g.Egress += weight * (bits - g.Egress)
	g.Used += weight * (used - g.Used)
	g.Shed = min(max(g.Shed+shedGain*(g.Used-highLoad)*seconds, 0), 1)
}
