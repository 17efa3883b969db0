// Package steps has the map and reduce steps of the built-in jobs.
//
// A step reads a stream and writes lines, whose key ends at the first tab, as Hadoop
// Streaming has it. A reduce step needs all lines of a key, in any order. The same
// lines always give the same output, so a task can be run again anywhere.
package steps

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// A Name is that of a step.
type Name string

// The steps.
const (
	PopularityMap    Name = "popularity-map"
	PopularityReduce Name = "popularity-reduce"
	Pack             Name = "pack"
	SimilarityMap    Name = "similarity-map"
	RecommendMap     Name = "recommend-map"
	Forecast         Name = "forecast"
	Place            Name = "place"
	DemesMap         Name = "demes-map"
	DemesReduce      Name = "demes-reduce"
	TrafficMap       Name = "traffic-map"
	TrafficReduce    Name = "traffic-reduce"
	ViewsMap         Name = "views-map"
	ViewsReduce      Name = "views-reduce"
)

// A Step says what it reads and writes.
type Step struct {
	Name        Name
	Reads, Side string // Side is the file that it needs besides, if any.
	Writes      string
	run         func(*Call) error
}

// All has every step. There is no other code that a task can run.
var All = []Step{
	{PopularityMap, "a log", "", "region, title, views", popularityMap},
	{PopularityReduce, "region, title, views", "", "the same, summed and ranked", popularityReduce},
	{Pack, "a log", "", "a packed log", pack},
	{SimilarityMap, "parts, as in 3/8", "a log", "title, similar title, cosine", similarityMap},
	{RecommendMap, "parts, as in 3/8", "a log", "user, title, score; or region, title, users", recommendMap},
	{Forecast, "a log", "", "the lines of a forecast", forecast},
	{Place, "an instance", "", "a placement", solve},
	{DemesMap, "nothing, or a bred generation", "an instance", "demes, or at the end a placement", demesMap},
	{DemesReduce, "demes", "an instance", "a bred generation", demesReduce},
	{TrafficMap, "an access log", "", "period, node, five counts", trafficMap},
	{TrafficReduce, "period, node, five counts", "", "the same, summed, and the share saved", trafficReduce},
	{ViewsMap, "a fleet's reports", "", "viewer, report", viewsMap},
	{ViewsReduce, "viewer, report", "", "a log", viewsReduce},
}

// Settings are those of a job. Each step takes what it has a use for.
type Settings struct {
	Top int `json:"top,omitempty"`
	// Only what happened from From until just before Until counts, in Unix seconds; 0 is no limit.
	From        int64          `json:"from,omitempty"`
	Until       int64          `json:"until,omitempty"`
	ByRegion    bool           `json:"by_region,omitempty"`
	Horizon     fleet.Duration `json:"horizon,omitempty"`
	Every       fleet.Duration `json:"every,omitempty"`
	Seed        uint64         `json:"seed,omitempty"`
	Generations int            `json:"generations,omitempty"`
	Time        fleet.Duration `json:"time,omitempty"`
	Gap         float64        `json:"gap,omitempty"`
}

func (s Settings) counts(time int64) bool {
	return (s.From == 0 || time >= s.From) && (s.Until == 0 || time < s.Until)
}

// A Call is one run of a step.
type Call struct {
	Settings
	Reading demand.Options // How to read a log.
	In      io.Reader
	Side    func() (*table.File, error)
	// Progress, unless nil, is told the share that is done by the steps whose input does not show it.
	Progress func(share float64)
	// Counters says what the step has found, once it has run.
	Counters Counters

	ctx context.Context
	out *bufio.Writer
}

// Counters are summed over the tasks of a stage.
type Counters struct {
	Views    int `json:"views,omitempty"`    // In the logs that were read.
	Finished int `json:"finished,omitempty"` // A search has ended.
}

// Named returns one of All.
func Named(name Name) (Step, error) {
	var names []string
	for _, s := range All {
		if names = append(names, string(s.Name)); strings.EqualFold(string(s.Name), string(name)) {
			return s, nil
		}
	}
	return Step{}, fmt.Errorf("%.80q is no step; use one of %s", name, strings.Join(names, ", "))
}

// Run runs the step.
func (s Step) Run(ctx context.Context, c *Call, out io.Writer) error {
	c.ctx, c.out = ctx, bufio.NewWriterSize(out, 256<<10)
	if c.Progress == nil {
		c.Progress = func(float64) {}
	}
	if err := s.run(c); err != nil {
		return err
	}
	return cmp.Or(ctx.Err(), c.out.Flush())
}
