package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/planner/jobs/cluster"
)

func jobsCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "jobs", Short: "Run, inspect and simulate analytics jobs",
		Example: `  vipeer jobs submit popularity --fleet fleet.yaml --top 20 --wait
  vipeer jobs list --fleet fleet.yaml`,
		Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(submitCommand(), jobsListCommand(), watchCommand(), cancelCommand(), resultCommand(), jobsRunCommand(), stepCommand(), jobsSimCommand(), taskCommand())
	return c
}

// A jobsClient outlives the node that it calls.
type jobsClient struct {
	cluster.Client
	command *cobra.Command
	flags   *operateFlags
}

func (f *operateFlags) dialJobs(c *cobra.Command) (*jobsClient, error) {
	client, err := f.dial(c, "")
	return &jobsClient{cluster.Client{Client: client}, c, f}, err
}

// persist makes a call that can be repeated, through any node, for as long as a planner may take to come back.
func (j *jobsClient) persist(call func() (*cluster.Detail, error)) (*cluster.Detail, error) {
	const patience = time.Minute
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		job, err := call()
		if refusal, _ := errors.AsType[*operate.RefusalError](err); err == nil || refusal != nil && refusal.Status < http.StatusTooManyRequests || time.Since(began) > patience {
			return job, err
		}
		showProgress(fmt.Sprintf("Trying again: %.100v", err))
		if client, err := j.flags.dial(j.command, ""); err == nil {
			j.Close()
			j.Client.Client = client
		}
	}
}

func (j *jobsClient) await(id int) (*cluster.Detail, error) {
	defer showProgress("")
	show := func(ctx context.Context, id int) (*cluster.Detail, error) {
		return j.persist(func() (*cluster.Detail, error) { return j.Show(ctx, id) })
	}
	return cluster.Await(j.command.Context(), id, show, func(job *cluster.Detail) {
		showProgress(fmt.Sprintf("Job %d is %s: %s", id, job.State, progressOf(&job.Job)))
	})
}

func (j *jobsClient) printResult(job *cluster.Detail) error {
	kind, err := job.Spec.KindOf()
	if err = errors.Join(err, job.Err()); err != nil {
		return err
	}
	return j.Result(j.command.Context(), job.ID, func(result io.Reader) error { return kind.Print(j.command.OutOrStdout(), result, *j.flags.asJSON) })
}

func progressOf(j *cluster.Job) string {
	if j.Over() {
		return j.Error
	}
	t := j.Tasks
	return fmt.Sprintf("stage %d, %s, %.0f%%; tasks: %d done, %d running, %d suspended, %d to come", j.Stage+1, j.Step, 100*j.Progress, t.Done, t.Running, t.Suspended, t.Pending)
}

func timeTaken(j *cluster.Job) time.Duration {
	if j.Over() {
		return j.Ended.Sub(j.Submitted).Round(10 * time.Millisecond)
	}
	return time.Since(j.Submitted).Round(time.Second)
}

// oneJobCommand makes a command that takes a job's number.
func oneJobCommand(name, short string, token bool, run func(*jobsClient, int) error) *cobra.Command {
	c := &cobra.Command{Use: name + " --fleet FLEET JOB", Short: short, Example: "  vipeer jobs " + name + " --fleet fleet.yaml 12", Args: oneArgument("job", "12")}
	flags := addOperateFlags(c, token)
	c.RunE = func(c *cobra.Command, args []string) error {
		id, err := strconv.Atoi(args[0])
		if err != nil || id < 1 {
			return fmt.Errorf("%q is no job's number; `vipeer jobs list` shows them", args[0])
		}
		client, err := flags.dialJobs(c)
		if err != nil {
			return err
		}
		return run(client, id)
	}
	return c
}

func (j *jobsClient) showEnd(job *cluster.Detail) error {
	return j.flags.show(j.command, job.Job, func(p printer) {
		p.line("Job %d is over: %s after %v, with %s and %s.", job.ID, job.State, timeTaken(&job.Job), count(job.Suspensions, "suspension"), count(job.Retries, "repeated task"))
	})
}

func watchCommand() *cobra.Command {
	return oneJobCommand("watch", "Show a job's progress until it is over; fail unless it is done", false, func(j *jobsClient, id int) error {
		job, err := j.await(id)
		if err != nil {
			return err
		}
		return errors.Join(j.showEnd(job), job.Err())
	})
}

func cancelCommand() *cobra.Command {
	return oneJobCommand("cancel", "End a job, and those that are to follow it", true, func(j *jobsClient, id int) error {
		job, err := j.Cancel(j.command.Context(), id)
		if err != nil {
			return err
		}
		return j.showEnd(job)
	})
}

func resultCommand() *cobra.Command {
	return oneJobCommand("result", "Print the result of a job that is done", true, func(j *jobsClient, id int) error {
		job, err := j.Show(j.command.Context(), id)
		if err != nil {
			return err
		}
		return j.printResult(job)
	})
}

func jobsListCommand() *cobra.Command {
	c := &cobra.Command{Use: "list --fleet FLEET", Short: "Show the workers and the jobs", Example: "  vipeer jobs list --fleet fleet.yaml", Args: noArguments}
	flags, all := addOperateFlags(c, false), c.Flags().Bool("all", false, "list every job that is kept, not only the last 20 and the unfinished")
	c.RunE = func(c *cobra.Command, _ []string) error {
		client, err := flags.dialJobs(c)
		if err != nil {
			return err
		}
		l, err := client.List(c.Context())
		if err != nil {
			return err
		}
		return flags.show(c, l, func(p printer) {
			p.line("Coordinator: %s. Scheduler: %s.\n\nWORKER\tSLOTS\tRUNNING\tSUSPENDED", l.Coordinator, l.Scheduler)
			for _, w := range l.Workers {
				p.line("%s\t%s\t%d\t%d", w.Name, map[bool]string{true: "drained", false: strconv.Itoa(w.Slots)}[w.Slots == 0], w.Running, w.Suspended)
			}
			p.line("\nJOB\tKIND\tUSER\tSUBMITTED\tSTATE\tTIME\t")
			for i, j := range l.Jobs {
				if *all || !j.Over() || i >= len(l.Jobs)-20 {
					p.line("%d\t%s\t%s\t%s\t%s\t%v\t%s", j.ID, j.Kind, j.User, j.Submitted.Format("Jan 2 15:04:05"), j.State, timeTaken(&j), progressOf(&j))
				}
			}
		})
	}
	return c
}
