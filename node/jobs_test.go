package node_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/plan"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
	"github.com/vipeer-cdn/vipeer/planner/jobs/cluster"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

const oneWorker = `SERVICES
control: ANY
nodes: [{name: pop, roles: [planner, pop, edge], http: ANY, admin: ANY, ram: 32MiB, slots: 2}]`

func runJob(t *testing.T, c cluster.Client, job cluster.Submission) (done *cluster.Detail, result string) {
	t.Helper()
	done, err := c.Submit(t.Context(), job)
	if err == nil {
		done, err = cluster.Await(t.Context(), done.ID, c.Show, func(*cluster.Detail) {})
	}
	if err == nil && done.State == cluster.Done {
		err = c.Result(t.Context(), done.ID, func(r io.Reader) error {
			text, err := io.ReadAll(r)
			result = string(text)
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return done, result
}

func TestEverySchedulerRunsJobsOnTheFleetsOwnViews(t *testing.T) {
	t.Parallel()
	n := Start(t, oneWorker)
	c, now := cluster.Client{Client: n.Operator("pop")}, time.Now().Unix()
	views := []plan.View{{Time: now, Viewer: 1, Title: "/a/", Edge: "pop"}, {Time: now, Viewer: 1, Title: "/a/", Edge: "pop"}, {Time: now, Viewer: 2, Title: "/a/", Edge: "pop"}}
	if _, err := c.Import(t.Context(), plan.Views{Views: views}); err != nil {
		t.Fatal(err)
	}
	for _, name := range schedule.Names() {
		_ = os.WriteFile(n.File, []byte("scheduler: "+name+"\n"+n.Text), 0o600)
		if _, err := c.Reload(t.Context()); err != nil {
			t.Fatal(err)
		}
		Eventually(t, name+" schedules", func() bool {
			l, err := c.List(t.Context())
			return err == nil && strings.Split(l.Scheduler, ":")[0] == name
		})
		if job, result := runJob(t, c, cluster.Submission{Kind: "popularity"}); result != "pop\t/a/\t2\n" || job.Stage != 1 {
			t.Errorf("%s: %+v gave %q", name, job, result)
		}
	}
	Eventually(t, "the worker has tidied up", func() bool {
		left, _ := os.ReadDir(filepath.Join(n.Fleet.StateDir(), "pop", "jobs"))
		return len(left) == 0
	})
}

func TestAJobIsSubmittedOnceFailsWithItsCauseAndNeedsTheToken(t *testing.T) {
	c := cluster.Client{Client: Start(t, oneWorker).Operator("pop")}
	in := &jobs.Cutter{Store: c.Storer(t.Context())}
	_, _ = io.WriteString(in, "time,user,item\nsoon,ann,a\n")
	blobs, _ := in.Blobs()
	bad := cluster.Submission{Kind: "popularity", Input: blobs, Token: "once"}
	first, _ := runJob(t, c, bad)
	if again, _ := runJob(t, c, bad); first.State != cluster.Failed || first.Retries != 0 || !strings.Contains(first.Error, "stdin:2:") || again.ID != first.ID {
		t.Errorf("%+v, and then %+v", first, again)
	}
	bad.Input[0].Name = "1/0/theirs"
	if _, err := c.Submit(t.Context(), bad); err == nil {
		t.Error("a job was given another's data")
	}
	c.Token = "wrong"
	for _, call := range []string{"jobs", "jobs/input", "jobs/cancel", "jobs/result"} {
		if _, err := operate.Call[any](t.Context(), c.Client, call, struct{}{}); err == nil || !strings.Contains(err.Error(), "admin token") {
			t.Errorf("%s: %v", call, err)
		}
	}
}
