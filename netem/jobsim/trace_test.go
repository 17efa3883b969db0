package jobsim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

func readText(t *testing.T, text string, columns ...string) (*Trace, error) {
	file := filepath.Join(t.TempDir(), "jobs.tsv")
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return ReadTrace(file, columns)
}

func TestATraceIsReadHoweverItIsSaved(t *testing.T) {
	const want = "[{job0 5 1000 0 20} {job1 9 2048 30 40}]"
	for text, columns := range map[string][]string{
		"job0\t5\t5\t1000\t0\t20\njob1\t9\t4\t2048\t30\t40\n":                              nil,
		"job1 9 4 2048 30 40 in/1\r\n\r\njob0 5 5 1000 0 20 in/0\r\n":                      nil,
		"Our jobs\nOutput;Shuffle;Input bytes;Submit time\n20;0;1.000;5\n40;30;2KiB;9,0\n": nil,
		"1000,0,20,5000\n2048,30,40,9000\n":                                                {"input", "shuffle", "output", "arrival:ms"},
	} {
		if trace, err := readText(t, text, columns...); err != nil || fmt.Sprint(trace.rows) != want {
			t.Errorf("%q gives %v and the error %v, want %s", text, trace, err, want)
		}
	}
}

func TestAWrongTraceIsRefusedWithItsLineAndFix(t *testing.T) {
	const good = "job0\t5\t5\t1000\t0\t20\n"
	for text, words := range map[string]string{
		good + "job1\t9\t4\t-3\t0\t0\n":     `jobs.tsv:2: "-3" is no size`,
		good + "Total\t5\t5\t1000\t0\t20\n": "jobs.tsv:2: the row \"Total\" looks like a summary",
		good + "job1\t9\t4\t3\t0\n":         "jobs.tsv:2: the row has no output",
		good + "job1\t-9\t4\t3\t0\t0\n":     "jobs.tsv:2: ",
		"job0\t5\t5\t0\t0\t0\n":             "fill in input, shuffle or output",
		"job0\t0\t0\t1\t0\t0\n":             "let one come later",
		"arrival,input,shuffle,output":      "has no jobs",
		"1,2,3\n":                           "arrival,input,shuffle,output",
	} {
		_, err := readText(t, text)
		wantError(t, err, words)
	}
}

func TestATraceIsScaledToTheLoadAndCutIntoTasks(t *testing.T) {
	trace := &Trace{rows: []traceRow{{arrival: 1, input: 3, output: 1}, {arrival: 600, input: 6, shuffle: 1, output: 5}}}
	var tasks []int
	work := 0.0
	for _, j := range trace.jobs(2) {
		tasks, work = append(tasks, j.maps, j.reduces), work+(j.mapWork+j.reduceWork)*blockSeconds
	}
	if fmt.Sprint(tasks) != "[4 0 6 3]" || math.Abs(work-2*600) > 1e-9 {
		t.Errorf("the jobs have %v tasks and %v s of work", tasks, work)
	}
}

func TestTheGeneratedWorkloadsHaveThePapersJobs(t *testing.T) {
	single := 0
	jobs := facebook(stream(1, forWorkload))
	for _, j := range jobs {
		if j.maps == 1 {
			single++
		}
	}
	if yahoo := yahoo(stream(1, forWorkload)); len(jobs) != 100 || single != 38 || len(yahoo) != 15 || yahoo[2].maps != 203 {
		t.Errorf("facebook has %d jobs, %d with one map, and yahoo is %v", len(jobs), single, yahoo)
	}
}

func FuzzTracesAndSchedulers(f *testing.F) {
	f.Add("job0\t49\t49\t740773\t2339561\t627471\njob1\t101\t52\t736346\t0\t0\n", "hfsp:preempt=wait:samples=3")
	f.Add("arrival;input;shuffle;output\n2024-01-31 20:15;1,5GB;0;1kB\n2024-01-31 20:00;1;2;3\n", "capacity:share.A b=0.5")
	for _, name := range schedule.Names() {
		c, _ := schedule.New(name, rand.New(rand.NewPCG(1, 1)))
		f.Add("", c.Scheduler())
	}
	f.Fuzz(func(t *testing.T, text, choice string) {
		random := rand.New(rand.NewPCG(1, 1))
		if c, err := schedule.New(choice, random); err == nil {
			if again, err := schedule.New(c.Scheduler(), random); err != nil || again.Scheduler() != c.Scheduler() {
				t.Errorf("%q is written as %q, which is not read as the same: %v", choice, c.Scheduler(), err)
			}
		}
		trace, err := readText(t, text)
		if err != nil {
			return
		}
		for i, r := range trace.rows {
			if r.name == "" || !(r.arrival >= trace.rows[max(0, i-1)].arrival && r.arrival >= 0) || min(r.input, r.shuffle, r.output) < 0 {
				t.Errorf("row %d is %+v", i, r)
			}
		}
		if scale := trace.secondsPerByte(1); !(scale > 0) || math.IsInf(scale, 0) {
			t.Errorf("a byte takes %v s", scale)
		}
	})
}
