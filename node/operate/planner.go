package operate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
)

// MakeTime limits the making of a plan, of which reading titles can take the most.
const MakeTime = 30 * time.Minute

// Analytics is a node's part in plans and jobs. The data plane knows no more of it.
type Analytics interface {
	// Run works until ctx ends.
	Run(ctx context.Context, bus *control.Client)
	// Routes adds its calls to the API.
	Routes(Routes)
	Plan(ctx context.Context, request MakeRequest) (*plan.Plan, *Preview, error)
}

// A MakeRequest asks for a new version, which is not yet applied.
type MakeRequest struct {
	Time fleet.Duration `json:"time,omitempty"` // For the solver.
	// Generations has Dynamic Demes place the titles, with up to so many.
	Generations int `json:"generations,omitempty"`
}

// A Preview is a new plan, as against the one in force.
type Preview struct {
	plan.Summary
	Planner string   `json:"planner"`
	Views   int      `json:"views"` // On which it rests.
	Jobs    []int    `json:"jobs"`  // That made it.
	Changes []Change `json:"changes"`
	More    int      `json:"more_changes,omitempty"` // That are not listed.
	Notes   []string `json:"notes,omitempty"`
}

// A Change is of where a title is kept.
type Change struct {
	Folder  string   `json:"folder"`
	Bytes   int64    `json:"bytes"`
	Views   float64  `json:"expected_views"`
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
}

// Make has the leading planner make a plan.
func (a *Agent) Make(ctx context.Context, request MakeRequest, progress func(*Preview)) (*Preview, error) {
	for began := time.Now(); ; {
		if err := a.PlansErr(); err != nil {
			return nil, err
		}
		if leader := a.leader(); leader != "" {
			return a.awaitPlan(ctx, leader, request, progress)
		} else if time.Since(began) > 2*control.LeaseTime || ctx.Err() != nil || !a.pause(100*time.Millisecond) {
			return nil, errors.New("no planner is running; start a node that has that role")
		}
	}
}

func (a *Agent) leader() string {
	if a.Leads() {
		return a.Self
	}
	for name, r := range a.fresh() {
		if r.Leads {
			return name
		}
	}
	return ""
}

// Leads reports whether this node has the planners' lease.
func (a *Agent) Leads() bool { return time.Now().UnixNano() < a.leaseEnds.Load() }

func (a *Agent) awaitPlan(ctx context.Context, leader string, request MakeRequest, progress func(*Preview)) (*Preview, error) {
	type outcome struct {
		answer
		err error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan outcome, 1)
	go func() {
		r, err := a.ask(ctx, leader, question{Make: &request}, MakeTime)
		done <- outcome{r, err}
	}()
	for {
		select {
		case o := <-done:
			return o.Preview, o.err
		case <-time.After(time.Second):
		}
		if progress(&Preview{Planner: leader}); !a.present()[leader] {
			return nil, errors.New("planner " + leader + " has stopped; ask again")
		}
	}
}

func (a *Agent) make(ctx context.Context, request MakeRequest) (*Preview, error) {
	if !a.Leads() {
		return nil, errors.New("this planner no longer leads; ask again")
	} else if !a.making.TryLock() {
		return nil, errors.New("a plan is being made; wait for that")
	}
	defer a.making.Unlock()
	ctx, cancel := context.WithTimeout(ctx, MakeTime)
	defer cancel()
	p, preview, err := a.analytics.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	preview.Planner = a.Self
	if err := a.SavePlan(ctx, p, &preview.Summary); err != nil {
		return nil, err
	}
	a.Log.Info("made a plan", "version", preview.Version, "titles", preview.Titles, "fill_bytes", preview.FillBytes)
	return preview, nil
}

// keepLeading competes for the planners' lease, unless the node is drained and there are others.
func (a *Agent) keepLeading() {
	for wait := time.Duration(0); a.pause(wait); {
		asked, led := time.Now(), a.Leads()
		if wait = control.LeaseTime / 5; slices.Contains(a.DrainedNodes(), a.Self) && len(a.Fleet().With(fleet.Planner)) > 1 {
			continue
		}
		// The lease is counted from before the request, so it ends here first.
		if leads, _ := a.shared.Lead(a.ctx, "planner"); leads {
			if a.leaseEnds.Store(asked.Add(control.LeaseTime * 4 / 5).UnixNano()); !led {
				a.Log.Info("this planner leads")
			}
		}
	}
}

