package e2e

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/vipeer-cdn/vipeer/planner/jobs/cluster"
)

const workersLayout = `SERVICES
control: CONTROL
nodes:
  - {name: planner, roles: [planner, pop, edge], http: ANY, admin: ANY, ram: 32MiB}
  - {name: standby, roles: [planner], admin: ANY}
  - {name: a, roles: [worker], slots: 1, admin: ANY}
  - {name: b, roles: [worker], slots: 1}`

// startWorkers runs some nodes, next to a large log and a small one.
func startWorkers(t testing.TB, control string, views int, names ...string) *deployment {
	d := deploy(t, strings.Replace(workersLayout, "CONTROL", control, 1), "http://127.0.0.1:9/")
	d.start(names...)
	d.writeViews("large.csv", views)
	d.writeViews("small.csv", 2000)
	d.awaitJobs("the workers have joined", func(l *cluster.Listing) bool {
		return !slices.ContainsFunc(names, func(name string) bool {
			return len(name) == 1 && !slices.ContainsFunc(l.Workers, func(w cluster.Worker) bool { return w.Name == name })
		})
	})
	return d
}

func (d *deployment) writeViews(name string, views int) {
	file, err := os.Create(filepath.Join(d.dir, name))
	d.must(err)
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	titles := rand.NewZipf(random, 1.1, 20, 5000)
	_, _ = fmt.Fprintln(out, "user,title,time,region")
	for i := range views {
		user := random.IntN(views / 40)
		_, _ = fmt.Fprintf(out, "u%d,\"Film, n°%d\",%d,r%d\n", user, titles.Uint64(), 1700000000+i, user%7)
	}
	d.must(out.Flush())
	d.must(file.Close())
}

// awaitJobs is patient, as tasks yield to all else that runs.
func (d *deployment) awaitJobs(what string, holds func(*cluster.Listing) bool) {
	d.t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		var l cluster.Listing
		if err := d.operate(&l, "jobs", "list"); err == nil && holds(&l) {
			return
		} else if time.Since(began) > 3*time.Minute {
			d.t.Fatalf("waited in vain until %s: %+v, %v", what, l, err)
		}
	}
}

func (d *deployment) submit(args ...string) (job cluster.Job) {
	d.t.Helper()
	d.must(d.operate(&job, append([]string{"jobs", "submit"}, args...)...))
	return job
}

func (d *deployment) awaitJob(id int, what string, holds func(cluster.Job) bool) {
	d.t.Helper()
	d.awaitJobs(what, func(l *cluster.Listing) bool {
		job := l.Jobs[slices.IndexFunc(l.Jobs, func(j cluster.Job) bool { return j.ID == id })]
		if job.Over() && !holds(job) {
			d.t.Fatalf("it was over before %s: %+v", what, job)
		}
		return holds(job)
	})
}

func (d *deployment) watch(id int) (job cluster.Job) {
	d.t.Helper()
	d.must(d.operate(&job, "jobs", "watch", strconv.Itoa(id)))
	return job
}

func (d *deployment) output(args ...string) string {
	d.t.Helper()
	stdout, stderr, err := run(d.dir, append([]string{"jobs"}, args...)...)
	if err != nil || len(stdout) < 50 {
		d.t.Fatalf("%v gave %q, %v: %s", args, stdout, err, stderr)
	}
	return stdout
}

func (d *deployment) wantResult(id int, want string) cluster.Job {
	d.t.Helper()
	job := d.watch(id)
	if got := d.output("result", "--fleet", "fleet.yaml", strconv.Itoa(id)); got != want {
		d.t.Errorf("job %d has %d bytes, which are not the %d of the run in one process", id, len(got), len(want))
	}
	return job
}

// tasks returns the processes of the deployment's tasks, whoever their parent is by now.
func (d *deployment) tasks() (tasks []procfs.ProcStat) {
	all, _ := procfs.AllProcs()
	for _, p := range all {
		args, _ := p.CmdLine()
		folder, _ := p.Cwd()
		if stat, err := p.Stat(); err == nil && strings.HasPrefix(folder, d.dir) && slices.Equal(args[min(1, len(args)):], cluster.TaskArguments) {
			tasks = append(tasks, stat)
		}
	}
	return tasks
}

func (d *deployment) awaitStoppedTask() (task procfs.ProcStat) {
	d.t.Helper()
	d.awaitJobs("a task's process is stopped", func(*cluster.Listing) bool {
		for _, task = range d.tasks() {
			if task.State == "T" {
				return true
			}
		}
		return false
	})
	return task
}

