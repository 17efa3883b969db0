package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

func simCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "sim {FLEET | EXPERIMENT}",
		Short: "Simulate a fleet, and compare strategies and sizes",
		Long: "Runs the daemon's own forwarding and caching code on simulated links and time, once for each\n" +
			"workload, strategy, size and seed. Flags override an experiment file. With no workload, it\n" +
			"generates requests by Zipf's law.",
		Example: `  vipeer sim fleet.yaml --strategy all --sizes 0.5,1,2 --seeds 5 --out report
  vipeer sim fleet.yaml --trace requests.csv --warmup 0.2 --json
  vipeer sim examples/reference.yaml --out report`,
		Args: oneExperiment,
	}
	export := c.Flags().String("export", "", "write the workload's requests to this `FILE` as a trace, and run nothing")
	flags := addExperimentFlags(c, false)
	for _, output := range []string{"json", "csv", "out"} {
		c.MarkFlagsMutuallyExclusive("export", output)
	}
	// No signal is caught: there is nothing to clean up, so Ctrl-C can end the process at once.
	c.RunE = func(c *cobra.Command, args []string) error {
		e, err := flags.load(c, args[0])
		if err != nil {
			return err
		} else if *export != "" {
			return exportTrace(c, e, *export)
		}
		began, requests, sometimes := time.Now(), int64(0), rate.Sometimes{Interval: 100 * time.Millisecond}
		showProgress("Preparing the workload")
		results, err := e.Simulate(c.Context(), func(p experiment.Progress) {
			requests = p.Requests
			sometimes.Do(func() {
				left := time.Duration(float64(time.Since(began)) * (float64(p.Runs)/max(p.Done, 1e-3) - 1))
				showProgress(fmt.Sprintf("%.0f%% of %s, about %v left", 100*p.Done/float64(p.Runs), count(p.Runs, "run"), left.Round(time.Second)))
			})
		})
		if showProgress(""); err != nil {
			return err
		}
		took := time.Since(began)
		c.PrintErrf("Simulated %s requests in %v, %s a second.\n",
			humanize.Comma(requests), took.Round(time.Millisecond), humanize.Comma(int64(float64(requests)/took.Seconds())))
		return flags.show(c, results)
	}
	return c
}

func exportTrace(c *cobra.Command, e *experiment.Experiment, path string) error {
	if err := spareInputs(e, path); err != nil {
		return err
	}
	trace, err := e.Trace()
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := errors.Join(trace.Write(file), file.Close()); err != nil {
		return err
	}
	c.PrintErrf("Wrote %s requests to %s.\n", humanize.Comma(int64(len(trace.Requests))), path)
	return nil
}
