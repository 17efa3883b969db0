package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// A rig plays the workers of a Cluster in steps of time, and fails the test on any
// action that a worker could not carry out.
type rig struct {
	*testing.T
	*Cluster
	time     float64
	reports  bool // Tasks report their progress.
	machines map[string]Worker
	specs    map[string]Job
	seconds  func(TaskID, Worker) float64
	lengths  map[string]float64 // Of each job's tasks, unless seconds is set.
	attempts map[TaskID]*attempt
	done     map[TaskID]bool
	ended    map[string]float64
	log      []Action
}

type attempt struct {
	worker     string
	ran, needs float64
	suspended  bool
}

const moment = 0.0625

func newRig(t *testing.T, choice string, workers ...Worker) *rig {
	t.Helper()
	c, err := New(choice, rand.New(rand.NewPCG(1, 2)))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{
		T: t, Cluster: c, machines: map[string]Worker{}, specs: map[string]Job{}, lengths: map[string]float64{},
		attempts: map[TaskID]*attempt{}, done: map[TaskID]bool{}, ended: map[string]float64{},
	}
	r.seconds = func(id TaskID, w Worker) float64 { return r.lengths[id.Job] / cmp.Or(w.Speed, 1) }
	for _, w := range workers {
		r.join(w)
	}
	return r
}

// alike returns workers named w0, w1 and so on.
func alike(n, slots int) (workers []Worker) {
	for i := range n {
		workers = append(workers, Worker{Name: fmt.Sprint("w", i), Slots: slots})
	}
	return workers
}

func tasks(n int, holders ...string) []Task { return slices.Repeat([]Task{{Holders: holders}}, n) }

func (r *rig) join(w Worker) {
	r.machines[w.Name] = w
	r.Join(r.time, w)
}

func (r *rig) leave(name string) {
	before := len(r.attempts)
	delete(r.machines, name)
	maps.DeleteFunc(r.attempts, func(_ TaskID, a *attempt) bool { return a.worker == name })
	if lost := r.Leave(r.time, name); len(lost) != before-len(r.attempts) {
		r.Fatalf("%s left with %d tasks, and the Cluster lost %v", name, before-len(r.attempts), lost)
	}
}

// submit adds a job whose tasks each take some seconds.
func (r *rig) submit(j Job, seconds float64) {
	r.Helper()
	r.specs[j.ID], r.lengths[j.ID] = j, seconds
	if err := r.Submit(r.time, j); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) decide() {
	r.Helper()
	for _, action := range r.Decide(r.time) {
		r.log = append(r.log, action)
		a := r.attempts[action.Task]
		switch there := a != nil && a.worker == action.Worker; {
		case action.Verb == Launch && a == nil && r.mayRun(action.Task):
			r.attempts[action.Task] = &attempt{worker: action.Worker, needs: r.seconds(action.Task, r.machines[action.Worker])}
		case action.Verb == Suspend && there && !a.suspended, action.Verb == Resume && there && a.suspended:
			a.suspended = !a.suspended
		case action.Verb == Kill && there:
			delete(r.attempts, action.Task)
		default:
			r.Fatalf("at %v: cannot %v", r.time, action)
		}
		if n := r.busy(func(_ TaskID, a *attempt) bool { return a.worker == action.Worker }); n > r.machines[action.Worker].Slots {
			r.Fatalf("at %v: %v makes %d tasks there", r.time, action, n)
		}
	}
}

func (r *rig) mayRun(id TaskID) bool {
	j := r.specs[id.Job]
	for i := range j.Maps {
		if id.Phase == Reduce && !r.done[TaskID{id.Job, Map, i}] {
			return false
		}
	}
	return !r.done[id] && !r.over(id.Job) && !slices.ContainsFunc(j.After, func(first string) bool { return !r.over(first) })
}

func (r *rig) over(job string) bool {
	_, ended := r.ended[job]
	return ended
}

// busy counts the running tasks that match.
func (r *rig) busy(match func(TaskID, *attempt) bool) (n int) {
	for id, a := range r.attempts {
		if !a.suspended && match(id, a) {
			n++
		}
	}
	return n
}

func (r *rig) slotsOf(job string) int {
	return r.busy(func(id TaskID, _ *attempt) bool { return id.Job == job })
}

func (r *rig) started() []TaskID {
	return slices.SortedFunc(maps.Keys(r.attempts), func(a, b TaskID) int { return cmp.Or(cmp.Compare(a.Job, b.Job), a.Index-b.Index) })
}

func (r *rig) runFor(seconds float64) {
	r.Helper()
	r.decide()
	for end := r.time + seconds; r.time < end; r.decide() {
		r.time += moment
		for _, id := range r.started() {
			a := r.attempts[id]
			if a.suspended {
				continue
			} else if a.ran += moment; a.ran >= a.needs {
				delete(r.attempts, id)
				if r.done[id] = true; r.Finish(r.time, id, a.worker, a.ran) {
					r.ended[id.Job] = r.time
				}
			} else if r.reports {
				r.Progress(r.time, id, a.worker, a.ran/a.needs)
			}
		}
	}
}

// await runs until a job has ended, and returns how long that took.
func (r *rig) await(job string) float64 {
	r.Helper()
	from := r.time
	for !r.over(job) {
		if r.runFor(moment); r.time > from+5000 {
			status, _ := r.Status(job)
			r.Fatalf("job %s does not end: %+v", job, status)
		}
	}
	return r.ended[job] - from
}

func (r *rig) count(verb Verb) (n int) {
	for _, a := range r.log {
		if a.Verb == verb {
			n++
		}
	}
	return n
}

// want fails unless two values print alike.
func want(t testing.TB, what string, got, wanted any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(wanted) {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}
