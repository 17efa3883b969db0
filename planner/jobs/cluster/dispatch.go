package cluster

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// mostFailures is how often a task may fail, not counting the losses of its worker.
const mostFailures = 4

// A member is a worker, as the coordinator knows it.
type member struct {
	schedule.Worker
	told            schedule.Worker // What the scheduler knows, once it has joined.
	standby, joined bool
	heard           time.Time
}

// An assignment is the one attempt at a task that the coordinator wants.
type assignment struct {
	id, worker string
	suspended  bool
	progress   float64
}

func (c *coordinator) hear(b *beat) orders {
	m := c.workers[b.Name]
	if m == nil {
		m = &member{}
		c.workers[b.Name] = m
	}
	m.Worker, m.standby, m.heard = b.Worker, b.Standby, time.Now()
	c.scheduler.SetLoad(b.Name, b.Load)
	for _, r := range b.Reports {
		c.take(m, r)
	}
	if b.Leaving {
		m.heard = time.Time{}
	}
	c.dispatchBut(b.Name)
	o, room := orders{Stages: map[int]int{}}, workBytes
	for task, a := range c.attempts {
		if a.worker != b.Name {
			continue
		}
		next := order{ID: a.id, Task: task, Suspended: a.suspended}
		if r := c.jobs[task.Job]; room > 0 && !slices.ContainsFunc(b.Reports, func(r report) bool { return r.ID == a.id }) {
			next.Work = r.Current.Task(task.Index, r.Spec.Settings)
			room -= len(encode(next.Work))
		}
		o.Attempts = append(o.Attempts, next)
	}
	for id, r := range c.jobs {
		if !r.Over() {
			o.Stages[id] = r.Stage
		}
	}
	return o
}

// take commits the first outcome of a task, also from an attempt that an earlier coordinator began.
func (c *coordinator) take(m *member, news report) {
	r, a := c.jobs[news.Task.Job], c.attempts[news.Task]
	if r == nil || r.Over() || !r.admitted || r.Stage != news.Task.Stage || uint(news.Task.Index) >= uint(len(r.Current.Done)) || r.Current.Done[news.Task.Index] != nil {
		return
	}
	switch id := r.taskID(news.Task.Index); {
	case news.Outcome != nil:
		c.commit(r, news.Task.Index, m, news)
	case a == nil || a.id != news.ID:
	case news.Error == "":
		a.progress = news.Progress
		c.scheduler.Progress(c.now(), id, m.Name, news.Progress)
	case c.scheduler.Fail(c.now(), id, m.Name) < mostFailures && !news.Final:
		delete(c.attempts, news.Task)
		r.Retries++
		c.agent.Log.Warn("a task will be run again", "job", r.ID, "worker", m.Name, "error", news.Error)
	default:
		c.end(r, Failed, fmt.Sprintf("%s, on %s", news.Error, m.Name))
		c.admitAll()
	}
}

// staff tells the scheduler who works: the workers that report, or without any, the planners.
// A planner that workers relieve finishes what it has begun.
func (c *coordinator) staff() {
	lost := func(m *member) bool { return time.Since(m.heard) > lostAfter }
	manned := time.Since(c.began) < lostAfter && len(c.agent.Fleet().With(fleet.Worker)) > 0
	for _, m := range c.workers {
		manned = manned || !m.standby && !lost(m) && m.Slots > 0
	}
	busy := map[string]bool{}
	for _, a := range c.attempts {
		busy[a.worker] = true
	}
	for name, m := range c.workers {
		offer, works := m.Worker, !lost(m)
		if m.standby && manned {
			offer.Slots, works = 0, works && busy[name]
		}
		if works && (!m.joined || m.told != offer) {
			m.told = offer
			c.scheduler.Join(c.now(), offer)
		} else if m.joined && !works {
			for _, id := range c.scheduler.Leave(c.now(), name) {
				r, task := c.refOf(id)
				delete(c.attempts, task)
				r.Retries++
			}
		}
		if m.joined = works; lost(m) {
			delete(c.workers, name)
		}
	}
}

func (c *coordinator) refOf(id schedule.TaskID) (*record, taskRef) {
	job, stage, _ := stageOf(id.Job)
	r := c.jobs[job]
	if id.Phase == schedule.Reduce {
		id.Index += len(r.Current.Inputs)
	}
	return r, taskRef{job, stage, id.Index}
}

func (c *coordinator) dispatch() { c.dispatchBut("") }

// dispatchBut carries out what the scheduler decides, and wakes the workers, but for one that is being answered.
func (c *coordinator) dispatchBut(answered string) {
	if c.fault != nil {
		return
	}
	c.staff()
	woken := map[string]bool{answered: true}
	for _, action := range c.scheduler.Decide(c.now()) {
		if c.assign(action); !woken[action.Worker] {
			woken[action.Worker] = true
			c.bus.Notify(wakePrefix+action.Worker, nil)
		}
	}
}

func (c *coordinator) assign(action schedule.Action) {
	if job, stage, _ := stageOf(action.Task.Job); c.jobs[job] == nil || c.jobs[job].Over() || c.jobs[job].Stage != stage {
		return // It is a kill, and the stage's assignments have gone.
	}
	r, task := c.refOf(action.Task)
	switch a := c.attempts[task]; {
	case action.Verb == schedule.Launch:
		c.attempts[task] = &assignment{id: rand.Text(), worker: action.Worker}
	case a == nil:
	case action.Verb == schedule.Kill:
		delete(c.attempts, task)
		r.Retries++
	case action.Verb == schedule.Suspend:
		a.suspended = true
		r.Suspensions++
	default:
		a.suspended = false
	}
}
