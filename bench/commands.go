//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"
)

var wallTime = metric{"seconds", "Seconds", 3}

// A chore is something that an operator or a researcher waits for, at a size n.
type chore struct {
	name, unit string
	usual      int
	measure    func(ctx context.Context, r *rig, n int) (figures, error)
}

func commandContests(o options) (contests []contest, _ error) {
	onFile := func(write func(io.Writer, *rand.Rand, int), command string) func(context.Context, *rig, int) (figures, error) {
		return func(ctx context.Context, r *rig, n int) (figures, error) {
			file, err := os.Create(r.path("input"))
			if err != nil {
				return nil, err
			}
			out := bufio.NewWriter(file)
			write(out, rand.New(rand.NewPCG(o.seed, 0)), n)
			if err := errors.Join(out.Flush(), file.Close()); err != nil {
				return nil, err
			}
			return r.timeCommand(ctx, strings.Fields(command)...)
		}
	}
	for _, c := range []chore{
		{"sim", "requests for a tenth as many objects, on the tree of 11 nodes", 500_000, timeSim},
		{"predict", "views", 1_000_000, onFile(writeViews, "predict input")},
		{"place", "titles at 13 sites", 5_000, onFile(writeInstance, "place input")},
		{"jobs run popularity", "views", 1_000_000, onFile(writeViews, "jobs run popularity input")},
		{"jobs run recommend", "views", 100_000, onFile(writeViews, "jobs run recommend input")},
		{"rewrite", "segments in an HLS playlist", 20_000, onFile(writePlaylist, "rewrite input --url http://o.test/v/a.m3u8 --origin http://o.test/ --edge http://e.test/")},
		{"start-up", "stored objects", 20_000, timeStart},
		{"purge", "stored objects, by a list of half of them", 20_000, timePurge},
	} {
		each := contest{name: c.name, about: fmt.Sprintf("%d %s, and ten times that.", c.usual, c.unit), metrics: []metric{wallTime, peakMemory}, judge: judgeGrowth}
		for _, times := range []int{1, 10} {
			each.entrants = append(each.entrants, entrant{
				name: fmt.Sprintf("vipeer-%dx", times), needs: []program{vipeerProgram},
				measure: func(ctx context.Context, r *rig) (figures, error) { return c.measure(ctx, r, times*c.usual) },
			})
		}
		contests = append(contests, each)
	}
	return contests, nil
}

func judgeGrowth(all standings) (verdicts []verdict) {
	for _, m := range []metric{wallTime, peakMemory} {
		if len(all) == 2 {
			verdicts = append(verdicts, verdict{subject: m.heading + ", at ten times the size", measured: fmt.Sprintf("%.1fx", all[1].get(m)/all[0].get(m))})
		}
	}
	return verdicts
}

func (r *rig) timeCommand(ctx context.Context, args ...string) (figures, error) {
	began := time.Now()
	p, err := r.start(r.serverCore, r.paths[vipeerProgram], args...)
	if err != nil {
		return nil, err
	}
	var peak float64 // That in its rusage would be at least this program's.
	for !p.ended() && sleep(ctx, time.Millisecond) == nil {
		peak = max(peak, p.peakMiB())
	}
	return figures{wallTime.key: time.Since(began).Seconds(), peakMemory.key: peak}, p.finish(ctx)
}

func timeSim(ctx context.Context, r *rig, n int) (figures, error) {
	if _, err := r.timeCommand(ctx, "topo", "tree", "--size", fmt.Sprint(n/1000, "MiB"), "--out", fleetFile); err != nil {
		return nil, err
	}
	return r.timeCommand(ctx, "sim", fleetFile, "--requests", strconv.Itoa(n), "--objects", strconv.Itoa(n/10))
}

// stocked returns a node that has stored n small objects.
func stocked(ctx context.Context, r *rig, n int) (*process, []string, error) {
	node, c, err := vipeerDisk().start(ctx, r, hitCapacity, kib)
	if err != nil {
		return nil, nil, err
	}
	paths, _ := r.origin.stock(kib, n) // The body is there by now.
	if _, err := c.fetchEach(ctx, paths); err != nil {
		return nil, nil, err
	}
	return node, paths, vipeerDisk().settle(ctx, r, hitCapacity, node)
}

// timeStart lasts from a start after a kill until a stored object has been served.
func timeStart(ctx context.Context, r *rig, n int) (figures, error) {
	node, paths, err := stocked(ctx, r, n)
	if err != nil {
		return nil, err
	}
	node.stop()
	c := client{size: kib, connections: 1}
	if err := pickAddresses(&c.addr); err != nil {
		return nil, err
	}
	began := time.Now()
	if node, err = launchVipeer(ctx, r, c.addr, hitCapacity); err != nil {
		return nil, err
	}
	err = r.origin.untouchedBy(func() error {
		_, err := c.fetchEach(ctx, paths[:1])
		return err
	})
	return figures{wallTime.key: time.Since(began).Seconds(), peakMemory.key: node.peakMiB()}, err
}

func timePurge(ctx context.Context, r *rig, n int) (figures, error) {
	_, paths, err := stocked(ctx, r, n)
	if err == nil {
		err = r.writeFile("input", strings.Join(paths[:n/2], "\n"))
	}
	if err != nil {
		return nil, err
	}
	return r.timeCommand(ctx, "purge", "--state", "state", "--from", "input")
}
