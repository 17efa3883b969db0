package operate

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// A Report is what a node says of itself.
type Report struct {
	signature
	Problem string `json:"problem,omitempty"` // Why it is not ready.
	Control string `json:"control_problem,omitempty"`
	Carries bool   `json:"carries_video"`
	// File and Geofeed are hashes of its copies. Purge and Drains are the last that it knows.
	File      string   `json:"file"`
	Geofeed   string   `json:"geofeed,omitempty"`
	Remarks   []string `json:"remarks,omitempty"`
	Purge     uint64   `json:"purge"`
	Drains    uint64   `json:"drains"`
	CaughtUp  bool     `json:"caught_up"`
	LinksDown []string `json:"links_down,omitempty"`
	// LinkFaults says why, for those that only an operator can mend.
	LinkFaults map[string]string `json:"link_faults,omitempty"`
	Keys       identity.Held     `json:"keys"`
	// SigningKeys has a keyed hash for each key of signed URLs, by SERVICE/ID.
	SigningKeys map[string]string `json:"signing_keys,omitempty"`

	Capacity    int64 `json:"capacity_bytes"`
	Stored      int64 `json:"stored_bytes"`
	Connections int   `json:"connections"`
	Load

	Leads bool   `json:"leads,omitempty"` // Among the planners.
	Plans uint64 `json:"plans"`
	Fill  Fill   `json:"fill"`
}

type heard struct {
	Report
	at time.Time
}

// reportPeriod grows with the fleet, as every tracker hears every node.
func reportPeriod(f *fleet.Fleet) time.Duration {
	return max(500*time.Millisecond, time.Duration(len(f.Nodes))*5*time.Millisecond)
}

// repeatEvery is how many periods pass before all nodes get a report that has no
// news. What NATS sends for those grows with the square of the fleet.
func repeatEvery(f *fleet.Fleet) int { return min(8, 1+len(f.Nodes)/30) }

// hearingPeriod is the longest that this node waits for another's next report.
func (a *Agent) hearingPeriod() time.Duration {
	f := a.Fleet()
	if f.Node(a.Self).Is(fleet.Tracker) {
		return reportPeriod(f)
	}
	return time.Duration(repeatEvery(f)) * reportPeriod(f)
}

// A crier decides which reports go to all nodes, and not just to the trackers.
type crier struct {
	told  Report
	quiet int // Periods since.
}

// toAll is true for news, which a change of load is not. A node that joins must soon learn of the leading planner.
func (c *crier) toAll(r Report, every int) bool {
	r.Stored, r.Connections, r.Load = 0, 0, Load{}
	if c.quiet++; c.quiet < every && !r.Leads && reflect.DeepEqual(r, c.told) {
		return false
	}
	c.told, c.quiet = r, 0
	return true
}

// Report returns this node's.
func (a *Agent) Report() Report {
	m := a.Measure()
	r := Report{
		signature: signature{a.Self, a.started, OwnVersions()}, Keys: a.Keys.Held(), SigningKeys: *a.signingKeys.Load(),
		Carries: a.Forwarder != nil, File: a.Fleet().Sum(), LinksDown: m.LinksDown, LinkFaults: m.LinkFaults,
		Purge: a.Purges.Known(), Drains: a.drains.Load().Number, CaughtUp: a.Purges.CaughtUp(),
		Capacity: m.Capacity, Stored: m.Stored, Connections: m.Connections,
	}
	if r.Remarks = slices.Concat(m.Remarks, a.unreadRemarks()); a.Tracker() != nil {
		r.Geofeed = a.Tracker().GeofeedSum()
	}
	if m.Problem != nil {
		r.Problem = m.Problem.Error()
	}
	if err := a.ControlErr(); err != nil {
		r.Control = err.Error()
	}
	r.Load, r.Leads, r.Plans, r.Fill = a.load(), a.Leads(), a.plans.Load().State.Number, *a.fill.Load()
	return r
}

// ShowSigningKeys sets Report.SigningKeys.
func (a *Agent) ShowSigningKeys(marks map[string]string) { a.signingKeys.Store(&marks) }

