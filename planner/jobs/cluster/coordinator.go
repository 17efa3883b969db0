package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// A coordinator lasts for one term: until it no longer leads, or a record cannot be
// saved. The next begins from the records.
type coordinator struct {
	*Service
	ctx   context.Context
	began time.Time
	stale chan struct{} // Says that there may be blobs to sweep.

	mu        sync.Mutex
	fault     error // Ends the term.
	scheduler *schedule.Cluster
	jobs      map[int]*record
	revisions map[string]uint64
	latest    int
	workers   map[string]*member
	attempts  map[taskRef]*assignment
}

func (s *Service) keepCoordinating(ctx context.Context) {
	for wait := time.Duration(0); pause(ctx, wait); wait = 50 * time.Millisecond {
		if !s.agent.Leads() {
			continue
		}
		if err := s.coordinate(ctx); err != nil && ctx.Err() == nil {
			s.agent.Log.Warn("jobs are held up", "error", err)
			pause(ctx, time.Second)
		}
	}
}

func (s *Service) coordinate(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	defer cancel()
	choice := s.agent.Fleet().Scheduler
	c := &coordinator{
		Service: s, ctx: ctx, began: time.Now(), stale: make(chan struct{}, 1),
		jobs: map[int]*record{}, revisions: map[string]uint64{}, workers: map[string]*member{}, attempts: map[taskRef]*assignment{},
	}
	if c.scheduler, err = schedule.New(choice, rand.New(rand.NewPCG(1, 2))); err != nil {
		return err
	} else if err := c.load(); err != nil {
		return err
	}
	stop, err := s.bus.Serve(questions, c.answer)
	if err != nil {
		return err
	}
	defer stop()
	sweeping.Go(c.keepSweeping)
	for _, name := range s.agent.Fleet().Names() {
		s.bus.Notify(wakePrefix+name, nil)
	}
	for err == nil && pause(ctx, 100*time.Millisecond) && s.agent.Leads() && s.agent.Fleet().Scheduler == choice {
		err = c.inTurn(c.dispatch)
	}
	_ = c.inTurn(func() { c.fault = errors.New("this planner no longer leads") })
	return err
}

// inTurn returns the fault that has ended the term, before or during its work.
func (c *coordinator) inTurn(work func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fault == nil {
		work()
	}
	return c.fault
}

func (c *coordinator) now() float64 { return time.Since(c.began).Seconds() }

func (c *coordinator) load() error {
	ctx, cancel := context.WithTimeout(c.ctx, storeTime)
	defer cancel()
	stored, err := c.bus.Records(ctx, records)
	for key, value := range stored {
		r := new(record)
		if fault := json.Unmarshal(value.Value, r); fault != nil || r.Format != recordFormat {
			return fmt.Errorf("the record %s of %s is not of format %d; upgrade this planner", key, records, recordFormat)
		}
		c.jobs[r.ID], c.revisions[key], c.latest = r, value.Revision, max(c.latest, r.ID)
	}
	if err == nil {
		c.admitAll()
	}
	return cmp.Or(err, c.fault)
}

func (c *coordinator) save(r *record) {
	if c.fault != nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, storeTime)
	defer cancel()
	began, key := time.Now(), keyOf(r.ID)
	c.revisions[key], c.fault = c.bus.Swap(ctx, records, key, control.Record{Value: encode(r), Revision: c.revisions[key]})
	for _, m := range c.workers { // Their reports have had to wait.
		m.heard = m.heard.Add(time.Since(began))
	}
}

func (c *coordinator) answer(text []byte) []byte {
	var q question
	var a answer
	refusal := json.Unmarshal(text, &q)
	fault := c.inTurn(func() {
		switch id := cmp.Or(q.Cancel, q.Show); {
		case refusal != nil:
		case q.Beat != nil:
			a.Orders = c.hear(q.Beat)
		case q.Submit != nil:
			a.Job, refusal = c.submit(q.Submit)
		case q.List:
			a.Listing = c.listing()
		case c.jobs[id] == nil:
			refusal = errNoJob(id)
		default:
			if r := c.jobs[id]; q.Cancel != 0 && !r.Over() {
				c.end(r, Cancelled, "")
				c.admitAll()
				c.dispatch()
			}
			a.Job = c.detail(c.jobs[id])
		}
	})
	if fault != nil {
		a = answer{Fault: fault.Error()}
	} else if refusal != nil {
		a = answer{Refusal: refusal.Error()}
	}
	return encode(a)
}