// keepToSchedule plans once in each period, as the window opens if the period is a day.
func (a *Agent) keepToSchedule() {
	const retry = time.Minute
	for failed := (time.Time{}); a.pause(250 * time.Millisecond); {
		settings, now := a.Fleet().Planning, time.Now()
		if settings.Every == 0 || !a.Leads() || now.Sub(failed) < min(retry, time.Duration(settings.Every)) ||
			!a.plans.Load().State.Scheduled.Before(settings.LastDue(now)) {
			continue
		}
		if err := a.planOnSchedule(settings.LastDue(now)); err != nil && a.ctx.Err() == nil {
			failed = now
			a.Log.Warn("the scheduled plan could not be made", "error", err)
		}
	}
}

func (a *Agent) planOnSchedule(due time.Time) error {
	if state, _, err := a.Plans(a.ctx); err != nil || !state.Scheduled.Before(due) { // Another leader has made it.
		return err
	}
	preview, err := a.make(a.ctx, MakeRequest{})
	if err != nil {
		return err
	}
	_, _, err = a.ChangePlans(a.ctx, func(s *plan.State) error {
		if !s.Scheduled.Before(due) {
			return errors.New("another planner has been quicker")
		}
		s.Scheduled, s.Applied, s.Now = time.Now(), append(s.Applied, preview.Version), false
		return nil
	})
	return err
}

// Stored returns the bytes at each edge, core and PoP that reports, and is not drained.
func (a *Agent) Stored() map[string]int64 {
	stored, present, fresh := map[string]int64{}, a.present(), a.fresh()
	for _, n := range a.Fleet().Nodes {
		if n.Caches() && present[n.Name] && !slices.Contains(a.DrainedNodes(), n.Name) {
			stored[n.Name] = fresh[n.Name].Stored
		}
	}
	return stored
}

// A PlanStatus is the plan in force, and how far it is filled.
type PlanStatus struct {
	plan.State
	Planner string         `json:"planner,omitempty"`
	Window  fleet.Window   `json:"window"`
	Nodes   []NodeFill     `json:"nodes"`
	Titles  []PlannedTitle `json:"titles"`
}

// A NodeFill is one node's part of a plan.
type NodeFill struct {
	Node       string   `json:"node"`
	Titles     int      `json:"titles"`
	Bytes      int64    `json:"bytes"`
	Ready      int      `json:"ready_titles"`
	ReadyBytes int64    `json:"ready_bytes"`
	Silent     bool     `json:"silent,omitempty"`
	Faults     []string `json:"faults,omitempty"`
}

// A PlannedTitle is kept on Nodes, of which those in Ready have all of it.
type PlannedTitle struct {
	Folder string   `json:"folder"`
	Bytes  int64    `json:"bytes"`
	Views  float64  `json:"expected_views"`
	Nodes  []string `json:"nodes"`
	Ready  []string `json:"ready"`
}

// PlanStatus returns what this node knows.
func (a *Agent) PlanStatus(ctx context.Context) (*PlanStatus, error) {
	state, p, err := a.Plans(ctx)
	if err != nil {
		return nil, err
	}
	status := &PlanStatus{State: *state, Planner: a.leader(), Window: a.Fleet().Planning.Window, Nodes: []NodeFill{}, Titles: []PlannedTitle{}}
	holds, fresh := a.holdings(), a.fresh()
	for _, name := range a.Fleet().Names() {
		r, heard := fresh[name]
		fill := NodeFill{Node: name, Silent: !heard, Faults: r.Fill.Faults}
		for _, t := range p.Of(name) {
			if fill.Titles, fill.Bytes = fill.Titles+1, fill.Bytes+t.Bytes; holds(name, t) {
				fill.Ready, fill.ReadyBytes = fill.Ready+1, fill.ReadyBytes+t.Bytes
			}
		}
		if fill.Titles > 0 {
			status.Nodes = append(status.Nodes, fill)
		}
	}
	for _, t := range p.Titles {
		ready := slices.DeleteFunc(slices.Clone(t.Nodes), func(node string) bool { return !holds(node, &t) })
		status.Titles = append(status.Titles, PlannedTitle{t.Folder, t.Bytes, t.Views, t.Nodes, ready})
	}
	return status, nil
}
