package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/jobs/cluster"
	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
)

func stepCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "step NAME", Short: "Run one map or reduce step from stdin to stdout, as for Hadoop Streaming",
		Long:    "Lines have cells between tabs, of which the first is the key. The steps:",
		Example: "  vipeer jobs step popularity-map < views.csv | sort | vipeer jobs step popularity-reduce --top 10",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one step; `vipeer jobs step --help` lists them")
			}
			return nil
		},
	}
	for _, s := range steps.All {
		if c.Long += fmt.Sprintf("\n  %-18s %s -> %s", s.Name, s.Reads, s.Writes); s.Side != "" {
			c.Long += "; --side is " + s.Side
		}
	}
	var call steps.Call
	side := c.Flags().String("side", "", "the `FILE` that every task of the step needs besides its input")
	fleetFile := c.Flags().String("fleet", "", "the fleet `FILE` whose services map an access log's paths to titles")
	reading := addJobFlags(c, &call.Settings)
	c.RunE = func(c *cobra.Command, args []string) error {
		step, err := steps.Named(steps.Name(args[0]))
		switch {
		case err != nil:
			return err
		case step.Side != "" && (*side == "" || *side == "-"):
			return fmt.Errorf("%s needs %s besides its input; name its file with --side", step.Name, step.Side)
		case min(call.Top, call.Generations) < 0:
			return errors.New("--top and --generations are counts; give 1 or more")
		case *fleetFile != "":
			if reading.Fleet, err = loadFleet(*fleetFile); err != nil {
				return err
			}
		}
		call.In, call.Reading, call.Side = c.InOrStdin(), *reading, func() (*table.File, error) { return table.OpenFile(*side) }
		return step.Run(c.Context(), &call, c.OutOrStdout())
	}
	return c
}

func taskCommand() *cobra.Command {
	return &cobra.Command{
		Use: cluster.TaskArguments[1], Hidden: true, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return cluster.RunTask(c.Context(), c.InOrStdin(), c.OutOrStdout())
		},
	}
}
