// Package jobs says what the built-in analytics jobs are: which stages of map and
// reduce steps each has, and how one task is run. Package cluster runs them on a
// fleet's workers, and Local in one process, with the same results.
package jobs

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
)

// An Input is what a kind of job is given.
type Input int

// The inputs. A job that takes views takes the fleet's own if it is given none.
const (
	ViewRows  Input = iota // A log, cut up among the tasks.
	WholeLog               // A log, of which each task needs all.
	Instance               // A placement instance.
	AccessLog              // ViPeeR's own.
)

// A Kind is a built-in job.
type Kind struct {
	Name, Does string
	Input      Input
	Takes      []string // Its settings, as JSON names them.
	// Columns are the cells of its result's lines, of which the first Texts are text.
	// Without them, the lines are JSON.
	Columns []string
	Texts   int
	first   func(*Spec, []Blob) *Stage
}

var counted = []string{"region", "title", "views"}

// Kinds has every job. Nothing else can be submitted.
var Kinds = []Kind{
	{
		"popularity", "the most watched titles of each region", ViewRows, []string{"top", "from", "until"}, counted, 2,
		func(_ *Spec, in []Blob) *Stage { return shuffle(steps.PopularityMap, steps.PopularityReduce, in) },
	},
	{
		"similarity", "the titles that share the most viewers with each", WholeLog, []string{"top", "from", "until", "tasks"}, []string{"title", "similar", "cosine"}, 2,
		func(s *Spec, log []Blob) *Stage { return s.inParts(steps.SimilarityMap, log) },
	},
	{
		"recommend", "titles for each user, by item similarity", WholeLog, []string{"top", "from", "until", "tasks", "by_region"}, []string{"user", "title", "score"}, 2,
		func(s *Spec, log []Blob) *Stage { return s.inParts(steps.RecommendMap, log) },
	},
	{
		"forecast", "the views to expect of each title, and where", WholeLog, []string{"top", "from", "until", "horizon"}, nil, 0,
		func(_ *Spec, log []Blob) *Stage { return alone(steps.Forecast, log) },
	},
	{
		"place", "a placement, by the default method", Instance, []string{"seed", "time", "gap"}, nil, 0,
		func(_ *Spec, instance []Blob) *Stage { return alone(steps.Place, instance) },
	},
	{
		"demes", "a placement, by generations of Dynamic Demes", Instance, []string{"seed", "generations"}, nil, 0,
		func(s *Spec, _ []Blob) *Stage { return s.generation(nil) },
	},
	{
		"traffic", "requests and bytes by period and node, and the transit saved", AccessLog, []string{"every", "from", "until"},
		[]string{"period", "node", "requests", "failed", "bytes_cache", "bytes_peer", "bytes_origin", "saved"}, 2,
		func(_ *Spec, in []Blob) *Stage { return shuffle(steps.TrafficMap, steps.TrafficReduce, in) },
	},
}

// A Spec is all that a job's result depends on.
type Spec struct {
	Kind string `json:"kind"`
	steps.Settings
	Tasks int    `json:"tasks,omitempty"` // Into which titles or users are dealt.
	Input []Blob `json:"input,omitempty"`
	// Reports says that the input is what a fleet's nodes have reported, not yet a log.
	Reports bool `json:"reports,omitempty"`
}

// KindOf returns a Spec's kind, as its settings make it, or what is wrong with either.
func (s *Spec) KindOf() (Kind, error) {
	var names []string
	for _, k := range Kinds {
		if names = append(names, k.Name); k.Name == s.Kind {
			if s.ByRegion {
				k.Columns = []string{"region", "title", "users"}
			}
			return k, s.check(k)
		}
	}
	return Kind{}, fmt.Errorf("%.80q is no kind of job; use one of %s", s.Kind, strings.Join(names, ", "))
}

func (s *Spec) check(k Kind) error {
	var given map[string]any
	text, _ := json.Marshal(Spec{Settings: s.Settings, Tasks: s.Tasks})
	if err := json.Unmarshal(text, &given); err != nil {
		return fmt.Errorf("gap cannot be %v; give a share from 0 to 1", s.Gap)
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if key != "kind" && !slices.Contains(k.Takes, key) {
			return fmt.Errorf("a %s job has no use for %s; it takes %s", k.Name, key, strings.Join(k.Takes, ", "))
		}
	}
	switch {
	case min(s.Top, s.Generations, s.Tasks) < 0 || s.Gap < 0 || s.Gap > 1:
		return fmt.Errorf("top, generations and tasks are counts, and gap is a share; none can be negative")
	case max(s.Tasks, len(s.Input)) > MostMaps:
		return fmt.Errorf("a job can have %d map tasks, for about %d GiB of rows; ask for fewer, or take a part of the input", MostMaps, MostMaps*blobBytes>>30)
	case s.Until != 0 && s.From >= s.Until:
		return fmt.Errorf("from must be before until")
	case s.Every != 0 && time.Duration(s.Every) < time.Second || s.Horizon != 0 && time.Duration(s.Horizon) < time.Second:
		return fmt.Errorf("every and horizon must be a second or more, as in 1h")
	}
	return nil
}

// TakesViews reports whether the kind can work on a fleet's own.
func (k Kind) TakesViews() bool { return k.Input == ViewRows || k.Input == WholeLog }
