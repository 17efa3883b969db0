package experiment

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/sim"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// mostRuns bounds the results, which are held in memory.
const mostRuns = 10_000

var errColumns = errors.New("columns are those of a trace; name its file, or leave them out")

// complete returns the experiment with all its defaults, if it can be run.
func (e *Experiment) complete() (*Experiment, error) {
	var faults []error
	full := e.check(func(_ string, err error) { faults = append(faults, err) })
	return full, errors.Join(faults...)
}

// check reports each fault with the path of its value in a file, and fills in a copy's defaults.
func (e *Experiment) check(fault func(path string, err error)) *Experiment {
	each := func(key string, n int, check func(i int) error) {
		for i := range min(n, mostRuns) {
			if err := check(i); err != nil {
				fault(fmt.Sprintf("%s[%d]", key, i), err)
			}
		}
	}
	each("strategies", len(e.Strategies), func(i int) error {
		return sim.Config{Fleet: e.Fleet, Strategy: e.Strategies[i : i+1].expand()[0]}.Check()
	})
	each("failures", len(e.Failures), func(i int) error { return e.Failures[i].Check(e.Fleet) })
	each("sizes", len(e.Sizes), func(i int) error {
		if (e.Sizes[i].Each > 0) != (e.Sizes[0].Each > 0) {
			return fmt.Errorf("the sizes %s and %s are not alike; give only multiples, or only capacities", e.Sizes[0], e.Sizes[i])
		}
		return once("size", e.Sizes, i)
	})
	each("seeds", len(e.Seeds), func(i int) error { return once("seed", e.Seeds, i) })
	if err := checkWarmup(e.Warmup); err != nil {
		fault("warmup", err)
	}
	if e.Lab.Viewers < 0 {
		fault("lab.viewers", fmt.Errorf("there cannot be %d viewers; give a number above zero", e.Lab.Viewers))
	}
	full := e.withDefaults()
	each("workloads", len(full.Workloads), func(i int) (err error) {
		w := &full.Workloads[i]
		if err := checkWarmup(w.Warmup); err != nil {
			return err
		} else if *w, err = w.complete(e.Warmup); err != nil {
			return err
		} else if w.Trace == stdin && len(full.Seeds) > 1 {
			return errors.New("a trace is read once for each seed, which stdin does not allow; save it as a file")
		} else if slices.ContainsFunc(full.Workloads[:i], func(other Workload) bool { return other.Name == w.Name }) {
			return fmt.Errorf("two workloads are called %q; give each its own \"name: ...\"", w.Name)
		}
		return nil
	})
	if runs := full.runs(); runs > mostRuns {
		fault("seeds", fmt.Errorf("that makes %d runs, and the limit is %d; use fewer seeds, sizes or strategies", runs, mostRuns))
	}
	return full
}

func (e *Experiment) runs() int {
	return len(e.Workloads) * len(e.Strategies) * len(e.Sizes) * len(e.Seeds)
}

func once[T comparable](what string, list []T, i int) error {
	if slices.Contains(list[:i], list[i]) {
		return fmt.Errorf("the %s %v is listed twice; remove one", what, list[i])
	}
	return nil
}

func checkWarmup(share *fleet.Share) error {
	if share != nil && *share >= 1 {
		return errors.New("a warm-up of 1 leaves nothing to count; give a smaller share, such as 0.5")
	}
	return nil
}

func (w Workload) checkTrace() error {
	if !reflect.DeepEqual(w.Spec, workload.Spec{Size: w.Size, SizeRange: w.SizeRange, Catalogue: w.Catalogue}) {
		return fmt.Errorf("%s is replayed as it is; of a generated workload's settings, it takes only size, size_range and catalogue", w.Trace)
	} else if _, err := os.Stat(w.Trace); err != nil && w.Trace != stdin {
		return fmt.Errorf("the trace cannot be read: %w", err)
	}
	return nil
}