func errNoJob(id int) error {
	return fmt.Errorf("there is no job %d; `vipeer jobs list` shows the last %d", id, keptJobs)
}

func (c *coordinator) submit(s *Submission) (*Detail, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	holders, unfinished := map[string]*record{}, 0
	for _, r := range c.jobs {
		if holders[keyOf(r.ID)] = r; s.Token != "" && r.Token == s.Token {
			return c.detail(r), nil
		} else if !r.Over() {
			unfinished++
		}
	}
	if s.User == PlanUser {
		unfinished -= keptForPlans
	}
	if unfinished >= mostUnfinished {
		return nil, fmt.Errorf("%d jobs are unfinished, which is the limit; wait for some, or cancel them", mostUnfinished)
	}
	for _, id := range s.After {
		if first := c.jobs[id]; first == nil {
			return nil, errNoJob(id)
		} else if first.Over() && first.State != Done {
			return nil, fmt.Errorf("no job can follow one that has no result: %w", first.Err())
		}
	}
	for c.latest++; holders[keyOf(c.latest)] != nil && !holders[keyOf(c.latest)].Over(); {
		c.latest++
	}
	r := &record{Format: recordFormat, Spec: s.Spec, Token: s.Token, Current: s.Next(nil)}
	r.Job = Job{ID: c.latest, Kind: s.Kind, State: Waiting, Terms: s.Terms, Submitted: time.Now()}
	if old := holders[keyOf(r.ID)]; old != nil {
		delete(c.jobs, old.ID)
	}
	c.jobs[r.ID] = r
	c.save(r)
	c.admitAll()
	c.dispatch()
	return c.detail(r), nil
}

func (c *coordinator) inOrder() []*record {
	return slices.SortedFunc(maps.Values(c.jobs), func(a, b *record) int { return a.ID - b.ID })
}

// admitAll tells the scheduler of each stage that it can know of, and ends the jobs that wait in vain.
func (c *coordinator) admitAll() {
	for _, r := range c.inOrder() {
		var after []string
		held := false
		for _, id := range r.After {
			switch first := c.jobs[id]; {
			case r.Over() || first == nil || first.State == Done:
			case first.Over():
				c.end(r, Cancelled, fmt.Sprintf("it was to follow job %d, which has no result", id))
			default: // The scheduler would take the end of any stage for that of the job.
				after, held = append(after, stageName(id, first.Stage)), held || !first.admitted || !first.Current.Last()
			}
		}
		if !r.Over() && !r.admitted && !held {
			c.admit(r, after)
		}
	}
}

func (c *coordinator) admit(r *record, after []string) {
	spec := schedule.Job{
		ID: stageName(r.ID, r.Stage), Kind: string(r.Current.Map), User: r.User, Pool: r.Pool, Weight: r.Weight, Priority: r.Priority,
		Reduces: make([]schedule.Task, r.Current.Reduces), After: after, Workflow: r.Workflow, Budget: c.budgetLeft(r),
	}
	for _, in := range r.Current.Inputs {
		spec.Maps = append(spec.Maps, schedule.Task{Bytes: jobs.Size(in) + jobs.Size(r.Current.Side)/int64(len(r.Current.Inputs)), Holders: holdersOf(in)})
	}
	if err := c.scheduler.Submit(c.now(), spec); err != nil {
		c.end(r, Failed, err.Error())
		return
	}
	r.admitted = true
	for i, outcome := range r.Current.Done {
		if outcome != nil {
			c.scheduler.Finish(c.now(), r.taskID(i), outcome.Holder, 0)
		}
	}
}

// budgetLeft is for a scheduler that has forgotten a workflow between two of its stages.
func (c *coordinator) budgetLeft(r *record) float64 {
	budget, spent := 0.0, 0.0
	for _, other := range c.jobs {
		if other == r || r.Workflow != "" && other.Workflow == r.Workflow {
			budget, spent = max(budget, other.Budget), spent+other.Cost
		}
	}
	return max(budget-spent, budget*1e-9)
}

