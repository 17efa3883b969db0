package jobs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
	"github.com/vipeer-cdn/vipeer/planner/place"
)

// The limits of a stage's tasks.
const MostMaps, mostReduces = 512, 32

const defaultTasks = 8

// A Blob is some bytes that are stored, compressed, under a name. An empty one is not stored.
type Blob struct {
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	Stored int64  `json:"stored"`
	Holder string `json:"holder,omitempty"` // The worker that made it.
}

// Size returns the bytes of some blobs.
func Size(blobs []Blob) (bytes int64) {
	for _, b := range blobs {
		bytes += b.Bytes
	}
	return bytes
}

// A Stage is one round of map tasks, and perhaps of reduce tasks.
type Stage struct {
	Map     steps.Name `json:"map"`
	Inputs  [][]Blob   `json:"inputs"`          // Of each map task.
	Parts   bool       `json:"parts,omitempty"` // Each reads only its number, as in 3/8.
	Side    []Blob     `json:"side,omitempty"`
	Reduce  steps.Name `json:"reduce,omitempty"`
	Reduces int        `json:"reduces,omitempty"`
	// Done has the outcome of each map task and then of each reduce task, or nil.
	Done []*Outcome `json:"done"`
}

// An Outcome is what a task has made: a blob for each reduce task, or else one.
type Outcome struct {
	Name   string  `json:"name"` // Of the blobs, before their numbers.
	Holder string  `json:"holder,omitempty"`
	Bytes  []int64 `json:"bytes"`
	Stored []int64 `json:"stored"`
	steps.Counters
}

// Blob returns one of them.
func (o *Outcome) Blob(i int) Blob {
	return Blob{fmt.Sprint(o.Name, "-", i), o.Bytes[i], o.Stored[i], o.Holder}
}

func alone(step steps.Name, in []Blob) *Stage { return &Stage{Map: step, Inputs: [][]Blob{in}} }

func shuffle(first, second steps.Name, in []Blob) *Stage {
	s := &Stage{Map: first, Reduce: second, Reduces: int(min(1+Size(in)/(2*blobBytes), mostReduces)), Inputs: slices.Collect(slices.Chunk(in, 1))}
	if len(in) == 0 {
		s.Inputs = [][]Blob{nil}
	}
	return s
}

func (s *Spec) inParts(step steps.Name, log []Blob) *Stage {
	stage := &Stage{Map: step, Inputs: make([][]Blob, cmp.Or(s.Tasks, defaultTasks)), Parts: true, Side: log}
	if s.ByRegion {
		stage.Reduce, stage.Reduces = steps.PopularityReduce, 1
	}
	return stage
}

func (s *Spec) generation(last []Blob) *Stage {
	return &Stage{Map: steps.DemesMap, Inputs: [][]Blob{last}, Side: s.Input, Reduce: steps.DemesReduce, Reduces: place.DemeCount}
}

// Next returns the stage after one that is done, the first for nil, and nil after the last.
// The Spec must have a kind.
func (s *Spec) Next(done *Stage) (next *Stage) {
	kind, _ := s.KindOf()
	switch {
	case done == nil && s.Reports:
		next = shuffle(steps.ViewsMap, steps.ViewsReduce, s.Input)
	case done == nil:
		next = kind.first(s, s.Input)
	case done.Map == steps.ViewsMap && slices.Contains(kind.Takes, "tasks"):
		next = alone(steps.Pack, done.Outputs())
	case done.Map == steps.ViewsMap || done.Map == steps.Pack:
		next = kind.first(s, done.Outputs())
	case done.Map == steps.DemesMap && done.Done[0].Finished == 0:
		next = s.generation(done.Outputs())
	default:
		return nil
	}
	next.Done = make([]*Outcome, len(next.Inputs)+next.Reduces)
	return next
}

// Last reports whether it is certain that no stage follows.
func (s *Stage) Last() bool {
	return !slices.Contains([]steps.Name{steps.ViewsMap, steps.Pack, steps.DemesMap}, s.Map)
}

func blobsOf(outcomes []*Outcome, part int) (blobs []Blob) {
	for _, o := range outcomes {
		if o != nil && o.Bytes[part] > 0 {
			blobs = append(blobs, o.Blob(part))
		}
	}
	return blobs
}

// Outputs returns those of a stage that is done.
func (s *Stage) Outputs() []Blob {
	return blobsOf(s.Done[len(s.Done)-cmp.Or(s.Reduces, len(s.Done)):], 0)
}

// Task returns a task by its place in Done. A reduce task needs all map tasks to be done.
func (s *Stage) Task(i int, settings steps.Settings) *Task {
	t := &Task{Step: s.Map, Settings: settings, Side: s.Side, Outputs: max(1, s.Reduces)}
	switch maps := len(s.Inputs); {
	case i >= maps:
		t.Step, t.Input, t.Outputs = s.Reduce, blobsOf(s.Done[:maps], i-maps), 1
	case s.Parts:
		t.Part = fmt.Sprint(i+1, "/", maps)
	default:
		t.Input = s.Inputs[i]
	}
	if t.Step == steps.PopularityReduce {
		t.Side = nil
	}
	return t
}
