package operate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/durable"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/internal/purge"
)

const (
	planFile = "plan.json"
	// keptPlans is how many versions can be applied or rolled back to.
	keptPlans, mostAnnounced = 20, 1000
)

var (
	planLog    = control.Log{Name: "plans", Records: 1, Bytes: -1}
	planBucket = control.Bucket{Name: "VIPEER_BLOBS"}
)

var errNoPlanner = errors.New(`plans and jobs need a control plane and a planner; add "control: HOST:4222" to the fleet file, and give a node the role planner`)

// inForce is what a node knows about plans. It is replaced, never changed.
type inForce struct {
	State plan.State `json:"state"`
	Plan  plan.Plan  `json:"plan"`
}

// PlansErr returns why the fleet can have no plans or jobs now, or nil.
func (a *Agent) PlansErr() error {
	if !a.Fleet().Plans() {
		return errNoPlanner
	}
	return a.bus.Err()
}

// loadPlan comes before the store opens, which would let go of what is not planned.
func (a *Agent) loadPlan() {
	held := &inForce{}
	if !a.loadJSON(planFile, held, func() int { return held.State.Format }, plan.Format) || !a.Fleet().Plans() {
		held = &inForce{}
	}
	a.plans.Store(held)
}

func (a *Agent) catchUpOnPlans(ctx context.Context) error {
	if !a.Fleet().Plans() {
		return nil
	}
	record, err := a.bus.Last(ctx, planLog)
	if state := new(plan.State); err == nil && json.Unmarshal(record, state) == nil {
		return a.adoptPlans(ctx, state)
	}
	return err
}

func (a *Agent) adoptPlans(ctx context.Context, state *plan.State) error {
	a.adopting.Lock()
	defer a.adopting.Unlock()
	old := a.plans.Load()
	if state.Number <= old.State.Number || a.checkFormat("the record of plans", state.Format, plan.Format) != nil || a.shared == nil {
		return nil
	}
	next := &inForce{*state, old.Plan}
	if state.Version() != old.State.Version() {
		p, err := a.ReadPlan(ctx, state, state.Version())
		if err != nil {
			return err
		}
		next.Plan = *p
		a.Log.Info("a plan is in force", "version", state.Version(), "titles_here", len(p.Of(a.Self)))
	}
	if err := durable.Replace(filepath.Join(a.Dir, planFile), encode(next)); err != nil {
		a.Log.Warn("the plan cannot be saved; a restart would let go of its pins", "error", err)
	}
	a.plans.Store(next)
	signal(a.replanned)
	return nil
}

// ReadPlan returns a version, which for 0 is empty.
func (a *Agent) ReadPlan(ctx context.Context, state *plan.State, version int) (*plan.Plan, error) {
	p, summary := &plan.Plan{Format: plan.Format}, state.Summary(version)
	if version == 0 {
		return p, nil
	} else if summary == nil {
		return nil, BadRequestf("there is no plan %d; the last %d are kept", version, keptPlans)
	}
	blob, err := a.shared.Blob(ctx, planBucket, summary.Blob)
	if err == nil {
		err = json.Unmarshal(blob, p)
	}
	if err != nil {
		return nil, fmt.Errorf("plan %d: %w", version, err)
	}
	return p, nil
}

// Plans returns the state and the plan in force, once this node has caught up.
func (a *Agent) Plans(ctx context.Context) (*plan.State, *plan.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTime)
	defer cancel()
	err := a.PlansErr()
	if err == nil {
		err = a.catchUpOnPlans(ctx)
	}
	held := a.plans.Load()
	if errors.Is(err, control.ErrNoBlob) { // The next plan mends that.
		err = nil
	}
	return &held.State, &held.Plan, err
}

// ChangePlans records a change of the state, and tells all nodes.
func (a *Agent) ChangePlans(ctx context.Context, change func(*plan.State) error) (*plan.State, []Outcome, error) {
	if err := a.PlansErr(); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, orderTime)
	defer cancel()
	var next *plan.State
	var unused []plan.Summary
	err := a.bus.Append(ctx, planLog, func(record []byte) ([]byte, error) {
		if next = new(plan.State); json.Unmarshal(record, next) != nil || next.Number < a.plans.Load().State.Number {
			_ = json.Unmarshal(encode(a.plans.Load().State), next)
		}
		next.Format, next.Number = plan.Format, purge.NextNumber(next.Number, time.Now())
		err := change(next)
		unused = trim(next)
		return encode(next), err
	})
	if err != nil {
		return nil, nil, err
	}
	answers, _ := a.askAll(ctx, question{Plans: next}, answerTime)
	if len(unused) > 0 {
		_ = a.shared.SweepBlobs(ctx, planBucket, func(name string, _ time.Time) bool {
			return slices.ContainsFunc(unused, func(p plan.Summary) bool { return p.Blob == name })
		})
	}
	return next, a.outcomes(answers), nil
}