// holdersOf returns the worker that has most of some input, if it is so large that it is
// worth waiting for that one.
func holdersOf(in []jobs.Blob) []string {
	const worthWaiting = 64 << 20
	held := map[string]int64{}
	for _, b := range in {
		if held[b.Holder] += b.Bytes; b.Holder != "" && held[b.Holder] > max(worthWaiting, jobs.Size(in)/2) {
			return []string{b.Holder}
		}
	}
	return nil
}

// commit is the one place where a task's output comes to count.
func (c *coordinator) commit(r *record, index int, worker *member, done report) {
	stage := r.Current
	stage.Done[index], done.Outcome.Holder = done.Outcome, worker.Name
	if r.TasksBy == nil {
		r.TasksBy = map[string]int{}
	}
	r.TasksBy[worker.Name]++
	r.Seconds, r.Cost = r.Seconds+done.Seconds, r.Cost+done.Seconds*worker.Price
	c.scheduler.Finish(c.now(), r.taskID(index), worker.Name, done.Seconds)
	delete(c.attempts, done.Task)
	if maps := len(stage.Inputs); index < maps && !slices.Contains(stage.Done[:maps], nil) {
		for i := maps; i < len(stage.Done); i++ {
			for _, holder := range holdersOf(stage.Task(i, r.Spec.Settings).Input) {
				c.scheduler.Holds(holder, r.taskID(i))
			}
		}
	}
	if slices.Contains(stage.Done, nil) {
		c.save(r)
		return
	}
	if next := r.Spec.Next(stage); next != nil {
		r.Stage, r.Current, r.admitted = r.Stage+1, next, false
		c.save(r)
		signal(c.stale)
	} else {
		r.Result, r.ResultBytes, r.Progress = stage.Outputs(), jobs.Size(stage.Outputs()), 1
		c.end(r, Done, "")
	}
	c.admitAll()
}

func (c *coordinator) end(r *record, state State, why string) {
	c.scheduler.Cancel(c.now(), stageName(r.ID, r.Stage))
	for task, a := range c.attempts {
		if task.Job == r.ID {
			delete(c.attempts, task)
			c.bus.Notify(wakePrefix+a.worker, nil)
		}
	}
	r.State, r.Error, r.Ended, r.Current = state, strings.ToValidUTF8(why[:min(len(why), 500)], ""), time.Now(), nil
	c.save(r)
	signal(c.stale)
	c.agent.Log.Info("a job has ended", "job", r.ID, "kind", r.Kind, "state", state, "took", r.Ended.Sub(r.Submitted).Round(time.Millisecond).String())
}

func (c *coordinator) detail(r *record) *Detail {
	d := &Detail{r.Job, r.Spec, r.Result}
	if d.Spec.Input = nil; r.Over() {
		return d
	}
	d.Step = string(r.Current.Map)
	if !slices.Contains(r.Current.Done[:len(r.Current.Inputs)], nil) {
		d.Step = string(r.Current.Reduce)
	}
	for i, outcome := range r.Current.Done {
		count, share := &d.Tasks.Pending, 0.0
		if a := c.attempts[taskRef{r.ID, r.Stage, i}]; outcome != nil {
			count, share = &d.Tasks.Done, 1
		} else if a != nil {
			count, share = map[bool]*int{false: &d.Tasks.Running, true: &d.Tasks.Suspended}[a.suspended], a.progress
		}
		*count++
		d.Progress += share / float64(len(r.Current.Done))
	}
	if d.Tasks.Running > 0 {
		d.State = Running
	} else if d.Tasks.Suspended > 0 {
		d.State = Suspended
	}
	return d
}

func (c *coordinator) listing() *Listing {
	l := &Listing{Coordinator: c.agent.Self, Scheduler: c.scheduler.Scheduler(), Workers: []Worker{}, Jobs: []Job{}}
	for _, r := range c.inOrder() {
		l.Jobs = append(l.Jobs, c.detail(r).Job)
	}
	for _, name := range slices.Sorted(maps.Keys(c.workers)) {
		w := Worker{Name: name, Slots: c.workers[name].told.Slots}
		for _, a := range c.attempts {
			if a.worker == name {
				*map[bool]*int{false: &w.Running, true: &w.Suspended}[a.suspended]++
			}
		}
		if c.workers[name].joined {
			l.Workers = append(l.Workers, w)
		}
	}
	return l
}
