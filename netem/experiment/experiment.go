// Package experiment runs every combination of workloads, strategies, sizes and
// seeds, in the simulator or in the lab, and sums up what came of them.
package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/sim"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// An Experiment says what to run. What it leaves out has a default.
type Experiment struct {
	File       string   // The one that it was read from.
	FleetName  string   // The fleet's file, or its generator.
	FleetNotes []string // What the generator guessed.
	Fleet      *fleet.Fleet
	Workloads  []Workload
	Strategies Strategies
	Sizes      []Size
	Seeds      Seeds
	Warmup     *fleet.Share
	Failures   []sim.Failure
	Lab        Lab
}

// Lab is what only a run of real nodes needs.
type Lab struct {
	Duration fleet.Duration `json:"duration" yaml:"duration"`
	Viewers  int            `json:"viewers" yaml:"viewers"`
}

// A Workload is generated from its Spec, or else read from a Trace. A trace has
// a use only for the Spec's Size, SizeRange and Catalogue.
type Workload struct {
	Name          string   `json:"name" yaml:"name"`
	Trace         string   `json:"trace,omitempty" yaml:"trace"`
	Columns       []string `json:"columns,omitempty" yaml:"columns,omitempty"`
	workload.Spec `yaml:",inline"`
	Warmup        *fleet.Share `json:"warmup" yaml:"warmup"` // In place of the experiment's.
}

// UnmarshalText reads a workload that is only the name of a kind.
func (w *Workload) UnmarshalText(text []byte) error {
	*w = Workload{Kind: string(text)}
	return nil
}

// Set reads one value as if the file had it under a key.
func (w *Workload) Set(key, value string) error {
	if value == "0" && key != "alpha" && key != "releases" { // A Spec would take it for the default.
		return errors.New("give a number above zero")
	}
	return fleet.Decode("", fmt.Appendf(nil, "%s: %q", key, value), w).Err()
}

// Choose keeps only the workloads of a name. If there is none, the name is that of a kind to generate.
func (e *Experiment) Choose(name string) {
	e.Workloads = or(slices.DeleteFunc(e.Workloads, func(w Workload) bool {
		w, _ = w.complete(nil) // Its faults are for later.
		return w.Name != name
	}), Workload{Kind: name})
}

// stdin stands for a trace that is piped in.
const stdin = "-"

// A trace is counted whole, so that its figures add up to those of the log that it came from.
const generatedWarmup, traceWarmup fleet.Share = 0.5, 0

// complete returns the workload with its defaults.
func (w Workload) complete(warmup *fleet.Share) (_ Workload, err error) {
	if w.Trace != "" {
		w.Name, w.Warmup = cmp.Or(w.Name, filepath.Base(w.Trace)), cmp.Or(w.Warmup, warmup, new(traceWarmup))
		return w, w.checkTrace()
	}
	if len(w.Columns) > 0 {
		return w, errColumns
	}
	w.Spec, err = w.Complete()
	w.Name, w.Warmup = cmp.Or(w.Name, w.Kind), cmp.Or(w.Warmup, warmup, new(generatedWarmup))
	return w, err
}

// requests makes or reads the trace of a seed, for the fleet at its own size.
func (w Workload) requests(f *fleet.Fleet, seed uint64) (*workload.Trace, error) {
	if w.Trace != "" {
		source := workload.Source{File: w.Trace, Columns: w.Columns, Size: w.Size, SizeRange: w.SizeRange, Catalogue: w.Catalogue}
		return workload.Read(source, sim.NetworkOf(f), seed)
	}
	return workload.Generate(w.Spec, sim.NetworkOf(f), seed)
}

// withDefaults returns a copy in which no list is empty.
func (e Experiment) withDefaults() *Experiment {
	e.Workloads = or(e.Workloads, Workload{})
	e.Strategies = or(e.Strategies, e.Fleet.Strategy).expand()
	e.Sizes = or(e.Sizes, Size{Times: 1})
	e.Seeds = or(e.Seeds, 1)
	return &e
}

func or[List ~[]T, T any](list List, fallback T) List {
	if len(list) == 0 {
		return List{fallback}
	}
	return slices.Clone(list)
}
