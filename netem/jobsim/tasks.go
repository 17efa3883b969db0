package jobsim

import (
	"container/heap"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// heartbeat is how often, in seconds, tasks report progress and the scheduler is asked
// without an event.
const heartbeat = 1

// A world plays the workers for one scheduler, which sees only what real ones would tell it.
type world struct {
	*hardware
	cluster *schedule.Cluster
	jobs    []job
	users   int
	seed    uint64
	budgets map[int]float64 // By workflow.

	now      float64
	machines map[string]int
	live     map[string]*liveJob
	running  byEnd
	outcome
}

type liveJob struct {
	index, app int
	tasks      [2][]liveTask
}

type liveTask struct {
	id      schedule.TaskID
	holders []string
	base    float64 // Its seconds at speed 1, beside its input.
	seconds float64 // Those where it was launched.
	remote  bool
	skew    float64 // How far its first reports of progress are off.
	machine int
	end     float64 // While it runs.
	left    float64 // While it is suspended.
	report  float64 // How long it will have run at its next report.
	place   int     // In the heap.
}

// run goes from event to event until every job has ended.
func (w *world) run() error {
	w.machines, w.live, w.ends = map[string]int{}, map[string]*liveJob{}, make([]float64, len(w.jobs))
	w.costs = make([]float64, len(w.jobs))
	for i, spec := range w.workers {
		w.machines[spec.Name] = i
		w.cluster.Join(0, spec)
	}
	for next, beat := 0, 0.0; next < len(w.jobs) || len(w.live) > 0; {
		arrival, end := math.Inf(1), math.Inf(1)
		if next < len(w.jobs) {
			arrival = w.jobs[next].arrival
		}
		if len(w.running) > 0 {
			end = w.running[0].end
		} else if len(w.live) == 0 {
			beat = arrival + heartbeat
		}
		switch w.now = min(arrival, end, beat); w.now {
		case end:
			w.finish(heap.Pop(&w.running).(*liveTask))
		case arrival:
			for ; next < len(w.jobs) && w.jobs[next].arrival == w.now; next++ {
				if err := w.submit(next); err != nil {
					return err
				}
			}
		default:
			w.reportProgress()
			beat += heartbeat
		}
		for _, action := range w.cluster.Decide(w.now) {
			w.carryOut(action)
		}
	}
	return nil
}

// submit draws a job's details from a stream of its own, so every scheduler meets the same.
func (w *world) submit(index int) error {
	if len(w.live) == schedule.MostJobs {
		return errBacklog
	}
	j, random := &w.jobs[index], stream(w.seed, forJobs+index)
	l, id := &liveJob{index: index, app: j.app}, strconv.Itoa(index)
	if l.app == anyApp {
		l.app = random.IntN(len(w.speeds))
	}
	var specs [2][]schedule.Task
	add := func(phase schedule.Phase, n int, work float64) {
		specs[phase], l.tasks[phase] = make([]schedule.Task, n), make([]liveTask, n)
		for i := range n {
			specs[phase][i].Bytes = int64(work / float64(n) * blockBytes)
			l.tasks[phase][i] = liveTask{
				id:   schedule.TaskID{Job: id, Phase: phase, Index: i},
				base: (startSeconds + work/float64(n)*blockSeconds) * logNormal(random, taskNoise), skew: 0.6*random.Float64() - 0.3,
			}
		}
	}
	add(schedule.Map, j.maps, j.mapWork)
	add(schedule.Reduce, j.reduces, j.reduceWork)
	for i := range j.maps {
		holders := w.holders(random, j.replicas)
		specs[schedule.Map][i].Holders, l.tasks[schedule.Map][i].holders = holders, holders
	}
	spec := schedule.Job{
		ID: id, Kind: appName(l.app), User: fmt.Sprint("user", 1+random.IntN(w.users)),
		Maps: specs[schedule.Map], Reduces: specs[schedule.Reduce],
	}
	if j.workflow > 0 {
		spec.Workflow, spec.Budget = strconv.Itoa(j.workflow), w.budgets[j.workflow]
	}
	for _, first := range j.after {
		spec.After = append(spec.After, strconv.Itoa(first))
	}
	w.live[id] = l
	return w.cluster.Submit(w.now, spec)
}

func (w *world) carryOut(a schedule.Action) {
	l := w.live[a.Task.Job]
	t := &l.tasks[a.Task.Phase][a.Task.Index]
	switch a.Verb {
	case schedule.Launch:
		t.machine = w.machines[a.Worker]
		t.seconds = t.base / w.speeds[l.app][w.typeOf[t.machine]]
		if t.remote = len(t.holders) > 0 && !slices.Contains(t.holders, a.Worker); t.remote {
			t.seconds *= remoteFactor
		}
		t.left, t.report = t.seconds, 0
		fallthrough
	case schedule.Resume:
		t.end = w.now + t.left
		heap.Push(&w.running, t)
	case schedule.Suspend:
		w.suspensions++
		t.left = t.end - w.now
		heap.Remove(&w.running, t.place)
	case schedule.Kill: // With no failures or cancellations, it is a suspended task.
		w.costs[l.index] += (t.seconds - t.left) * w.workers[t.machine].Price
	}
}

func (w *world) finish(t *liveTask) {
	l, worker := w.live[t.id.Job], w.workers[t.machine]
	w.tasks++
	if t.remote {
		w.remoteMaps++
	} else if len(t.holders) > 0 {
		w.localMaps++
	}
	w.taskSeconds += t.seconds
	w.costs[l.index] += t.seconds * worker.Price
	if w.cluster.Finish(w.now, t.id, worker.Name, t.seconds) {
		w.ends[l.index] = w.now
		delete(w.live, t.id.Job)
	}
}

// reportProgress has each task report when it has run half as long again. A report is off
// by up to 30% at first, and right at the end.
func (w *world) reportProgress() {
	for _, t := range w.running {
		if ran := t.seconds - (t.end - w.now); ran >= t.report {
			share := ran / t.seconds
			w.cluster.Progress(w.now, t.id, w.workers[t.machine].Name, share*(1+t.skew*(1-share)))
			t.report = 1.5 * ran
		}
	}
}

// byEnd is a heap.
type byEnd []*liveTask

func (h byEnd) Len() int           { return len(h) }
func (h byEnd) Less(i, j int) bool { return h[i].end < h[j].end }

func (h byEnd) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *byEnd) Push(t any) {
	t.(*liveTask).place = len(*h)
	*h = append(*h, t.(*liveTask))
}

func (h *byEnd) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
