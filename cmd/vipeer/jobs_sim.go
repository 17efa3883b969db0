package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/jobsim"
	"github.com/vipeer-cdn/vipeer/netem/report"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

func jobsSimCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "sim {TRACE | --workload NAME}",
		Short: "Simulate job schedulers, and compare them",
		Long: "Runs the schedulers that real workers use on simulated machines. TRACE is a file of jobs in\n" +
			"SWIM's form, or - for stdin. With --fluid, one server that can be divided freely stands for\n" +
			"the cluster, and the sizes of jobs are known.\n\n" +
			"Schedulers: " + strings.Join(append(schedule.Names(), jobsim.Oracle), ", ") + "\n" +
			"With --fluid: " + strings.Join(jobsim.FluidSchedulers, ", ") + "\n" +
			"Workloads: " + strings.Join(jobsim.Workloads(), ", "),
		Example: `  vipeer jobs sim --workload facebook --scheduler hfsp,hfsp:preempt=wait,fair,fifo --out report
  vipeer jobs sim FB-2010.tsv --scheduler all --machines 100 --types 4
  vipeer jobs sim FB-2010.tsv --scheduler hfsp --fluid --size-error 0.5 --json`,
	}
	var o jobsim.Options
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&o.Schedulers, "scheduler", []string{schedule.Default}, "`NAMES` to compare, each with any settings, or all")
	flags.StringVar(&o.Workload, "workload", "", "generate the workload of this `NAME`")
	columns := flags.StringSlice("columns", nil, "the `COLUMNS` of a trace that has no header and is not in SWIM's order")
	flags.Float64Var(&o.Load, "load", 0, "scale a trace to fill this `SHARE` of the cluster (default 0.7; with --fluid, 0.9)")
	flags.BoolVar(&o.Fluid, "fluid", false, "use the fluid model")
	flags.Float64Var(&o.SizeError, "size-error", 0, "with --fluid, the `SIGMA` of a log-normal error in each size")
	flags.IntVar(&o.Cluster.Machines, "machines", 0, "the `NUMBER` of machines (default: the workload's; for a trace, 50)")
	flags.IntVar(&o.Cluster.Slots, "slots", 0, "the `NUMBER` of slots of a machine (default: the workload's; for a trace, 4)")
	flags.IntVar(&o.Cluster.Types, "types", 0, "the `NUMBER` of machine types (default: the workload's; for a trace, 1)")
	flags.IntVar(&o.Cluster.Users, "users", 0, "the `NUMBER` of users, each with a pool: user1, user2 and so on (default 1)")
	flags.Float64Var(&o.Budget, "budget", 0, "each workflow's budget, as a `MULTIPLE` of its cost on the slowest machines")
	seed := flags.Uint64("seed", 1, "the `NUMBER` of the only seed, or of the first of --seeds")
	seeds := flags.Int("seeds", 1, "repeat each run with this `COUNT` of seeds, for confidence intervals")
	asJSON := addJSONFlag(c)
	out := flags.String("out", "", "write an HTML report, its plots, and JSON and CSV into this `DIR`")

	c.RunE = func(c *cobra.Command, args []string) (err error) {
		if err := checkJobsSim(c, args, *seeds); err != nil {
			return err
		} else if len(args) == 1 {
			if o.Trace, err = jobsim.ReadTrace(args[0], *columns); err != nil {
				return err
			}
		}
		if *out != "" {
			if err := report.CheckJobsFolder(*out, args...); err != nil {
				return err
			}
		}
		o.Seeds = experiment.SeedsFrom(*seed, *seeds)
		showProgress("Simulating")
		results, err := jobsim.Simulate(o, func(done, runs int) { showProgress(fmt.Sprintf("%d of %s done", done, count(runs, "run"))) })
		if showProgress(""); err != nil {
			return err
		} else if *asJSON {
			err = printJSON(c.OutOrStdout(), results.JSON())
		} else {
			_, err = fmt.Fprint(c.OutOrStdout(), report.JobsText(results))
		}
		if err == nil && *out != "" {
			if err = report.WriteJobs(*out, results); err == nil {
				c.PrintErrln("Wrote", filepath.Join(*out, report.Page))
			}
		}
		return err
	}
	return c
}

// checkJobsSim refuses what jobsim.Options cannot tell from a flag that was left out.
func checkJobsSim(c *cobra.Command, traces []string, seeds int) error {
	generated := c.Flags().Changed("workload")
	if generated && len(traces) > 0 || !generated && len(traces) != 1 {
		return fmt.Errorf("name either one trace or a workload, as in `%[1]s jobs.tsv` or `%[1]s --workload facebook`", c.CommandPath())
	} else if generated && c.Flags().Changed("columns") {
		return errors.New("--columns is for a trace; leave it out")
	} else if seeds < 1 || seeds > jobsim.MostSeeds {
		return fmt.Errorf("--seeds cannot be %d; use from 1 to %d", seeds, jobsim.MostSeeds)
	}
	for _, name := range []string{"load", "machines", "slots", "types", "users", "budget"} {
		if flag := c.Flag(name); flag.Changed && flag.Value.String() == "0" {
			return fmt.Errorf("--%s cannot be 0; give a number above it, or leave the flag out", name)
		}
	}
	return nil
}