// trim keeps a state within its limits, and returns the plans that it has let go of.
func trim(s *plan.State) (unused []plan.Summary) {
	s.Applied = s.Applied[max(0, len(s.Applied)-keptPlans):]
	for len(s.Plans) > keptPlans {
		// Those that could be rolled back to go last.
		i := slices.IndexFunc(s.Plans[:len(s.Plans)-1], func(p plan.Summary) bool { return !slices.Contains(s.Applied, p.Version) })
		if i < 0 {
			i = slices.IndexFunc(s.Plans, func(p plan.Summary) bool { return p.Version != s.Version() })
		}
		unused = append(unused, s.Plans[i])
		s.Plans = slices.Delete(s.Plans, i, i+1)
	}
	s.Announced = slices.DeleteFunc(s.Announced, func(x plan.Announcement) bool { return time.Since(x.Release) > plan.AnnouncedFor })
	return unused
}

// SavePlan stores a plan as the next version, without applying it.
func (a *Agent) SavePlan(ctx context.Context, p *plan.Plan, summary *plan.Summary) error {
	summary.Blob = "plan-" + rand.Text()
	if err := a.shared.PutBlob(ctx, planBucket, summary.Blob, encode(p)); err != nil {
		return err
	}
	_, _, err := a.ChangePlans(ctx, func(s *plan.State) error {
		if summary.Version = 1; len(s.Plans) > 0 {
			summary.Version += s.Plans[len(s.Plans)-1].Version
		}
		s.Plans = append(s.Plans, *summary)
		return nil
	})
	return err
}

// An ApplyRequest puts a version in force: the latest if it is nil, and no plan if it is 0.
type ApplyRequest struct {
	Version *int `json:"version,omitempty"`
	Back    bool `json:"back,omitempty"` // The one that was in force before the present one.
	Now     bool `json:"now,omitempty"`  // Fill it without waiting for the window.
}

// An ApplyResult says which version is in force, where, and from when it is filled.
type ApplyResult struct {
	Version int       `json:"version"`
	Fills   time.Time `json:"fills"`
	Nodes   []Outcome `json:"nodes"`
	// Scheduled says that the next plan by the schedule will take its place.
	Scheduled bool `json:"scheduled"`
}

// Apply carries out a request.
func (a *Agent) Apply(ctx context.Context, request ApplyRequest) (*ApplyResult, error) {
	state, nodes, err := a.ChangePlans(ctx, func(s *plan.State) error {
		switch {
		case request.Back && len(s.Applied) == 0:
			return BadRequestf("no plan has been applied, so there is nothing to roll back")
		case request.Back:
			s.Applied = s.Applied[:len(s.Applied)-1]
		case request.Version != nil:
			s.Applied = slices.Compact(append(s.Applied, *request.Version))
		case len(s.Plans) == 0:
			return BadRequestf("there is no plan yet; `vipeer plan` makes one")
		default:
			s.Applied = slices.Compact(append(s.Applied, s.Plans[len(s.Plans)-1].Version))
		}
		s.Now = request.Now
		_, err := a.ReadPlan(ctx, s, s.Version())
		return err
	})
	if err != nil {
		return nil, err
	}
	result := &ApplyResult{Version: state.Version(), Fills: time.Now(), Nodes: nodes, Scheduled: a.Fleet().Planning.Every > 0}
	if opens, _ := a.Fleet().Planning.Window.Around(result.Fills); !request.Now && opens.After(result.Fills) {
		result.Fills = opens
	}
	return result, nil
}

// An AnnounceRequest tells the planner of a title, by its manifest, or takes that back.
type AnnounceRequest struct {
	URL      string    `json:"url"`
	Release  time.Time `json:"release,omitzero"` // Now, if it is left out.
	Views    float64   `json:"views,omitempty"`
	Withdraw bool      `json:"withdraw,omitempty"`
}

// Announce carries out a request.
func (a *Agent) Announce(ctx context.Context, request AnnounceRequest) (*plan.Announcement, error) {
	name, err := newNamer(a.Fleet()).one(request.URL)
	if err != nil {
		return nil, err
	}
	s, rest := serviceOf(a.Fleet(), name)
	folder, _ := s.TitleOf(rest)
	x := plan.Announcement{Folder: s.EdgePath() + folder, File: rest[len(folder):], Release: request.Release, Views: request.Views}
	if x.Release.IsZero() {
		x.Release = time.Now().Truncate(time.Second)
	}
	if x.Views < 0 || x.File == "" && !request.Withdraw || !fitsRecord(plan.View{Title: x.Folder, File: x.File}) {
		return nil, BadRequestf("name a title's manifest, as in /vod/film/manifest.mpd, and views that are not negative")
	}
	if time.Since(x.Release) > plan.AnnouncedFor && !request.Withdraw {
		return nil, BadRequestf("a release on %s is over, and the title stands on its own views; give a later time, or none", x.Release.Format(time.DateOnly))
	}
	_, _, err = a.ChangePlans(ctx, func(s *plan.State) error {
		before := len(s.Announced)
		s.Announced = slices.DeleteFunc(s.Announced, func(y plan.Announcement) bool { return y.Folder == x.Folder && (y.File == x.File || request.Withdraw) })
		switch {
		case request.Withdraw && len(s.Announced) == before:
			return BadRequestf("%s is not announced", x.Folder)
		case len(s.Announced) >= mostAnnounced:
			return BadRequestf("%d titles are announced, which is the limit", mostAnnounced)
		case !request.Withdraw:
			s.Announced = append(s.Announced, x)
		}
		return nil
	})
	return &x, err
}
