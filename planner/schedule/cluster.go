package schedule

// A Cluster is the workers, the unfinished jobs and the scheduler that matches them.
type Cluster struct {
	scheduler scheduler
	settings  string
	random    Random
	now       float64
	actions   []Action // Since the last Decide.

	workers map[string]*worker // Also those that have left, or are only named as holders.
	types   []*machineType
	idle    []*worker // Those with a free slot, the longest unused first.
	slots   int
	changes int // Counts joins and leaves, for schedulers that plan by the workers.

	jobs         map[string]*job
	submitted    int
	stages       []*stage // Those that may run, by priority and then by arrival.
	waiting      int      // Their tasks that are pending or suspended.
	pools, users groups
	workflows    map[string]*workflow
	history      history
}

// A scheduler fills slots by calling start and suspend. The rest tell it what has happened.
type scheduler interface {
	decide()
	began(*stage)
	timed(*task) // It has finished, and its time is in the history.
	ended(*stage)
}

// forgetful is for schedulers to embed that need only what the Cluster keeps.
type forgetful struct{}

func (forgetful) began(*stage) {}
func (forgetful) timed(*task)  {}
func (forgetful) ended(*stage) {}

func newCluster(random Random) *Cluster {
	return &Cluster{
		random: random, workers: map[string]*worker{}, jobs: map[string]*job{},
		pools: groups{}, users: groups{}, workflows: map[string]*workflow{},
		history: history{profiles: map[program]*profile{}},
	}
}

// Scheduler returns the scheduler's name with all its settings, as New reads it.
func (c *Cluster) Scheduler() string { return c.settings }

// tick never lets time run backwards.
func (c *Cluster) tick(now float64) { c.now = max(c.now, now) }

// Decide returns what to do now. Call it on a tick too, as waits run out and estimates
// change with time alone.
func (c *Cluster) Decide(now float64) []Action {
	c.tick(now)
	c.scheduler.decide()
	actions := c.actions
	c.actions = nil
	return actions
}

func (c *Cluster) find(id TaskID) *task {
	j := c.jobs[id.Job]
	if j == nil || id.Phase > Reduce || id.Index < 0 || id.Index >= len(j.stages[id.Phase].tasks) {
		return nil
	}
	return &j.stages[id.Phase].tasks[id.Index]
}

// findOn returns a task only if it is on that worker.
func (c *Cluster) findOn(id TaskID, worker string) *task {
	if t := c.find(id); t != nil && t.on != nil && t.on.Name == worker {
		return t
	}
	return nil
}

// Progress says which share of a task is done. Without it, a long task is judged by
// how long it has run.
func (c *Cluster) Progress(now float64, id TaskID, worker string, share float64) {
	c.tick(now)
	if t := c.findOn(id, worker); t != nil && share > 0 {
		t.progress = min(max(share, 1e-6), 1)
		t.projected = t.elapsed(c.now) / t.progress
	}
}

// Fail makes a task pending again, and returns how often it has failed, or 0 if it was
// not on that worker. The caller decides when to give up and Cancel.
func (c *Cluster) Fail(now float64, id TaskID, worker string) (failures int) {
	c.tick(now)
	t := c.findOn(id, worker)
	if t == nil {
		return 0
	}
	t.failures++
	c.move(t, pending, nil)
	return int(t.failures)
}

// Finish says that a task's result is committed, whatever the task's state was, and
// reports whether that ends its job. Seconds is how long it ran, suspensions aside;
// for 0, the Cluster's own count is taken.
func (c *Cluster) Finish(now float64, id TaskID, worker string, seconds float64) (jobDone bool) {
	c.tick(now)
	t := c.find(id)
	if t == nil || t.state == done {
		return false
	}
	if t.on != nil && t.on.Name != worker {
		c.order(Kill, t)
	} else if !(seconds > 0) {
		seconds = t.elapsed(c.now)
	}
	c.move(t, done, nil)
	if seconds > 0 {
		c.record(t, c.workers[worker], seconds)
	}
	return c.advance(t.stage.job)
}

// record learns from a finished task. Its worker is nil if that is not known.
func (c *Cluster) record(t *task, w *worker, seconds float64) {
	var on *machineType
	if w != nil {
		on = w.machine
	}
	t.stage.timed.add(seconds, t.work)
	c.history.add(t.stage.profile, on, seconds, t.work)
	if on != nil {
		t.stage.job.workflow.spent += seconds * on.price
	}
	c.scheduler.timed(t)
}

// Status returns false for a job that has finished, was cancelled or never came.
func (c *Cluster) Status(id string) (status Status, known bool) {
	j := c.jobs[id]
	if j == nil {
		return Status{}, false
	}
	if status.Blocked = j.current == nil; !status.Blocked {
		status.Phase = j.current.phase
	}
	for i := range j.stages {
		s := &j.stages[i]
		status.Pending += s.pending
		status.Running += len(s.running)
		status.Suspended += len(s.suspended)
		status.Done += s.done
	}
	return status, true
}
