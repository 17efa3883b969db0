//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// A contest is one case of a suite, and one table of the report.
type contest struct {
	suite    string
	name     string
	about    string
	once     bool // It counts bytes, which one round settles.
	metrics  []metric
	entrants []entrant
	judge    func(standings) []verdict
}

// An entrant is one server in one contest.
type entrant struct {
	name    string
	remark  string // Shown beside the name.
	needs   []program
	measure func(context.Context, *rig) (figures, error)
}

// A run is one entrant's turn in one round.
type run struct {
	Suite   string  `json:"suite"`
	Case    string  `json:"case"`
	Server  string  `json:"server"`
	Round   int     `json:"round"`
	Figures figures `json:"figures,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// hold runs the entrants in turn, round after round. One that fails drops out
// and the others go on.
func (c contest) hold(ctx context.Context, bench *testbed, rounds int) []run {
	var runs []run
	failed := map[string]bool{}
	if c.once {
		rounds = 1
	}
	for round := 1; round <= rounds; round++ {
		for _, e := range c.entrants {
			if failed[e.name] {
				continue
			}
			fmt.Fprintf(os.Stderr, "%s %s, round %d of %d: %s\n", c.suite, c.name, round, rounds, e.name)
			measured, err := e.takeTurn(ctx, bench)
			if ctx.Err() != nil {
				return runs
			}
			r := run{Suite: c.suite, Case: c.name, Server: e.name, Round: round, Figures: measured}
			if err != nil {
				fmt.Fprintln(os.Stderr, "  failed:", err)
				failed[e.name], r.Figures, r.Error = true, nil, err.Error()
			} else {
				fmt.Fprintf(os.Stderr, "  %s: %s\n", c.metrics[0].heading, standing{medians: measured}.format(c.metrics[0]))
			}
			runs = append(runs, r)
		}
	}
	return runs
}

func (e entrant) takeTurn(ctx context.Context, bench *testbed) (figures, error) {
	r, err := newRig(bench)
	if err != nil {
		return nil, err
	}
	measured, err := e.measure(ctx, r)
	if err != nil {
		err = fmt.Errorf("%w%s", err, r.lastWords())
	}
	return measured, errors.Join(err, r.close())
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