func (d *deployment) wantNoTasks() {
	d.t.Helper()
	d.awaitJobs("no task's process is left", func(*cluster.Listing) bool { return len(d.tasks()) == 0 })
}

var largeJob = []string{"recommend", "large.csv", "--tasks", "6"}

const largeViews = 800_000

func underWay(j cluster.Job) bool { return j.Tasks.Done > 0 && j.Tasks.Running > 0 }

func TestEveryJobGivesOnWorkersWhatItGivesInOneProcess(t *testing.T) {
	d := startWorkers(t, "ANY", 20_000, "planner", "a", "b")
	instance := `{"sites": [{"name": "x", "storage": 2}, {"name": "y", "storage": 1}], "origin_cost": [9, 8], "peer_cost": [[0, 2], [2, 0]],
		"demand": [[0, 0, 5], [0, 1, 4], [1, 2, 7], [1, 3, 1], [1, 0, 2]]}`
	access := `{"time":"2027-01-02T10:00:01Z","msg":"request","node":"nice","viewer":"192.0.2.7","outcome":"hit","bytes_cache":30,"bytes_peer":0,"bytes_origin":10}` + "\n"
	d.must(os.WriteFile(filepath.Join(d.dir, "instance.json"), []byte(instance), 0o600))
	d.must(os.WriteFile(filepath.Join(d.dir, "access.log"), []byte(access+access), 0o600))
	for _, args := range [][]string{
		{"popularity", "large.csv", "small.csv", "--top", "3"}, {"similarity", "large.csv", "--json"}, {"recommend", "large.csv", "--by-region", "--tasks", "2"},
		{"forecast", "small.csv"}, {"place", "instance.json"}, {"demes", "instance.json", "--generations", "3"}, {"traffic", "access.log"},
	} {
		if got, want := d.output(append([]string{"submit", "--wait", "--fleet", "fleet.yaml"}, args...)...), d.output(append([]string{"run"}, args...)...); got != want {
			t.Errorf("%v gave\n%.300s\nand not\n%.300s", args, got, want)
		}
	}
	for _, mistake := range [][]string{{"submit", "sh", "small.csv"}, {"submit", "popularity", "--seed", "3"}, {"submit", "popularity", "--after", "99"}, {"result", "99"}} {
		if err := d.operate(nil, append([]string{"jobs"}, mistake...)...); err == nil || !strings.Contains(err.Error(), ";") {
			t.Errorf("%v gave %v, which has no fix", mistake, err)
		}
	}
}

func TestASmallJobSuspendsALargeOneWhichCanBeCancelled(t *testing.T) {
	d := startWorkers(t, "ANY", largeViews, "planner", "a")
	large := d.submit("recommend", "large.csv", "--tasks", "500")
	follower := d.submit("popularity", "small.csv", "--after", strconv.Itoa(large.ID))
	d.awaitJob(large.ID, "it runs", underWay)
	d.wantResult(d.submit("popularity", "small.csv").ID, d.output("run", "popularity", "small.csv"))
	d.awaitJob(large.ID, "it goes on", underWay)
	d.must(d.operate(&large, "jobs", "cancel", strconv.Itoa(large.ID)))
	if large.State != cluster.Cancelled || large.Suspensions == 0 {
		t.Errorf("%+v", large)
	}
	d.awaitJob(follower.ID, "it is cancelled too", func(j cluster.Job) bool { return j.State == cluster.Cancelled })
	d.wantNoTasks()
}

func TestAJobOutlivesItsWorkerItsSuspendedTaskAndItsPlanner(t *testing.T) {
	d := startWorkers(t, "ANY", largeViews, "planner", "a", "b")
	want := d.output(append([]string{"run"}, largeJob...)...)
	for _, victim := range []string{"task", "worker", "planner"} {
		job := d.submit(largeJob...)
		d.awaitJob(job.ID, "it runs", func(j cluster.Job) bool { return j.Tasks.Running == 2 && j.Progress > 0 })
		urgent := d.submit("recommend", "small.csv", "--tasks", "500", "--priority", "10")
		task := d.awaitStoppedTask()
		if task.Nice != 19 {
			t.Errorf("a task's niceness is %d", task.Nice)
		}
		switch parent := map[bool]string{true: "a", false: "b"}[task.PPID == d.processes["a"].Process.Pid]; victim {
		case "task":
			d.must(syscall.Kill(task.PID, syscall.SIGKILL))
		case "worker":
			d.kill(parent)
			d.start(parent)
		case "planner":
			d.kill("planner")
			d.start("planner")
		}
		d.awaitJobs("the planner answers", func(*cluster.Listing) bool { return true })
		d.must(d.operate(&urgent, "jobs", "cancel", strconv.Itoa(urgent.ID)))
		if done := d.wantResult(job.ID, want); victim == "task" && done.Retries == 0 || done.TasksBy["a"]+done.TasksBy["b"] != 6 {
			t.Errorf("after the loss of the %s: %+v", victim, done)
		}
		d.wantNoTasks()
	}
}

