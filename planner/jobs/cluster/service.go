package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
)

// A Service is one node's part in jobs. Any node passes on users' calls; a planner may
// coordinate, and it or a worker may run tasks.
type Service struct {
	agent *operate.Agent
	ready chan struct{} // Closed once there is a bus.
	bus   *control.Client

	mu      sync.Mutex
	forData *control.Client
	stopped bool
}

// New returns a Service, which does nothing until Run.
func New(agent *operate.Agent) *Service { return &Service{agent: agent, ready: make(chan struct{})} }

// Run works until ctx ends, and leaves no task behind.
func (s *Service) Run(ctx context.Context, bus *control.Client) {
	s.bus = bus
	close(s.ready)
	var parts sync.WaitGroup
	self := s.agent.Fleet().Node(s.agent.Self)
	if self.Is(fleet.Planner) {
		parts.Go(func() { s.keepCoordinating(ctx) })
	}
	if self.Is(fleet.Planner, fleet.Worker) {
		parts.Go(func() { s.work(ctx) })
	}
	<-ctx.Done()
	parts.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped = true; s.forData != nil {
		s.forData.Close()
	}
}

// bulk connects when it is first needed, which on most nodes is never.
func (s *Service) bulk() (_ *control.Client, err error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil, control.ErrDown
	} else if s.forData == nil {
		s.forData, err = s.bus.Bulk()
	}
	return s.forData, err
}

// usable lets a connection that is down for now pass.
func (s *Service) usable() error {
	if err := s.agent.PlansErr(); err != nil && !errors.Is(err, control.ErrDown) {
		return err
	} else if s.agent.Alone() {
		return errors.New("this node needs a restart to join the control plane")
	}
	<-s.ready
	return nil
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Service) askOnce(ctx context.Context, q question) (a answer, _ error) {
	ctx, cancel := context.WithTimeout(ctx, lostAfter/2)
	defer cancel()
	text, err := s.bus.Request(ctx, questions, encode(q))
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	if a.Fault != "" {
		err = errors.New(a.Fault)
	}
	return a, err
}

// ask waits for as long as it takes another planner to lead.
func (s *Service) ask(ctx context.Context, q question) (answer, error) {
	if err := s.usable(); err != nil {
		return answer{}, err
	}
	for began := time.Now(); ; {
		switch a, err := s.askOnce(ctx, q); {
		case err == nil && a.Refusal != "":
			return a, operate.BadRequestf("%s", a.Refusal)
		case err == nil:
			return a, nil
		case time.Since(began) > 3*control.LeaseTime || !pause(ctx, 50*time.Millisecond):
			return a, fmt.Errorf("no planner answers; see in `vipeer status` that a node with that role is up (%w)", err)
		}
	}
}

func newInputName() string { return inputPrefix + rand.Text() }

// Storer returns one for the input of a job.
func (s *Service) Storer(ctx context.Context) jobs.Storer {
	return func(stored []byte) (string, error) {
		name := newInputName()
		return name, s.put(ctx, name, bytes.NewReader(stored), int64(len(stored)))
	}
}

// Submit starts a job. One that takes views, and has no input, gets the fleet's as they are now.
func (s *Service) Submit(ctx context.Context, job Submission) (*Detail, error) {
	kind, _ := job.KindOf()
	switch err := job.Check(); {
	case err != nil:
		return nil, operate.BadRequestf("%w", err)
	case job.Reports || slices.ContainsFunc(job.Input, func(b jobs.Blob) bool { return !strings.HasPrefix(b.Name, inputPrefix) || len(b.Name+b.Holder) > 64 }):
		return nil, operate.BadRequestf("a job's input is what jobs/input has stored")
	case len(job.Input) == 0 && !kind.TakesViews():
		return nil, operate.BadRequestf("a %s job needs input; name a file that has some", kind.Name)
	case len(job.Input) == 0:
		if err := s.takeViews(ctx, &job.Spec); err != nil {
			return nil, fmt.Errorf("reading the views: %w", err)
		}
	}
	job.Token = cmp.Or(job.Token, rand.Text())
	a, err := s.ask(ctx, question{Submit: &job})
	return a.Job, err
}

func (s *Service) takeViews(ctx context.Context, spec *jobs.Spec) (err error) {
	if err := s.usable(); err != nil {
		return err
	}
	in := &jobs.Cutter{Store: s.Storer(ctx)}
	if err := s.agent.EachBatch(ctx, func(batch []byte) error {
		_, err := in.Write(append(slices.Clip(batch), '\n'))
		return err
	}); err != nil {
		return err
	}
	spec.Reports, spec.From = true, max(spec.From, time.Now().Add(-time.Duration(s.agent.Fleet().Planning.Retention)).Unix())
	spec.Input, err = in.Blobs()
	return err
}

// Show returns a job.
func (s *Service) Show(ctx context.Context, id int) (*Detail, error) {
	a, err := s.ask(ctx, question{Show: id})
	return a.Job, err
}

// Cancel ends a job, unless it is over, and all that are to follow it.
func (s *Service) Cancel(ctx context.Context, id int) (*Detail, error) {
	a, err := s.ask(ctx, question{Cancel: id})
	return a.Job, err
}

// Result reads that of a job that is done.
func (s *Service) Result(ctx context.Context, job *Detail) *jobs.Reader {
	return jobs.Read(job.Result, s.opener(ctx))
}

// Await returns a job once it is over.
func Await(ctx context.Context, id int, show func(context.Context, int) (*Detail, error), progress func(*Detail)) (*Detail, error) {
	for began := time.Now(); ; {
		job, err := show(ctx, id)
		if err != nil || job.Over() {
			return job, err
		} else if progress(job); !pause(ctx, min(10*time.Millisecond+time.Since(began)/50, busyBeat)) {
			return nil, ctx.Err()
		}
	}
}
