package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/lab"
)

func labCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "lab {FLEET | EXPERIMENT}",
		Short: "Run a fleet's real nodes on emulated links, with emulated viewers",
		Long: "Runs each node as a process in a network namespace of its own, on links with the file's rate,\n" +
			"delay, jitter and loss. With no workload, two adaptive players watch at each edge. It needs Linux,\n" +
			"and root or unprivileged user namespaces. It contacts nothing outside, and leaves nothing behind.",
		Example: `  vipeer lab fleet.yaml
  vipeer lab fleet.yaml --workload sessions --duration 1m --strategy repprob,lce --out report
  vipeer lab experiment.yaml --mininet
  vipeer lab fleet.yaml --prompt`,
		Args: oneExperiment,
	}
	var options lab.Config
	c.Flags().BoolVar(&options.Mininet, "mininet", false, "have Mininet make the hosts and links")
	c.Flags().BoolVar(&options.Prompt, "prompt", false, "open Mininet's command line while the fleet runs; implies --mininet")
	flags := addExperimentFlags(c, true)
	c.RunE = func(c *cobra.Command, args []string) error {
		e, err := flags.load(c, args[0])
		if err != nil {
			return err
		}
		options.Mininet = options.Mininet || options.Prompt
		results, err := emulate(c.Context(), e, options)
		if err != nil {
			return err
		}
		return flags.show(c, results)
	}
	return c
}

// emulate shows progress, and at a signal waits until the lab has gone.
func emulate(ctx context.Context, e *experiment.Experiment, options lab.Config) (*experiment.Results, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var prompting atomic.Bool
	signals := make(chan os.Signal, 1)
	defer signal.Stop(signals)
	go func() {
		for s := range signals {
			if s != os.Interrupt || !prompting.Load() { // At the prompt, Ctrl-C stops a command.
				stop(errors.New("the lab was interrupted"))
			}
		}
	}()
	var which string
	options.Progress = func(p lab.Progress) {
		switch prompting.Store(options.Prompt && p.Stage == lab.Playing); {
		case prompting.Load():
			showProgress("")
		case p.Total > 0:
			showProgress(fmt.Sprintf("%s: %s, %v of %v", which, p.Stage, p.Elapsed, p.Total))
		default:
			showProgress(which + ": " + p.Stage)
		}
	}
	showProgress("Preparing the workload")
	defer showProgress("")
	results, err := e.Emulate(ctx, options, func(_ experiment.Point, run, runs int) {
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		which = fmt.Sprintf("Run %d of %d", run, runs)
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return results, err
}

func labInsideCommand() *cobra.Command {
	return &cobra.Command{Use: lab.InsideCommand, Hidden: true, RunE: func(*cobra.Command, []string) error { return lab.Inside() }}
}
