// Package lab runs a fleet as real processes, each in a network namespace of its
// own, on links with the rate, delay and loss of the fleet file.
package lab

import (
	"cmp"
	"errors"
	"fmt"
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

// The limits of a run.
const (
	longestRun  = 24 * time.Hour
	mostViewers = 10_000
	mostNodes   = 250 // Each has one byte of an address.
	mostLinks   = 1000
)

// InsideCommand is the argument with which Run starts this same program inside the
// lab. The program must then call Inside.
const InsideCommand = "lab-inside"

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

// Playing is the last stage, in which the workload runs and any prompt is open.
const Playing = "playing"

// Progress is how far a run is.
type Progress struct {
	Stage          string
	Elapsed, Total time.Duration // Of the workload, once it has begun.
}

// Check says what is wrong with all but the Trace, if anything.
func (c Config) Check() error {
	switch {
	case c.Duration < 0 || c.Duration > longestRun:
		return fmt.Errorf("a lab cannot last %v; give a duration of up to %v", c.Duration, longestRun)
	case c.Viewers < 0 || c.Viewers > mostViewers:
		return fmt.Errorf("a lab cannot have %d viewers at once; give 1 to %d", c.Viewers, mostViewers)
	case len(c.Fleet.Nodes) > mostNodes || len(c.Fleet.Links) > mostLinks:
		return fmt.Errorf("a lab can have %d nodes and %d links, not %d and %d; simulate this fleet instead",
			mostNodes, mostLinks, len(c.Fleet.Nodes), len(c.Fleet.Links))
	case len(c.Fleet.With(fleet.Edge)) == 0:
		return errors.New("a lab needs viewers; give a node the role edge")
	case sim.Plans(c.Strategy):
		return errors.New("plans take days, which only the simulator has; leave out the setting plan")
	case c.Prompt && !c.Mininet:
		return errors.New("the prompt is Mininet's; run the lab on Mininet to have it")
	}
	return sim.Config{Fleet: c.Fleet, Strategy: c.Strategy, Scale: c.Scale, Warmup: c.Warmup, Failures: c.Failures}.Check()
}

// A job is what the inside of a lab needs to know.
type job struct {
	Fleet           []byte // The lab's own fleet file.
	Script          *script
	Failures        []sim.Failure
	Viewers         int
	Seed            uint64
	Mininet, Prompt bool
}

func (c Config) job() (_ *job, err error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	c.Duration, c.Viewers = cmp.Or(c.Duration, DefaultDuration), cmp.Or(c.Viewers, DefaultViewers)
	j := &job{Failures: c.Failures, Viewers: c.Viewers, Seed: c.Seed, Mininet: c.Mininet, Prompt: c.Prompt}
	if j.Script, err = c.script(); err != nil {
		return nil, err
	}
	j.Fleet, err = fleet.Format(c.labFleet())
	return j, err
}
