// Package schedule decides which task of which job runs on which worker. It does no
// I/O, so real workers and the simulator run the same code.
//
// One goroutine owns a Cluster. It tells it what happens, calls Decide after each event
// and on a tick, and carries out the actions in their order:
//
//	c, err := schedule.New("hfsp:preempt=wait", random)
//	c.Join(now, schedule.Worker{Name: "a", Slots: 2})
//	c.Submit(now, schedule.Job{ID: "7", Maps: maps, Reduces: reduces})
//	for _, action := range c.Decide(now) { ... }
//	done := c.Finish(now, task, "a", seconds)
//
// Times are seconds on any one clock. An action counts as done once it is returned; if
// it cannot be done, call Fail. News that is late, repeated or about something unknown
// is ignored.
//
// To rebuild a Cluster, Join the workers, Submit the unfinished jobs in their first order
// and with their first times, and Finish their finished tasks in any order.
package schedule

import "fmt"

// The limits of a Cluster.
const (
	MostJobs     = 10_000    // Unfinished at one time.
	MostTasks    = 1_000_000 // Of one job.
	MostPriority = 10        // Either side of zero.
	MostWeight   = 1000      // The least is its inverse.
)

// Random gives numbers from 0 up to 1, as a *rand.Rand does.
type Random interface{ Float64() float64 }

func below(n int, random Random) int { return int(random.Float64() * float64(n)) }

// A Worker runs tasks, one in each slot.
type Worker struct {
	Name  string
	Slots int
	// Type names machines that are alike. The last to join sets the price and speed of all.
	Type  string
	Price float64 // Of one slot for one second.
	Speed float64 // Relative to other types, until tasks have been timed. 0 is 1.
}

// Load is how much of a worker's machine is in use by anything, each from 0 to 1.
type Load struct{ CPU, Memory, IO float64 }

// A Job is map tasks, and reduce tasks that start when those are done.
type Job struct {
	ID string
	// Kind names the program. Jobs of a kind are expected to take a like time for a byte.
	Kind     string
	User     string
	Pool     string  // By default the user's name.
	Weight   float64 // 0 is 1.
	Priority int     // Higher goes first. Where slots are shared, each step doubles the weight.

	Maps, Reduces []Task

	// After lists jobs that must finish first. One that the Cluster does not have counts
	// as finished, so submit them first.
	After []string
	// Budget is what all the jobs of the Workflow may cost together, or this job if it
	// has none. 0 is no limit.
	Workflow string
	Budget   float64
}

// A Task is what is known of one before it runs.
type Task struct {
	Bytes   int64    // Of its input, or 0 if that is not known.
	Holders []string // The workers that have its input. They need not have joined.
}

// A Phase is one half of a job.
type Phase uint8

// The phases, in their order.
const (
	Map Phase = iota
	Reduce
)

func (p Phase) String() string { return [...]string{"map", "reduce"}[p] }

// A TaskID names a task by its place in Job.Maps or Job.Reduces.
type TaskID struct {
	Job   string
	Phase Phase
	Index int
}

func (id TaskID) String() string { return fmt.Sprintf("%s/%s/%d", id.Job, id.Phase, id.Index) }

// A Verb is what an Action does.
type Verb uint8

// The verbs.
const (
	Launch  Verb = iota
	Suspend      // Stop the task, and keep it on its worker. Its slot is free.
	Resume       // Let it go on, on the same worker.
	Kill         // End it, suspended or not, and report nothing. It may be launched again.
)

func (v Verb) String() string { return [...]string{"launch", "suspend", "resume", "kill"}[v] }

// An Action is a decision for a worker to carry out.
type Action struct {
	Verb   Verb
	Task   TaskID
	Worker string
}

func (a Action) String() string { return fmt.Sprintf("%s %s on %s", a.Verb, a.Task, a.Worker) }

// Status counts the tasks of an unfinished job.
type Status struct {
	Blocked                           bool // It waits for other jobs.
	Phase                             Phase
	Pending, Running, Suspended, Done int // Of both phases.
}