func TestThePlannerStepsInForItsLastWorker(t *testing.T) {
	d := startWorkers(t, "ANY", largeViews, "planner", "a")
	job := d.submit(largeJob...)
	d.awaitJob(job.ID, "it runs", underWay)
	d.kill("a")
	if done := d.wantResult(job.ID, d.output(append([]string{"run"}, largeJob...)...)); done.TasksBy["a"] == 0 || done.TasksBy["planner"] == 0 {
		t.Errorf("%+v", done)
	}
	d.wantNoTasks()
}

func TestAJobOutlivesAnyServerOfAClusterAndTheLeadingPlanner(t *testing.T) {
	if os.Getenv("VIPEER_HEAVY") == "" {
		t.Skip("set VIPEER_HEAVY to wait for several elections")
	}
	d := startWorkers(t, "[nats://ANY, nats://ANY, nats://ANY]", largeViews, "nats1", "nats2", "nats3", "planner", "standby", "a", "b")
	want := d.output(append([]string{"run"}, largeJob...)...)
	for _, victim := range []string{"nats1", "nats2", "nats3", ""} {
		job := d.submit(largeJob...)
		d.awaitJobs("it runs", func(l *cluster.Listing) bool {
			if victim == "" && underWay(l.Jobs[len(l.Jobs)-1]) {
				victim = l.Coordinator
			}
			return victim != "" && l.Jobs[len(l.Jobs)-1].Progress > 0
		})
		d.kill(victim)
		t.Logf("without %s: %v", victim, d.wantResult(job.ID, want).Ended.Sub(job.Submitted))
		d.start(victim)
		d.wantNoTasks()
		time.Sleep(2 * time.Second) // For it to catch up.
	}
}

// The figures in docs/jobs.md are those of these two.
func BenchmarkSmallJobBehindALargeOne(b *testing.B) {
	d := startWorkers(b, "ANY", 3_000_000, "planner", "a")
	d.writeViews("small.csv", 200_000)
	small := func() (seconds float64) {
		for range 5 {
			job := d.watch(d.submit("popularity", "small.csv").ID)
			seconds += job.Ended.Sub(job.Submitted).Seconds() / 5
		}
		return seconds
	}
	alone, large := small(), d.submit("recommend", "large.csv", "--tasks", "1")
	d.awaitJob(large.ID, "it runs", func(j cluster.Job) bool { return j.Progress > 0 })
	behind := small()
	b.ReportMetric(alone, "s-alone")
	b.ReportMetric(behind, "s-behind")
	if large = d.watch(large.ID); behind > 2*alone+1 || large.Suspensions < 5 {
		b.Errorf("it should suspend the large job, and take at most twice as long and a second: %+v", large)
	}
}

func BenchmarkTwoWorkers(b *testing.B) {
	d := startWorkers(b, "ANY", 5_000_000, "planner", "a")
	kinds, one := []string{"recommend", "similarity", "popularity"}, map[string]float64{}
	took := func(kind string) float64 {
		job := d.watch(d.submit(kind, "large.csv").ID)
		return job.Ended.Sub(job.Submitted).Seconds()
	}
	for _, kind := range kinds {
		one[kind] = took(kind)
	}
	d.start("b")
	d.awaitJobs("both work", func(l *cluster.Listing) bool { return len(l.Workers) == 2 })
	for _, kind := range kinds {
		two := took(kind)
		if b.Logf("%s: %.2f s, %.2f s, %.2fx", kind, one[kind], two, one[kind]/two); one[kind] < 1.6*two {
			b.Errorf("%s should be 1.6 times as fast", kind)
		}
	}
}
