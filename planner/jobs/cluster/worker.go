package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
)

// A worker keeps its attempts as the coordinator orders. Each job has a folder for its
// blobs, so that a task finds there what an earlier one has made or fetched.
type worker struct {
	*Service
	dir      string
	news     chan struct{}
	attempts map[string]*attempt
	stages   map[int]int // As last ordered.
	gauge    gauge
	fetches  singleflight.Group
	running  sync.WaitGroup
}

func (s *Service) work(ctx context.Context) {
	w := &worker{Service: s, dir: filepath.Join(s.agent.Dir, "jobs"), news: make(chan struct{}, 1), attempts: map[string]*attempt{}}
	if stop, err := s.bus.Serve(wakePrefix+s.agent.Self, func([]byte) []byte { signal(w.news); return nil }); err == nil {
		defer stop()
	}
	_ = os.RemoveAll(w.dir)
	for answered := time.Now(); ctx.Err() == nil; {
		if a, err := s.askOnce(ctx, question{Beat: w.beat()}); err == nil {
			answered = time.Now()
			w.obey(ctx, a.Orders)
		} else if time.Since(answered) > abandonAfter {
			w.obey(ctx, orders{})
		}
		select {
		case <-ctx.Done():
		case <-w.news:
		case <-time.After(map[bool]time.Duration{false: idleBeat, true: busyBeat}[len(w.attempts) > 0]):
		}
	}
	w.running.Wait()
	_ = os.RemoveAll(w.dir)
	s.bus.Notify(questions, encode(question{Beat: &beat{Name: s.agent.Self, Leaving: true}}))
}

func (w *worker) beat() *beat {
	b := &beat{Name: w.agent.Self, Load: w.gauge.read()}
	if n := w.agent.Fleet().Node(w.agent.Self); n != nil && !slices.Contains(w.agent.DrainedNodes(), n.Name) {
		b.Slots, b.Type, b.Price, b.Standby = cmp.Or(n.Slots, max(1, runtime.GOMAXPROCS(0)/2)), n.Machine, n.Price/3600, !n.Is(fleet.Worker)
	}
	for _, a := range w.attempts {
		b.Reports = append(b.Reports, a.report())
	}
	return b
}

func (w *worker) obey(ctx context.Context, o orders) {
	wanted := map[string]*attempt{}
	for _, next := range o.Attempts {
		a := w.attempts[next.ID]
		if a == nil && next.Work == nil {
			continue
		} else if a == nil {
			a = &attempt{news: report{ID: next.ID, Task: next.Task}, since: time.Now()}
			var attempting context.Context
			attempting, a.kill = context.WithCancel(ctx)
			defer w.running.Go(func() { w.attempt(attempting, a, next) }) // Once others have made room.
		}
		wanted[next.ID] = a
		a.setSuspended(next.Suspended)
	}
	for id, a := range w.attempts {
		if wanted[id] == nil {
			a.kill()
		}
	}
	for job, stage := range w.stages {
		if present, unfinished := o.Stages[job]; !unfinished {
			_ = os.RemoveAll(string(w.folder(job)))
		} else if present != stage {
			w.tidy(job, present)
		}
	}
	w.attempts, w.stages = wanted, o.Stages
}

func (w *worker) folder(job int) jobs.Folder {
	return jobs.Folder(filepath.Join(w.dir, strconv.Itoa(job)))
}

// tidy keeps what a stage can read: the job's input, and what it and the stage before have made.
func (w *worker) tidy(job, present int) {
	files, _ := os.ReadDir(string(w.folder(job)))
	for _, file := range files {
		name, _ := url.QueryUnescape(file.Name())
		if _, stage, made := stageOf(name); made && stage < present-1 {
			_ = os.Remove(filepath.Join(string(w.folder(job)), file.Name()))
		}
	}
}

func (w *worker) attempt(ctx context.Context, a *attempt, o order) {
	dir := w.folder(o.Task.Job)
	err := os.MkdirAll(string(dir), 0o700)
	for _, b := range slices.Concat(o.Work.Input, o.Work.Side) {
		if err == nil {
			err = w.fetch(ctx, dir, b)
		}
	}
	var end report
	if err == nil {
		end, err = a.run(ctx, childTask{*o.Work, dir, stageName(o.Task.Job, o.Task.Stage) + "/" + rand.Text()})
	}
	for i := 0; err == nil && end.Outcome != nil && i < len(end.Outcome.Stored); i++ {
		err = w.upload(ctx, dir, end.Outcome.Blob(i))
	}
	if err != nil {
		end = report{Error: err.Error(), Final: errors.Is(err, errNoData)}
	}
	a.finish(end)
	signal(w.news)
}

// fetch shares a download among attempts. It starts again if the one that began it is killed.
func (w *worker) fetch(ctx context.Context, dir jobs.Folder, b jobs.Blob) error {
	path := dir.Path(b.Name)
	for {
		_, err, _ := w.fetches.Do(path, func() (any, error) {
			if _, err := os.Stat(path); err == nil {
				return nil, nil
			}
			file, err := os.CreateTemp(string(dir), "coming-")
			if err != nil {
				return nil, err
			}
			_, err = io.Copy(file, &download{Service: w.Service, ctx: ctx, blob: b})
			if err = cmp.Or(ctx.Err(), err, file.Close()); err != nil {
				return nil, errors.Join(err, os.Remove(file.Name()))
			}
			return nil, os.Rename(file.Name(), path)
		})
		if !errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return err
		}
	}
}

func (w *worker) upload(ctx context.Context, dir jobs.Folder, b jobs.Blob) error {
	if b.Stored == 0 {
		return nil
	}
	file, err := dir.Open(b)
	if err != nil {
		return err
	}
	return errors.Join(w.put(ctx, b.Name, file, b.Stored), file.Close())
}