// disputedKeys returns the signing keys that are not the same on all nodes that have them.
func disputedKeys(answers map[string]answer) []string {
	seen, disputed := map[string]string{}, map[string]bool{}
	for _, r := range answers {
		if r.Report == nil {
			continue
		}
		for key, mark := range r.Report.SigningKeys {
			if seen[key] = cmp.Or(seen[key], mark); seen[key] != mark {
				disputed[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(disputed))
}

func (a *Agent) load() Load {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.gauge.Load
}

func (a *Agent) keepReporting() {
	var c crier
	for {
		f, reading := a.Fleet(), a.Measure()
		a.mu.Lock()
		a.gauge.take(reading, f.Node(a.Self).Bandwidth, time.Now())
		a.mu.Unlock()
		r := a.Report()
		a.bus.Report(encode(r), c.toAll(r, repeatEvery(f)))
		if !a.pause(reportPeriod(f)) {
			return
		}
	}
}

// Hear implements control.Listener.
func (a *Agent) Hear(text []byte) {
	r, err := readReport(text)
	if err != nil || a.Fleet().Node(r.Node) == nil {
		return
	}
	a.mu.Lock()
	last := a.reports[r.Node]
	a.reports[r.Node] = heard{r, time.Now()}
	a.mu.Unlock()
	if r.Versions != last.Versions {
		for _, conflict := range r.Versions.conflicts(OwnVersions(), a.Self) {
			a.Log.Warn("a node runs another version", "other", r.Node, "version", r.Versions.Program, "conflict", conflict)
		}
	}
	// By the report before, as the latest order may be on its way here.
	if last.Purge > a.Purges.Known() || last.Drains > a.drains.Load().Number || last.Plans > a.plans.Load().State.Number {
		a.mayBeBehind()
	}
	if r.Node != a.Self && !r.Started.IsZero() {
		a.hearFill(r.Node, r.Fill)
	}
}

// fresh returns the reports that can still be believed.
func (a *Agent) fresh() map[string]Report {
	oldest, fresh := time.Now().Add(-3*a.hearingPeriod()), map[string]Report{}
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, r := range a.reports {
		if r.at.After(oldest) && !r.Started.IsZero() {
			fresh[name] = r.Report
		}
	}
	return fresh
}

func (a *Agent) reaches(node string) bool {
	return a.Forwarder != nil && a.Forwarder.Routes.Load().FIB.Reaches(node)
}

// present returns the nodes that an answer can be expected from.
func (a *Agent) present() map[string]bool {
	f, fresh, present := a.Fleet(), a.fresh(), map[string]bool{a.Self: true}
	a.mu.Lock()
	newcomer := time.Since(a.connected) < 2*a.hearingPeriod()
	a.mu.Unlock()
	for _, name := range f.Names() {
		if _, heard := fresh[name]; heard || newcomer || a.reaches(name) {
			present[name] = true
		}
	}
	return present
}

// Conditions returns what a tracker needs to know of the edges. Links and reports
// each vouch for an edge, so that the loss of either alone moves no viewer.
func (a *Agent) Conditions() map[string]tracker.Condition {
	routes, fresh, conditions := a.Forwarder.Routes.Load().FIB, a.fresh(), map[string]tracker.Condition{}
	for _, edge := range a.Fleet().With(fleet.Edge) {
		r, heard := fresh[edge.Name]
		c := tracker.Condition{Drained: routes.Avoids(edge.Name) || slices.Contains(a.DrainedNodes(), edge.Name), Shed: r.Shed}
		if c.Down = !routes.Reaches(edge.Name) && (!heard || r.Problem != ""); c != (tracker.Condition{}) {
			conditions[edge.Name] = c
		}
	}
	return conditions
}

// A Status is the fleet as one node sees it.
type Status struct {
	Via     string       `json:"via"`
	Control string       `json:"control_problem,omitempty"`
	Orders  string       `json:"orders_problem,omitempty"` // Why none can be recorded, though NATS answers.
	Nodes   []NodeStatus `json:"nodes"`
}

// A NodeStatus has no Report if the node did not answer.
type NodeStatus struct {
	Name  string       `json:"name"`
	Roles []fleet.Role `json:"roles"`
	// State is "up", "drained", "unready", "down", or "unknown" where neither links
	// nor the control plane can tell.
	State string   `json:"state"`
	Notes []string `json:"notes,omitempty"`
	*Report
}

// Status asks every node for its report.
func (a *Agent) Status(ctx context.Context) Status {
	own, recording := a.Report(), make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := a.bus.Last(ctx, drainLog)
		recording <- err
	}()
	answers, _ := a.askAll(ctx, question{Report: true}, 2*time.Second) // The report says what is wrong.
	answers[a.Self] = answer{Report: &own}
	lastPurge, lastRevocations, geofeeds := uint64(0), uint64(0), map[string]bool{}
	for _, r := range answers {
		if r.Report != nil {
			lastPurge, geofeeds[r.Report.Geofeed] = max(lastPurge, r.Report.Purge), true
			lastRevocations = max(lastRevocations, r.Report.Keys.Revocations)
		}
	}
	delete(geofeeds, "")
	disputed := disputedKeys(answers)
	status := Status{Via: a.Self, Control: own.Control}
	if err := <-recording; err != nil && own.Control == "" {
		status.Orders = err.Error()
	}
	for _, n := range a.Fleet().Nodes {
		s := NodeStatus{Name: n.Name, Roles: n.Roles, State: "up", Report: answers[n.Name].Report}
		drained, r := slices.Contains(a.DrainedNodes(), n.Name), s.Report
		note := func(applies bool, text string) {
			if applies {
				s.Notes = append(s.Notes, text)
			}
		}
		switch {
		case r == nil && !a.reaches(n.Name) && own.Control != "" && (a.Forwarder == nil || !n.Fetches()):
			s.State = "unknown"
		case r == nil && !a.reaches(n.Name):
			s.State = "down"
			note(drained, "drained")
		case drained || r == nil && a.Forwarder.Routes.Load().FIB.Avoids(n.Name):
			s.State = "drained"
		case r != nil && r.Problem != "":
			s.State = "unready"
			note(true, r.Problem)
		}
		note(r == nil && a.reaches(n.Name) && own.Control == "", "its links work, but it is not on the control plane")
		if r != nil {
			s.Notes = append(s.Notes, r.Versions.conflicts(own.Versions, a.Self)...)
		}
		if r != nil && !r.foreign() {
			for _, neighbour := range r.LinksDown {
				note(true, strings.TrimSuffix("no link to "+neighbour+": "+r.LinkFaults[neighbour], ": "))
			}
			note(r.Keys.Revocations < lastRevocations, "behind on revocations")
			note(r.Shed > 0, "overloaded")
			note(r.Purge < lastPurge || !r.CaughtUp, "behind on purges")
			note(r.File != own.File, "its fleet file is not that of "+a.Self)
			note(r.Geofeed != "" && len(geofeeds) > 1, "the trackers' geofeeds differ; this one is "+r.Geofeed)
			for _, key := range disputed {
				note(r.SigningKeys[key] != "", "the nodes' secrets for signing key "+key+" differ; this one is "+r.SigningKeys[key])
			}
			s.Notes = append(s.Notes, r.Remarks...)
		}
		status.Nodes = append(status.Nodes, s)
	}
	return status
}
