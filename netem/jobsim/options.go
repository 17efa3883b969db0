package jobsim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// The limits of a simulation.
const (
	MostMachines = 5000
	MostSlots    = 64
	MostTypes    = 16
	MostUsers    = 1000
	MostDays     = 366
	MostSeeds    = 100
	MostTasks    = 20_000_000 // Of one run.
	mostKept     = 50_000_000 // Sojourn times of all runs together.
)

var errBacklog = fmt.Errorf("more than %d jobs wait at one time, which is the limit; lower --load, or take a part of the trace", schedule.MostJobs)

// Oracle is the scheduler that only a simulator can have.
const Oracle = "oracle"

// Options say what to simulate. Their names are those of the flags. Zero is the default.
type Options struct {
	// Either a trace or the name of a workload to generate.
	Trace    *Trace `json:"-"`
	Workload string `json:"workload"`

	Schedulers []string `json:"schedulers"`
	Seeds      []uint64 `json:"seeds"`
	// Load is the share of the slots that a trace's jobs are scaled to fill.
	Load float64 `json:"load,omitempty"`

	Fluid bool `json:"fluid"`
	// SizeError is the sigma of the log-normal error in the sizes of the fluid model.
	SizeError float64 `json:"size_error,omitempty"`

	Cluster Cluster `json:"cluster,omitzero"`
	// Budget is that of each workflow, as a multiple of its cost on the slowest machines.
	Budget float64 `json:"budget,omitempty"`
}

func (o *Options) generator() (g generator, found bool) {
	i := slices.IndexFunc(generators, func(g generator) bool { return g.name == o.Workload })
	if i < 0 || o.Trace != nil {
		return generator{cluster: Cluster{Machines: 50, Slots: 4, Types: 1, Users: 1}}, false
	}
	return generators[i], true
}

// complete checks the options, and fills in the defaults.
func (o *Options) complete() error {
	g, generated := o.generator()
	if o.Trace != nil {
		o.Workload = o.Trace.File
	} else if !generated {
		return fmt.Errorf("%q is no workload; use one of %s, or name a trace", o.Workload, strings.Join(Workloads(), ", "))
	}
	if len(o.Seeds) == 0 {
		o.Seeds = []uint64{1}
	}
	switch {
	case generated && (o.Fluid || o.Load != 0):
		return errors.New("--fluid and --load are for a trace; leave them out, or name one")
	case !(o.Load >= 0 && o.Load <= 10):
		return fmt.Errorf("--load cannot be %v; use a share above 0, as in 0.9, and at most 10", o.Load)
	case o.Budget != 0 && g.name != "workflows":
		return errors.New("--budget is for --workload workflows; leave it out")
	case o.Fluid:
		return o.completeFluid()
	case o.SizeError != 0:
		return errors.New("--size-error needs --fluid; on machines, schedulers make their own estimates")
	case !(o.Budget >= 0 && o.Budget <= 1000):
		return fmt.Errorf("--budget cannot be %v; use a multiple of the cheapest cost, as in 1.5, and at most 1000", o.Budget)
	case !generated && o.Trace.span() > MostDays*24*3600:
		return fmt.Errorf("%s spans %.0f days, and on machines the limit is %d; take a part of it, or give the unit of its times, as in --columns arrival:ms",
			o.Workload, o.Trace.span()/(24*3600), MostDays)
	case !generated:
		o.Load = cmp.Or(o.Load, 0.7)
	}
	return cmp.Or(o.Cluster.complete(g.cluster), o.completeSchedulers(append(schedule.Names(), Oracle)))
}

func (o *Options) completeFluid() error {
	o.Load = cmp.Or(o.Load, 0.9)
	if o.Cluster != (Cluster{}) {
		return errors.New("--fluid has one server; leave out --machines, --slots, --types and --users")
	} else if !(o.SizeError >= 0 && o.SizeError <= 10) {
		return fmt.Errorf("--size-error cannot be %v; use a sigma from 0 to 10, as in 0.5", o.SizeError)
	}
	return o.completeSchedulers(FluidSchedulers)
}

func (o *Options) completeSchedulers(all []string) error {
	if len(o.Schedulers) == 0 {
		o.Schedulers = []string{schedule.Default}
	}
	var chosen []string
	for _, name := range o.Schedulers {
		names := []string{strings.TrimSpace(name)}
		switch plain := strings.ToLower(names[0]); {
		case plain == "all":
			names = all
		case slices.Contains(all, plain):
			names[0] = plain
		case o.Fluid:
			return fmt.Errorf("%q is no scheduler of the fluid model; use one of %s, with no settings, or leave out --fluid", name, strings.Join(all, ", "))
		case plain == "srpt":
			return errors.New("srpt needs the sizes of jobs in advance; add --fluid")
		case plain == "":
			return errors.New("--scheduler lacks a name; put one before and after each comma")
		default:
			if _, err := schedule.New(name, nil); err != nil {
				return err
			}
		}
		for _, name := range names {
			if !slices.Contains(chosen, name) {
				chosen = append(chosen, name)
			}
		}
	}
	o.Schedulers = chosen
	return nil
}

func (c *Cluster) complete(usual Cluster) error {
	*c = Cluster{cmp.Or(c.Machines, usual.Machines), cmp.Or(c.Slots, usual.Slots), c.Types, cmp.Or(c.Users, usual.Users)}
	c.Types = cmp.Or(c.Types, min(usual.Types, c.Machines))
	for _, flag := range []struct {
		name        string
		value, most int
	}{{"machines", c.Machines, MostMachines}, {"slots", c.Slots, MostSlots}, {"types", c.Types, min(MostTypes, c.Machines)}, {"users", c.Users, MostUsers}} {
		if flag.value < 1 || flag.value > flag.most {
			return fmt.Errorf("--%s cannot be %d; use from 1 to %d", flag.name, flag.value, flag.most)
		}
	}
	return nil
}
