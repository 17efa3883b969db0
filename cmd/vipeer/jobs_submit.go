package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
	"github.com/vipeer-cdn/vipeer/planner/jobs/cluster"
	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
)

// unixTime is a flag that takes Unix seconds or a date.
type unixTime int64

func (t *unixTime) UnmarshalText(text []byte) error {
	seconds, isTime := table.ParseTime(string(text))
	if *t = unixTime(math.Floor(seconds)); !isTime {
		return errors.New("write Unix seconds, or a date as in 2024-01-31 or 2024-01-31T20:15:00+01:00")
	}
	return nil
}

// addJobFlags adds the settings of jobs, and returns how to read their logs.
func addJobFlags(c *cobra.Command, s *steps.Settings) *demand.Options {
	flags, reading := c.Flags(), &demand.Options{Note: func(text string) { c.PrintErrln("note:", text) }}
	flags.SortFlags = false
	flags.IntVar(&s.Top, "top", 0, "list up to `K` titles for each region (default 500), title or user (10); in a forecast, split so many by region (50000)")
	addTextFlag(c, (*unixTime)(&s.From), "from", "TIME", "", "leave out what happened before")
	addTextFlag(c, (*unixTime)(&s.Until), "until", "TIME", "", "leave out what happened then or later; a forecast starts there")
	flags.BoolVar(&s.ByRegion, "by-region", false, "count the users of each region to whom a title is recommended")
	addTextFlag(c, &s.Horizon, "horizon", "TIME", "", "how far a forecast looks (default: by the log's tempo)")
	addTextFlag(c, &s.Every, "every", "TIME", "", "the periods of a traffic report (default 1h)")
	flags.Uint64Var(&s.Seed, "seed", 0, "the `SEED` of a placement's random choices (default 1)")
	flags.IntVar(&s.Generations, "generations", 0, "end demes after `N` generations (default: when they stall)")
	addTextFlag(c, &s.Time, "time", "TIME", "", "the longest that place searches (default: until it converges)")
	flags.Float64Var(&s.Gap, "gap", 0, "end place within this `SHARE` of its bound")
	flags.StringSliceVar(&reading.Columns, "columns", nil, "the log's `COLUMNS`, as in user,item,-,time")
	flags.BoolVar(&reading.SkipBad, "skip-bad", false, "count the rows that cannot be read, and go on")
	return reading
}

// specCommand makes a command that takes a kind of job and its files.
func specCommand(c *cobra.Command, spec *jobs.Spec, run func(jobs.Kind, []string, demand.Options) error) {
	c.Long += "\n\nThe kinds, and their flags:"
	for _, k := range jobs.Kinds {
		c.Long += fmt.Sprintf("\n  %-11s %s\n  %11s --%s", k.Name, k.Does, "", strings.ReplaceAll(strings.Join(k.Takes, " --"), "_", "-"))
	}
	reading := addJobFlags(c, &spec.Settings)
	c.Flags().IntVar(&spec.Tasks, "tasks", 0, "deal the titles or users among `N` tasks (default 8)")
	c.RunE = func(c *cobra.Command, args []string) (err error) {
		if len(args) > 0 {
			spec.Kind, args = strings.ToLower(args[0]), args[1:]
		}
		for _, name := range []string{"top", "tasks", "generations", "weight"} {
			if f := c.Flag(name); f != nil && f.Changed && f.Value.String() == "0" {
				return fmt.Errorf("--%s cannot be 0; leave it out for the default", name)
			}
		}
		kind, err := spec.KindOf()
		if err != nil {
			return err
		} else if len(args) == 0 && (!kind.TakesViews() || c.Name() == "run") {
			return fmt.Errorf("name the file that the %s job is to read, or - for stdin", kind.Name)
		} else if file := c.Flag("fleet").Value.String(); file != "" {
			if reading.Fleet, err = loadFleet(file); err != nil {
				return err
			}
		}
		return run(kind, args, *reading)
	}
}

func submitCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "submit --fleet FLEET KIND [FILE…]", Short: "Start a job on the fleet's workers",
		Long: "Starts a built-in job on some files, or without any on the fleet's own views, and prints its number.",
		Example: `  vipeer jobs submit --fleet fleet.yaml popularity --from 2027-01-01 --top 20 --wait
  vipeer jobs submit --fleet fleet.yaml traffic access.log access.log.1.gz --every 1d
  vipeer jobs submit --fleet fleet.yaml demes instance.json --generations 50 --pool research`,
	}
	job := cluster.Submission{Token: rand.Text()}
	flags, wait := addOperateFlags(c, true), c.Flags().Bool("wait", false, "wait for the job, and print its result")
	specCommand(c, &job.Spec, func(kind jobs.Kind, files []string, reading demand.Options) error {
		if err := job.Check(); err != nil {
			return err
		}
		client, err := flags.dialJobs(c)
		if err == nil && len(files) > 0 {
			showProgress("Reading and sending the input")
			job.Input, err = kind.Prepare(files, reading, client.Storer(c.Context()))
		}
		if showProgress(""); err != nil {
			return err
		}
		started, err := client.Submit(c.Context(), job)
		if err != nil {
			return err
		} else if !*wait {
			return flags.show(c, started.Job, func(p printer) { p.line("%d", started.ID) })
		}
		c.PrintErrf("Job %d has been submitted. It goes on if this command is stopped.\n", started.ID)
		if started, err = client.await(started.ID); err != nil {
			return err
		}
		return client.printResult(started)
	})
	c.Flags().StringVar(&job.User, "user", os.Getenv("USER"), "the `NAME` under which the scheduler counts it")
	c.Flags().StringVar(&job.Pool, "pool", "", "its pool or queue, by `NAME` (default: the user's)")
	c.Flags().Float64Var(&job.Weight, "weight", 1, "its `SHARE` of the slots, against other jobs'")
	c.Flags().IntVar(&job.Priority, "priority", 0, "from -10 to 10; higher goes first")
	c.Flags().IntSliceVar(&job.After, "after", nil, "the `JOBS` that must be done first")
	c.Flags().StringVar(&job.Workflow, "workflow", "", "the `NAME` of the jobs that share its budget")
	c.Flags().Float64Var(&job.Budget, "budget", 0, "what it or its workflow may `COST`, under the scheduler budget")
	return c
}

func jobsRunCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "run KIND FILE…", Short: "Run a job in this process, without a fleet",
		Long:    "Runs a built-in job on this machine's cores, and prints the result that a fleet would give.",
		Example: "  vipeer jobs run similarity ratings.dat --top 5",
	}
	var spec jobs.Spec
	asJSON := addJSONFlag(c)
	c.Flags().String("fleet", "", "the fleet `FILE` whose services map an access log's paths to titles")
	specCommand(c, &spec, func(kind jobs.Kind, files []string, reading demand.Options) error {
		folder, err := os.MkdirTemp("", "vipeer-job-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		defer removeOnSignal(folder)()
		dir := jobs.Folder(folder)
		if spec.Input, err = kind.Prepare(files, reading, dir.Store); err != nil {
			return err
		}
		result, err := spec.Local(c.Context(), dir, func(number int, stage *jobs.Stage) { showProgress(fmt.Sprintf("Stage %d, %s", number+1, stage.Map)) })
		if showProgress(""); err != nil {
			return err
		}
		if err := kind.Print(c.OutOrStdout(), jobs.Read(result, dir.Open), *asJSON); !errors.Is(err, syscall.EPIPE) {
			return err
		}
		return nil
	})
	return c
}

// removeOnSignal leaves no copy of a log behind, also when a pager stops reading.
func removeOnSignal(folder string) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		<-signals
		_ = os.RemoveAll(folder)
		os.Exit(1)
	}()
	return func() { signal.Stop(signals) }
}
