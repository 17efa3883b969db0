package cluster

import (
	"encoding/json"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

const (
	// Questions go to the coordinator. A worker is woken when there is something new for it.
	questions, wakePrefix = "vipeer.jobs.1", "vipeer.jobs.1.wake."

	records control.Table = "VIPEER_JOBS"

	// After workBytes of tasks in one answer, the others wait for the next beat. NATS
	// carries no message over 1 MiB, and one task can name 512 blobs.
	workBytes = 512 << 10

	busyBeat, idleBeat = 200 * time.Millisecond, time.Second
	// A worker that is silent for lostAfter has lost its tasks. One that hears nothing
	// for abandonAfter kills them, so that none stays stopped for good.
	lostAfter, abandonAfter = 4 * time.Second, 30 * time.Second
)

// A question has one of its fields.
type question struct {
	Beat   *beat       `json:"beat,omitempty"`
	Submit *Submission `json:"submit,omitempty"`
	Cancel int         `json:"cancel,omitempty"`
	Show   int         `json:"show,omitempty"`
	List   bool        `json:"list,omitempty"`
}

type answer struct {
	// A Refusal is the asker's mistake. After a Fault, asking again may help.
	Refusal string   `json:"refusal,omitempty"`
	Fault   string   `json:"fault,omitempty"`
	Orders  orders   `json:"orders,omitzero"`
	Job     *Detail  `json:"job,omitempty"`
	Listing *Listing `json:"listing,omitempty"`
}

// A Detail is a job, with what it takes to read its result.
type Detail struct {
	Job
	Spec   jobs.Spec   `json:"spec"` // Without its input.
	Result []jobs.Blob `json:"result,omitempty"`
}

// A Listing is the jobs that are kept, the oldest first, and the workers.
type Listing struct {
	Coordinator string   `json:"coordinator"`
	Scheduler   string   `json:"scheduler"`
	Workers     []Worker `json:"workers"`
	Jobs        []Job    `json:"jobs"`
}

// A Worker is one that takes tasks now.
type Worker struct {
	Name      string `json:"name"`
	Slots     int    `json:"slots"`
	Running   int    `json:"running"`
	Suspended int    `json:"suspended"`
}

type beat struct {
	schedule.Worker
	Load    schedule.Load
	Standby bool // It is a planner, which works only while no worker does.
	Leaving bool
	Reports []report
}

// A report is of one attempt at a task. One that has ended has an Outcome or an Error.
type report struct {
	ID       string        `json:"id,omitempty"`
	Task     taskRef       `json:"task,omitzero"`
	Progress float64       `json:"progress,omitempty"`
	Outcome  *jobs.Outcome `json:"outcome,omitempty"`
	Seconds  float64       `json:"seconds,omitempty"`
	Error    string        `json:"error,omitempty"`
	Final    bool          `json:"final,omitempty"` // Another attempt would fail alike.
}

// orders are all the attempts that a worker should have.
type orders struct {
	Attempts []order     `json:"attempts"`
	Stages   map[int]int `json:"stages"` // Of the unfinished jobs.
}

type order struct {
	ID        string     `json:"id"`
	Task      taskRef    `json:"task"`
	Suspended bool       `json:"suspended,omitempty"`
	Work      *jobs.Task `json:"work,omitempty"` // Unless the worker has reported the attempt, or there is no room.
}

func encode(message any) []byte {
	text, _ := json.Marshal(message) // Our messages hold nothing that it refuses.
	return text
}
