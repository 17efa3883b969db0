package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

type job struct {
	id, kind   string
	number     int // In the order of submission.
	arrived    float64
	priority   int
	weight     float64 // With its priority.
	pool, user *group
	workflow   *workflow

	stages        [2]stage
	current       *stage // Nil while it waits for other jobs.
	after, before []*job // The unfinished jobs that it waits for, and those that wait for it.
}

// A group is the jobs of a pool or a user.
type group struct {
	name          string
	jobs, running int
}

type groups map[string]*group

func (all groups) enter(name string) *group {
	if all[name] == nil {
		all[name] = &group{name: name}
	}
	all[name].jobs++
	return all[name]
}

func (all groups) leave(g *group) {
	if g.jobs--; g.jobs == 0 {
		delete(all, g.name)
	}
}

// A workflow is jobs with one budget. A job that names none has its own.
type workflow struct {
	name          string
	jobs          []*job // The unfinished ones, each after those that it waits for.
	budget, spent float64
}

// Check returns why Submit would refuse a job, however empty the Cluster.
func (j Job) Check() error {
	switch tasks := len(j.Maps) + len(j.Reduces); {
	case j.ID == "":
		return errors.New("a job needs an ID")
	case tasks == 0 || tasks > MostTasks:
		return fmt.Errorf("job %s has %d tasks; give it from 1 to %d", j.ID, tasks, MostTasks)
	case j.Weight != 0 && !(j.Weight >= 1.0/MostWeight && j.Weight <= MostWeight):
		return fmt.Errorf("job %s has the weight %v; use one from %v to %d", j.ID, j.Weight, 1.0/MostWeight, MostWeight)
	case j.Priority < -MostPriority || j.Priority > MostPriority:
		return fmt.Errorf("job %s has the priority %d; use one from %d to %d", j.ID, j.Priority, -MostPriority, MostPriority)
	case !(j.Budget >= 0):
		return fmt.Errorf("job %s has the budget %v; use one above zero, or 0 for no limit", j.ID, j.Budget)
	}
	return nil
}

// Submit adds a job.
func (c *Cluster) Submit(now float64, spec Job) error {
	c.tick(now)
	if err := spec.Check(); err != nil {
		return err
	} else if c.jobs[spec.ID] != nil {
		return fmt.Errorf("there is a job %s already; give each its own ID", spec.ID)
	} else if len(c.jobs) == MostJobs {
		return fmt.Errorf("%d jobs are unfinished, which is the limit; wait for some, or cancel them", MostJobs)
	}
	c.submitted++
	j := &job{
		id: spec.ID, kind: spec.Kind, number: c.submitted, arrived: now, priority: spec.Priority,
		weight: math.Ldexp(cmp.Or(spec.Weight, 1), spec.Priority),
		pool:   c.pools.enter(cmp.Or(spec.Pool, spec.User)), user: c.users.enter(spec.User),
	}
	c.fillStage(j, Map, spec.Maps)
	c.fillStage(j, Reduce, spec.Reduces)
	for _, id := range spec.After {
		if first := c.jobs[id]; first != nil && !slices.Contains(j.after, first) {
			j.after, first.before = append(j.after, first), append(first.before, j)
		}
	}
	if j.workflow = c.workflows[spec.Workflow]; j.workflow == nil {
		if j.workflow = (&workflow{name: spec.Workflow}); spec.Workflow != "" {
			c.workflows[spec.Workflow] = j.workflow
		}
	}
	j.workflow.jobs, j.workflow.budget = append(j.workflow.jobs, j), max(j.workflow.budget, spec.Budget)
	c.jobs[j.id] = j
	c.advance(j)
	return nil
}

// advance moves a job to its first unfinished stage, and reports whether it has none.
func (c *Cluster) advance(j *job) (finished bool) {
	var next *stage
	for i := range j.stages {
		if s := &j.stages[i]; next == nil && s.done < len(s.tasks) {
			next = s
		}
	}
	if next == nil {
		c.remove(j)
		for _, later := range j.before {
			c.advance(later)
		}
	} else if next != j.current && len(j.after) == 0 {
		c.endStage(j)
		c.beginStage(next)
	}
	return next == nil
}

func inArrivalOrder(a, b *stage) int {
	return cmp.Or(b.job.priority-a.job.priority, a.job.number-b.job.number)
}

func (c *Cluster) beginStage(s *stage) {
	s.job.current, s.began, s.lastStart = s, c.now, c.now
	at, _ := slices.BinarySearchFunc(c.stages, s, inArrivalOrder)
	c.stages = slices.Insert(c.stages, at, s)
	c.waiting += s.waiting()
	c.scheduler.began(s)
}

func (c *Cluster) endStage(j *job) {
	if s := j.current; s != nil {
		c.stages, j.current = without(c.stages, s), nil
		c.waiting -= s.waiting()
		c.scheduler.ended(s)
	}
}

// remove forgets a job that has no task on a worker.
func (c *Cluster) remove(j *job) {
	c.endStage(j)
	delete(c.jobs, j.id)
	c.pools.leave(j.pool)
	c.users.leave(j.user)
	if j.workflow.jobs = without(j.workflow.jobs, j); len(j.workflow.jobs) == 0 {
		delete(c.workflows, j.workflow.name)
	}
	for _, first := range j.after {
		first.before = without(first.before, j)
	}
	for _, later := range j.before {
		later.after = without(later.after, j)
	}
}

// Cancel removes a job and all that wait for it, and returns their IDs. The next Decide
// kills their tasks.
func (c *Cluster) Cancel(now float64, id string) (cancelled []string) {
	c.tick(now)
	j := c.jobs[id]
	if j == nil {
		return nil
	}
	if s := j.current; s != nil {
		for _, t := range s.started() {
			c.drop(t)
		}
	}
	c.remove(j)
	cancelled = []string{id}
	for _, later := range slices.Clone(j.before) {
		cancelled = append(cancelled, c.Cancel(now, later.id)...)
	}
	return cancelled
}
