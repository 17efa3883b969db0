package steps

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/place"
)

// A Placed is the result of the steps that place titles, which is one line of JSON.
type Placed struct {
	Cost       float64            `json:"cost"`
	LowerBound float64            `json:"lower_bound,omitempty"`
	Rounds     int                `json:"rounds"`
	Placement  map[string][]int32 `json:"placement"` // By site.
}

func (c *Call) emitPlaced(in *place.Instance, result Placed, placement place.Placement) error {
	result.Placement = map[string][]int32{}
	for i, site := range in.Sites {
		result.Placement[site.Name] = placement[i]
	}
	return json.NewEncoder(c.out).Encode(result)
}

func readInstance(file *table.File, err error) (*place.Instance, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return place.Read(file.Name, file)
}

func solve(c *Call) error {
	in, err := readInstance(c.stdin())
	if err != nil {
		return err
	}
	began, limit := time.Now(), time.Duration(c.Time)
	s, err := place.Solve(c.ctx, in, place.Options{Time: limit, Seed: cmp.Or(c.Seed, 1), Gap: c.Gap, Progress: func(place.Progress) {
		c.Progress(time.Since(began).Seconds() / max(limit, time.Since(began)+time.Second).Seconds())
	}})
	if err != nil {
		return err
	}
	return c.emitPlaced(in, Placed{Cost: s.Cost, LowerBound: s.LowerBound, Rounds: s.Rounds}, s.Placement)
}

// A demeLine is a deme, and its generation without the population.
type demeLine struct {
	Number, Stalled int
	place.Deme
}

func (c *Call) emitDeme(d demeLine) error {
	var packed bytes.Buffer
	err := gob.NewEncoder(&packed).Encode(d)
	c.emit(int64(d.Index), base64.StdEncoding.AppendEncode(nil, packed.Bytes()))
	return err
}

// readDemes returns them in their order, or else the result that an ended search passes on.
func (c *Call) readDemes() (demes []demeLine, result []byte, _ error) {
	err := eachRow(c.In, 2, func(r *row) {
		var d demeLine
		if string(r.cells[0]) == resultKey {
			result = slices.Clone(r.cells[1])
		} else if packed, err := base64.StdEncoding.AppendDecode(nil, r.cells[1]); err != nil || gob.NewDecoder(bytes.NewReader(packed)).Decode(&d) != nil {
			r.fault = errors.New("the line is no deme")
		} else {
			demes = append(demes, d)
		}
	})
	slices.SortFunc(demes, func(a, b demeLine) int { return a.Index - b.Index })
	return demes, result, err
}

const resultKey, mostGenerations = "result", 1_000_000

var errForeign = errors.New("the deme is of another instance; give every step the same")

// demesMap does the paper's central replacement, and then its first map.
func demesMap(c *Call) error {
	lines, _, err := c.readDemes()
	if err != nil {
		return err
	}
	g, more := place.Generation{Seed: cmp.Or(c.Seed, 1)}, true
	if len(lines) > 0 {
		var demes []place.Deme
		for _, d := range lines {
			demes = append(demes, d.Deme)
		}
		if !place.Whole(demes) || uint(lines[0].Number) > mostGenerations {
			return fmt.Errorf("a generation is the %d demes that the reduce step has bred; give this step all of them, in one task", place.DemeCount)
		}
		g.Number, g.Stalled = lines[0].Number, lines[0].Stalled
		more = g.Replace(demes) && g.Number < cmp.Or(c.Generations, mostGenerations)
	}
	if more {
		for _, d := range g.Regroup(place.DemeCount) {
			err = errors.Join(err, c.emitDeme(demeLine{g.Number, g.Stalled, d}))
		}
		return err
	} else if len(g.Population) == 0 {
		return errors.New("these demes have not been bred; run demes-reduce on them first")
	}
	in, err := readInstance(c.Side())
	if err != nil {
		return err
	}
	breeder := place.NewBreeder(in)
	if !breeder.Fits(&place.Deme{Members: g.Population[:1]}) {
		return errForeign
	}
	c.Counters.Finished = 1
	_, _ = c.out.WriteString(resultKey + "\t")
	return c.emitPlaced(in, Placed{Cost: g.Population[0].Fitness, Rounds: g.Number}, breeder.Placement(g.Population[0]))
}

func demesReduce(c *Call) error {
	demes, result, err := c.readDemes()
	if result != nil {
		c.emit(result)
	}
	if err != nil || len(demes) == 0 {
		return err
	}
	in, err := readInstance(c.Side())
	if err != nil {
		return err
	}
	breeder := place.NewBreeder(in)
	for _, d := range demes {
		if !breeder.Fits(&d.Deme) {
			return errForeign
		}
		breeder.Work(c.ctx, &d.Deme)
		err = errors.Join(err, c.emitDeme(d))
	}
	return err
}
