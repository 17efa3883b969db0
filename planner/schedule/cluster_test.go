package schedule

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAClusterIsRebuiltFromItsJobsAndFinishedTasks(t *testing.T) {
	for _, name := range Names() {
		c, _ := New(name, rand.New(rand.NewPCG(1, 2)))
		want(t, "submitting", c.Submit(1, Job{ID: "a", Maps: tasks(2), Reduces: tasks(2)}), nil)
		want(t, "submitting", c.Submit(2, Job{ID: "b", Maps: tasks(1), After: []string{"a", "long finished"}}), nil)
		for _, id := range []TaskID{{"a", Reduce, 0}, {"a", Map, 1}, {"a", Map, 1}, {"a", Map, 0}} {
			c.Finish(50, id, "a worker that has gone", 3)
		}
		c.Join(50, Worker{Name: "w", Slots: 2})
		want(t, name, c.Decide(50), "[launch a/reduce/1 on w]")
		want(t, "the job's end", c.Finish(51, TaskID{"a", Reduce, 1}, "w", 0), true)
		want(t, name, c.Decide(51), "[launch b/map/0 on w]")
	}
}

func TestNewsFromAWorkerThatWasGivenUpCountsOnlyIfTheTaskFinished(t *testing.T) {
	c, _ := New("fifo", nil)
	id := TaskID{"j", Map, 0}
	c.Join(0, Worker{Name: "old", Slots: 1})
	want(t, "submitting", c.Submit(0, Job{ID: "j", Maps: tasks(1), Reduces: tasks(1)}), nil)
	c.Decide(0)
	want(t, "lost", c.Leave(1, "old"), []TaskID{id})
	c.Join(1, Worker{Name: "new", Slots: 1})
	want(t, "the second attempt", c.Decide(1), "[launch j/map/0 on new]")
	want(t, "failures", c.Fail(2, id, "old"), 0)
	want(t, "actions after a stale failure", c.Decide(2), "[]")
	c.Finish(3, id, "old", 3)
	want(t, "actions after a late result", c.Decide(3), "[kill j/map/0 on new launch j/reduce/0 on new]")
	for _, unknown := range []TaskID{{"x", Map, 0}, {"j", Map, 1}, {"j", Map, -1}, {"j", 9, 0}} {
		want(t, "an unknown task's end", c.Finish(4, unknown, "new", 1), false)
	}
}

func TestFailuresAreCountedAndTheTaskRunsAgain(t *testing.T) {
	c, _ := New("", nil)
	c.Join(0, Worker{Name: "w", Slots: 1})
	want(t, "submitting", c.Submit(0, Job{ID: "j", Maps: tasks(1)}), nil)
	for failures := 1; failures <= 3; failures++ {
		want(t, "actions", c.Decide(0), "[launch j/map/0 on w]")
		want(t, "failures", c.Fail(0, TaskID{"j", Map, 0}, "w"), failures)
	}
}

func TestCancellingKillsSuspendedTasksAndCancelsDependents(t *testing.T) {
	r := newRig(t, "hfsp", alike(1, 1)...)
	r.submit(Job{ID: "large", Maps: tasks(9), Reduces: tasks(1)}, 10)
	r.submit(Job{ID: "next", Maps: tasks(1), After: []string{"large"}}, 1)
	r.runFor(2)
	r.submit(Job{ID: "small", Maps: tasks(1)}, 1)
	r.decide()
	status, _ := r.Status("large")
	want(t, "status", status, Status{Pending: 9, Suspended: 1})
	status, _ = r.Status("next")
	want(t, "status", status, Status{Blocked: true, Pending: 1})
	want(t, "cancelled", r.Cancel(2, "large"), "[large next]")
	want(t, "actions", r.Decide(2), "[kill large/map/0 on w0]")
}

func TestInputThatAWorkerFetchedLaterCountsAsLocal(t *testing.T) {
	r := newRig(t, "fifo", alike(1, 1)...)
	r.submit(Job{ID: "j", Maps: tasks(3)}, 1)
	r.Holds("w0", TaskID{"j", Map, 2})
	want(t, "actions", r.Decide(0), "[launch j/map/2 on w0]")
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func TestWrongJobsAreRefusedWithTheFix(t *testing.T) {
	c, _ := New("fifo", nil)
	for i := range MostJobs {
		want(t, "submitting", c.Submit(0, Job{ID: fmt.Sprint(i), Maps: tasks(1)}), nil)
	}
	for words, j := range map[string]Job{
		"needs an ID":       {Maps: tasks(1)},
		"from 1 to 1000000": {ID: "j"},
		"0.001 to 1000":     {ID: "j", Maps: tasks(1), Weight: math.NaN()},
		"-10 to 10":         {ID: "j", Maps: tasks(1), Priority: 11},
		"0 for no limit":    {ID: "j", Maps: tasks(1), Budget: -1},
		"its own ID":        {ID: "0", Maps: tasks(1)},
		"is the limit":      {ID: "j", Maps: tasks(1)},
	} {
		wantError(t, c.Submit(0, j), words)
	}
}

func TestWrongChoicesSayWhatWouldWork(t *testing.T) {
	for choice, words := range map[string]string{
		"hsfp":                             "use one of hfsp, fifo, fair,",
		"hfsp:wait":                        "as in hfsp:preempt=wait",
		"hfsp:preempt=kill":                "use one of suspend, wait",
		"hfsp:prempt=wait":                 "it has preempt, samples,",
		"hfsp:samples=2.5":                 "a whole number from 1 to 1000",
		"hfsp:training=nan":                "a number from 0 to 1",
		"hfsp:probe=nan1":                  "as in 500ms",
		"fair:delay=3days":                 "as in 500ms",
		"fair:delay=1:delay=2":             "keep one",
		"fair:min=0.5":                     "min.NAME",
		"capacity:share.a=0.6:share.b=0.6": "keep their sum within 1",
		"random:seed=1":                    "it has none",
	} {
		_, err := New(choice, nil)
		wantError(t, err, words)
	}
}

func TestASchedulersSettingsCanBeReadBack(t *testing.T) {
	for _, choice := range append(Names(), variants...) {
		settings := newRig(t, choice).Scheduler()
		want(t, choice, newRig(t, settings).Scheduler(), settings)
	}
	want(t, "settings", newRig(t, " Fair : MIN.Ops = 0.5").Scheduler(), "fair:delay=3s:min.Ops=0.5:reclaim=0s")
}

func TestTasksSuspendedOnADrainedWorkerRunElsewhere(t *testing.T) {
	c, _ := New("hfsp", nil)
	c.Join(0, Worker{Name: "a", Slots: 1})
	want(t, "submitting", c.Submit(0, Job{ID: "large", Maps: tasks(50)}), nil)
	c.Decide(0)
	want(t, "submitting", c.Submit(100, Job{ID: "small", Maps: tasks(1)}), nil)
	want(t, "the small job", c.Decide(100), "[suspend large/map/0 on a launch small/map/0 on a]")
	c.Join(101, Worker{Name: "a"})
	c.Join(101, Worker{Name: "b", Slots: 1})
	want(t, "the drain", c.Decide(101), "[kill large/map/0 on a launch large/map/0 on b]")
}
