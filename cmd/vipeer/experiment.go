package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/report"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// experimentFlags are what sim and lab have in common. They override an experiment file.
type experimentFlags struct {
	workload, trace, csv, out string
	settings                  [][2]string // Of the workloads, by their keys in the file.
	strategies                experiment.Strategies
	sizes                     []experiment.Size
	seed                      *uint64
	seeds                     experiment.Seeds
	warmup                    *fleet.Share
	lab                       experiment.Lab
	asJSON                    *bool
}

var workloadFlags = [][2]string{
	{"requests", "about this `NUMBER` of requests"},
	{"duration", "the `TIME` over which requests come"},
	{"alpha", "the `EXPONENT` of Zipf's law"},
	{"objects", "the `NUMBER` of objects"},
	{"size", "the `SIZE` of an object, or of the largest"},
	{"size-range", "the `RATIO` of the largest size to the smallest"},
	{"churn-every", "the `NUMBER` of requests after which a new object replaces one"},
	{"catalogue", "the size of all titles, as a `MULTIPLE` of the fleet's storage"},
	{"segments", "the `NUMBER` of segments of an average title"},
	{"segment", "the `TIME` that a segment plays"},
	{"bitrates", "the `RATES` of a title's renditions"},
	{"viewers", "the `NUMBER` who watch a premiere, or each segment of catch-up TV"},
	{"channels", "the `NUMBER` of live or catch-up channels"},
	{"lag", "how far catch-up viewers are behind, as a `SHARE` of the fleet's storage"},
	{"releases", "the `SHARE` of a day's viewing that goes to that day's new titles"},
	{"new-titles", "the `NUMBER` of titles that come out each day"},
	{"columns", "the `COLUMNS` of a trace, where its header does not tell"},
}

// addExperimentFlags adds them to a command. In the lab, --duration and --viewers
// are the lab's own, and the workload's are --workload-duration and --workload-viewers.
func addExperimentFlags(c *cobra.Command, inLab bool) *experimentFlags {
	f, flags := &experimentFlags{}, c.Flags()
	flags.SortFlags = false
	flags.Func("strategy", "`NAMES` to compare, or all (default: the fleet's)", func(text string) error {
		more, err := experiment.ParseList[fleet.Caching](text)
		f.strategies = append(f.strategies, more...)
		return err
	})
	flags.Func("sizes", "`SIZES` to compare: multiples of each node's capacity, as in 0.5,1,2, or capacities, as in 1GiB,4GiB", func(text string) error {
		more, err := experiment.ParseList[experiment.Size](text)
		f.sizes = append(f.sizes, more...)
		return err
	})
	f.seed = flags.Uint64("seed", 1, "the `NUMBER` of the only seed, or of the first of --seeds")
	addTextFlag(c, &f.seeds, "seeds", "COUNT", "", "repeat each run with so many seeds, for confidence intervals")
	flags.Func("warmup", "the `SHARE` of the requests that is not counted (default 0.5; of a trace, 0)", func(text string) error {
		f.warmup = new(fleet.Share)
		return f.warmup.UnmarshalText([]byte(text))
	})
	if inLab {
		addTextFlag(c, &f.lab.Duration, "duration", "TIME", "", "the longest that each run's workload lasts")
		flags.IntVar(&f.lab.Viewers, "viewers", 0, "the highest `NUMBER` of viewers at one time")
	}
	f.asJSON = addJSONFlag(c)
	flags.StringVar(&f.csv, "csv", "", "write a row for each run to this `FILE`")
	flags.StringVar(&f.out, "out", "", "write an HTML report, its plots, and JSON and CSV into this `DIR`")
	flags.StringVar(&f.trace, "trace", "", "replay the trace or viewing log in this `FILE`")
	flags.StringVar(&f.workload, "workload", "", "the `NAME` of one of the experiment's, or a kind: "+strings.Join(workload.Kinds(), ", "))
	c.MarkFlagsMutuallyExclusive("trace", "workload")
	for _, setting := range workloadFlags {
		key, name := setting[0], setting[0]
		if flags.Lookup(name) != nil {
			name = "workload-" + name
		}
		flags.Func(name, "workload: "+setting[1], func(text string) error {
			f.settings = append(f.settings, [2]string{key, text})
			return new(experiment.Workload).Set(key, text)
		})
	}
	return f
}

func oneExperiment(c *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one fleet file or experiment file, as in `%s fleet.yaml`", c.CommandPath())
	}
	return nil
}

// load reads a fleet or experiment file and applies the flags.
func (f *experimentFlags) load(c *cobra.Command, file string) (*experiment.Experiment, error) {
	e, err := experiment.Load(file)
	if err != nil {
		return nil, err
	}
	switch {
	case f.trace != "":
		e.Workloads = []experiment.Workload{{Trace: f.trace}}
	case f.workload != "":
		e.Choose(f.workload)
	case len(e.Workloads) == 0 && len(f.settings) > 0:
		e.Workloads = make([]experiment.Workload, 1)
	}
	for i := range e.Workloads {
		for _, setting := range f.settings {
			_ = e.Workloads[i].Set(setting[0], setting[1]) // Its flag has checked it.
		}
		e.Workloads[i].Warmup = cmp.Or(f.warmup, e.Workloads[i].Warmup)
	}
	if f.strategies != nil {
		e.Strategies = f.strategies
	}
	if f.sizes != nil {
		e.Sizes = f.sizes
	}
	if c.Flags().Changed("seed") {
		if strings.Contains(c.Flag("seeds").Value.String(), ",") {
			return nil, errors.New("--seeds lists the seeds; leave out --seed, or give --seeds a count")
		}
		e.Seeds = experiment.SeedsFrom(*f.seed, max(1, len(f.seeds)))
	} else if f.seeds != nil {
		e.Seeds = f.seeds
	}
	e.Warmup = cmp.Or(f.warmup, e.Warmup)
	e.Lab = experiment.Lab{Duration: cmp.Or(f.lab.Duration, e.Lab.Duration), Viewers: cmp.Or(f.lab.Viewers, e.Lab.Viewers)}
	return e, cmp.Or(spareInputs(e, f.csv), f.makeFolders())
}

// spareInputs refuses an output file that the experiment reads.
func spareInputs(e *experiment.Experiment, output string) error {
	inputs := []string{e.File, e.FleetName}
	for _, w := range e.Workloads {
		inputs = append(inputs, w.Trace)
	}
	written, _ := os.Stat(output)
	for _, input := range inputs {
		if read, err := os.Stat(input); err == nil && os.SameFile(read, written) {
			return fmt.Errorf("%s is an input, and would be overwritten; name another file", output)
		}
	}
	return nil
}

// makeFolders finds out before the runs, which may take hours, that their results have nowhere to go.
func (f *experimentFlags) makeFolders() error {
	for _, dir := range []string{cmp.Or(f.out, "."), filepath.Dir(f.csv)} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return fmt.Errorf("the results cannot be written: %w", err)
		}
	}
	return nil
}

// show prints the results, and writes the files that were asked for.
func (f *experimentFlags) show(c *cobra.Command, results *experiment.Results) (err error) {
	if *f.asJSON {
		err = printJSON(c.OutOrStdout(), results.JSON())
	} else {
		_, err = fmt.Fprint(c.OutOrStdout(), report.Text(results))
	}
	if err == nil && f.csv != "" {
		err = os.WriteFile(f.csv, report.CSV(results), 0o644)
	}
	if err == nil && f.out != "" {
		if err = report.Write(f.out, results); err == nil {
			c.PrintErrln("Wrote", filepath.Join(f.out, report.Page))
		}
	}
	return err
}
