// Package cluster runs jobs on a fleet's workers.
//
// The leading planner is the coordinator. It keeps a record of each job in JetStream's
// key-value store, and lets package schedule say what runs where. Each worker reports
// its tasks again and again, and is answered with those that it should have, so no
// message matters if it is lost. A task's output goes to the object store under a name
// of its own, and counts only once a compare-and-set has put that name in the record.
package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/vipeer-cdn/vipeer/planner/jobs"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// A Submission is a job, and how it is to be scheduled.
type Submission struct {
	jobs.Spec
	Terms
	// Token, unless empty, makes a repeat of the submission return the first one's job.
	Token string `json:"token,omitempty"`
}

// Terms are what a scheduler is told of a job.
type Terms struct {
	User     string  `json:"user,omitempty"`
	Pool     string  `json:"pool,omitempty"`
	Weight   float64 `json:"weight,omitempty"`
	Priority int     `json:"priority,omitempty"`
	After    []int   `json:"after,omitempty"` // Jobs that must be done first.
	Workflow string  `json:"workflow,omitempty"`
	Budget   float64 `json:"budget,omitempty"`
}

// Check returns what is wrong with a Submission by itself.
func (s *Submission) Check() error {
	const longestName = 64
	for _, name := range []string{s.User, s.Pool, s.Workflow, s.Token} {
		if len(name) > longestName || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf("%.80q cannot name a user, pool or workflow; use up to %d printable characters", name, longestName)
		}
	}
	if _, err := s.KindOf(); err != nil {
		return err
	} else if len(s.After) > keptJobs {
		return fmt.Errorf("a job can wait for up to %d others", keptJobs)
	}
	return schedule.Job{ID: s.Kind, Maps: make([]schedule.Task, 1), Weight: s.Weight, Priority: s.Priority, Budget: s.Budget}.Check()
}

// A State is how far a job is.
type State string

// The states. The last three are final.
const (
	Waiting   State = "waiting"
	Running   State = "running"
	Suspended State = "suspended"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// A Job is what users are shown of one.
type Job struct {
	ID    int    `json:"id"`
	Kind  string `json:"kind"`
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
	Terms
	Submitted time.Time `json:"submitted"`
	Ended     time.Time `json:"ended,omitzero"`

	// Stage counts from 0. Step, Tasks and Progress are of that stage.
	Stage    int     `json:"stage"`
	Step     string  `json:"step,omitempty"`
	Tasks    Tasks   `json:"tasks,omitzero"`
	Progress float64 `json:"progress"`

	// Of all its tasks so far:
	Suspensions int            `json:"suspensions"`
	Retries     int            `json:"retries"`
	Seconds     float64        `json:"task_seconds"` // In slots, of those that count.
	Cost        float64        `json:"cost,omitempty"`
	TasksBy     map[string]int `json:"tasks_by_worker,omitempty"`
	ResultBytes int64          `json:"result_bytes"`
}

// Tasks counts those of a stage.
type Tasks struct {
	Pending   int `json:"pending"`
	Running   int `json:"running"`
	Suspended int `json:"suspended"`
	Done      int `json:"done"`
}

// Over reports whether the job's state is final.
func (j *Job) Over() bool { return slices.Contains([]State{Done, Failed, Cancelled}, j.State) }

// Err returns why the job has no result, or nil.
func (j *Job) Err() error {
	switch {
	case j.State == Done:
		return nil
	case !j.Over():
		return fmt.Errorf("job %d is %s; `vipeer jobs watch %[1]d` waits for it", j.ID, j.State)
	case j.Error != "":
		return fmt.Errorf("job %d %s: %s", j.ID, j.State, j.Error)
	}
	return fmt.Errorf("job %d was %s", j.ID, j.State)
}

const (
	// recordFormat is the version of a record, and of the blobs that it names.
	recordFormat = 1
	// A job's record takes the place of the one keptJobs before it, if that is over.
	keptJobs, mostUnfinished = 256, 128
	// PlanUser submits the jobs of plans, and may have keptForPlans more.
	PlanUser, keptForPlans = "planner", 8
)

// A record is all that is stored of a job, but for its blobs.
type record struct {
	Format int `json:"format"`
	Job
	Spec    jobs.Spec   `json:"spec"`
	Token   string      `json:"token,omitempty"`
	Current *jobs.Stage `json:"current,omitempty"`
	Result  []jobs.Blob `json:"result,omitempty"`

	admitted bool // The scheduler has its present stage.
}

func keyOf(id int) string { return strconv.Itoa(id % keptJobs) }

// A taskRef names a task by its place in its stage's Done.
type taskRef struct {
	Job   int `json:"job"`
	Stage int `json:"stage"`
	Index int `json:"index"`
}

// stageName starts the names of a stage's blobs, and is its ID to the scheduler.
func stageName(job, stage int) string { return fmt.Sprint(job, "/", stage) }

// stageOf reads a stageName at the start of some text.
func stageOf(name string) (job, stage int, ok bool) {
	_, err := fmt.Sscanf(name, "%d/%d", &job, &stage)
	return job, stage, err == nil
}

func (r *record) taskID(index int) schedule.TaskID {
	if maps := len(r.Current.Inputs); index >= maps {
		return schedule.TaskID{Job: stageName(r.ID, r.Stage), Phase: schedule.Reduce, Index: index - maps}
	}
	return schedule.TaskID{Job: stageName(r.ID, r.Stage), Index: index}
}
