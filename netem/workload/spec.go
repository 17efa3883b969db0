package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A Spec describes a workload to generate. What is left out has its kind's default.
type Spec struct {
	Kind     string `json:"kind" yaml:"kind"`
	Requests int    `json:"requests,omitempty" yaml:"requests,omitempty"` // About so many.
	// Duration is the time over which they come.
	Duration fleet.Duration `json:"duration,omitempty" yaml:"duration,omitempty"`
	Alpha    *float64       `json:"alpha,omitempty" yaml:"alpha,omitempty"` // Zipf's exponent.

	Objects   int        `json:"objects,omitempty" yaml:"objects,omitempty"`
	Size      fleet.Size `json:"size,omitempty" yaml:"size,omitempty"`             // Of an object, or the largest.
	SizeRange float64    `json:"size_range,omitempty" yaml:"size_range,omitempty"` // The largest over the smallest.
	// ChurnEvery is the requests after which a new object replaces a random one.
	ChurnEvery int `json:"churn_every,omitempty" yaml:"churn_every,omitempty"`

	// Catalogue is the size of all titles, in multiples of the fleet's storage.
	Catalogue float64        `json:"catalogue,omitempty" yaml:"catalogue,omitempty"`
	Segments  int            `json:"segments,omitempty" yaml:"segments,omitempty"` // Of an average title.
	Segment   fleet.Duration `json:"segment,omitempty" yaml:"segment,omitempty"`
	Bitrates  []fleet.Rate   `json:"bitrates,omitempty" yaml:"bitrates,omitempty,flow"`
	// Viewers watch a premiere, or each segment of catch-up TV.
	Viewers  int `json:"viewers,omitempty" yaml:"viewers,omitempty"`
	Channels int `json:"channels,omitempty" yaml:"channels,omitempty"`
	// Lag is how far viewers of catch-up TV are behind, as a share of the fleet's storage.
	Lag float64 `json:"lag,omitempty" yaml:"lag,omitempty"`
	// Releases is the share of a day's viewing that goes to the NewTitles that came out that day.
	Releases  *fleet.Share `json:"releases,omitempty" yaml:"releases,omitempty"`
	NewTitles int          `json:"new_titles,omitempty" yaml:"new_titles,omitempty"`
}

const (
	hour, day = 3600e9, 24 * 3600e9
	// mostObjects keeps a catalogue within about 2 GB.
	mostObjects = 20_000_000
)

type kind struct {
	defaults Spec
	generate func(*generator)
}

func kinds() map[string]kind {
	objects := Spec{Requests: 2_000_000, Duration: hour, Alpha: new(0.8), Objects: 100_000, Size: 1 << 20, SizeRange: 1}
	titles := Spec{
		Requests: 2_000_000, Duration: 24 * hour, Alpha: new(0.8), Catalogue: 5,
		Segments: 400, Segment: 2e9, Bitrates: []fleet.Rate{400e3, 800e3, 1600e3, 3200e3},
	}
	churn, premiere, daily := objects, objects, titles
	churn.ChurnEvery = 5
	premiere.Viewers, premiere.Segments, premiere.Segment, premiere.Bitrates = 500, 400, titles.Segment, titles.Bitrates
	daily.Requests, daily.Duration, daily.Segments = 300_000, 7*day, 40
	daily.Releases, daily.NewTitles = new(fleet.Share(0.2)), 10
	return map[string]kind{
		"zipf":     {objects, (*generator).zipf},
		"churn":    {churn, (*generator).zipf},
		"premiere": {premiere, (*generator).premiere},
		"sessions": {titles, (*generator).sessions},
		"daily":    {daily, (*generator).sessions},
		"catchup":  {Spec{Requests: 2_000_000, Size: 1 << 20, Segment: 2e9, Viewers: 10, Channels: 10, Lag: 0.1}, (*generator).catchUp},
		"live":     {Spec{Requests: 2_000_000, Duration: hour, Alpha: new(0.8), Segment: 2e9, Bitrates: titles.Bitrates, Channels: 20}, (*generator).live},
	}
}

// Kinds returns the names of the kinds of workload.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds())) }

// Complete returns the Spec with its defaults. It is an error to give what its kind has no use for.
func (s Spec) Complete() (Spec, error) {
	s.Kind = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(cmp.Or(s.Kind, "zipf")))
	s.Kind = cmp.Or(map[string]string{"session": "sessions", "dailycycle": "daily"}[s.Kind], s.Kind)
	k, known := kinds()[s.Kind]
	if !known {
		return s, fmt.Errorf("%q is no kind of workload; use one of %s", s.Kind, strings.Join(Kinds(), ", "))
	}
	s.Bitrates = slices.Sorted(slices.Values(s.Bitrates)) // An empty list becomes none.
	given, defaults := reflect.ValueOf(&s).Elem(), reflect.ValueOf(k.defaults)
	for i := 1; i < given.NumField(); i++ {
		key, _, _ := strings.Cut(given.Type().Field(i).Tag.Get("yaml"), ",")
		switch value := reflect.Indirect(given.Field(i)); {
		case given.Field(i).IsZero():
			given.Field(i).Set(defaults.Field(i))
		case defaults.Field(i).IsZero():
			return s, fmt.Errorf("a %s workload has no %s; leave it out", s.Kind, key)
		case value.CanInt() && value.Int() < 0 || value.CanFloat() && !(value.Float() >= 0 && value.Float() < math.MaxInt32):
			return s, fmt.Errorf("%s cannot be %v; give a number above zero", key, value)
		}
	}
	switch {
	case s.Requests > MostRequests || s.Viewers*max(1, s.Segments) > MostRequests || s.Viewers > MostRequests:
		return s, fmt.Errorf("a workload can have up to %d requests", MostRequests)
	case max(s.Objects, s.Segments, s.Channels) > mostObjects || s.ChurnEvery > 0 && s.Requests/s.ChurnEvery > mostObjects:
		return s, errTooManyObjects
	case s.SizeRange != 0 && s.SizeRange < 1:
		return s, fmt.Errorf("size_range is the largest size over the smallest, so at least 1, not %v", s.SizeRange)
	}
	return s, nil
}

var errTooManyObjects = fmt.Errorf("a workload can have up to %d objects; make its catalogue or the fleet's storage smaller, or its segments larger", mostObjects)

// Generate returns the same trace for the same arguments.
func Generate(spec Spec, network Network, seed uint64) (*Trace, error) {
	spec, err := spec.Complete()
	if err != nil {
		return nil, err
	} else if len(network.Edges) == 0 {
		return nil, errors.New("a workload needs viewers; give a node the role edge")
	}
	g := &generator{Spec: spec, Trace: &Trace{Edges: network.Edges}, storage: float64(network.Storage), random: rand.New(rand.NewPCG(seed, 0x776f726b))}
	if kinds()[spec.Kind].generate(g); g.tooMany {
		return nil, errTooManyObjects
	}
	byTime := func(a, b Request) int { return cmp.Compare(a.Time, b.Time) }
	if !slices.IsSortedFunc(g.Trace.Requests, byTime) {
		slices.SortFunc(g.Trace.Requests, byTime)
	}
	slices.SortStableFunc(g.Sessions, func(a, b Session) int { return cmp.Compare(a.Time, b.Time) })
	return g.Trace, nil
}
