// Package lab runs a fleet as real processes, each in a network namespace of its
// own, on links with the rate, delay and loss of the fleet file.
package lab

import (
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/sim"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// What a Config has if it does not say.
const (
	DefaultDuration = 30 * time.Second
	DefaultViewers  = 32
)

// A Config is one run. Neither its Fleet nor its Trace is changed, so runs can share them.
type Config struct {
	Fleet    *fleet.Fleet
	Trace    *workload.Trace // With none, a few viewers watch at each edge.
	Strategy fleet.Caching   // In place of the fleet's.
	Scale    float64         // Of every node's capacity; 0 stands for 1.
	Warmup   float64         // The share of the run's requests that is not counted.
	Seed     uint64
	Failures []sim.Failure // Timed from the start of the run.

	// Duration is the longest that the workload runs. Of a longer trace, the
	// busiest part is used.
	Duration time.Duration
	// Viewers is the most players, and the most plain requests, at one time.
	Viewers int
	// Mininet has Mininet make the hosts and links.
	Mininet bool
	// Prompt opens Mininet's command line on this process's terminal. The run then
	// ends when the user leaves it.
	Prompt bool
	// Progress, unless nil, is told of each stage, and of each second of the workload.
	Progress func(Progress)
}

// Progress is how far a run is.
type Progress struct {
	Stage          string
	Elapsed, Total time.Duration // Of the workload, once it has begun.
}
