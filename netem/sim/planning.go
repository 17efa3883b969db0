package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/netem/workload"
	"github.com/vipeer-cdn/vipeer/planner"
	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
	"github.com/vipeer-cdn/vipeer/planner/place"
	"github.com/vipeer-cdn/vipeer/planner/predict"
	"github.com/vipeer-cdn/vipeer/replication"
)

// The simulator's own setting of a strategy. With it, the planner runs each time the
// window opens, and is told of releases unless the setting is "unannounced".
const planSetting, announced, unannounced = "plan", "on", "unannounced"

// solve takes few rounds, and no time limit, so that months of plans are quick and always the same.
func solve(ctx context.Context, in *place.Instance) (place.Placement, error) {
	solution, err := place.Solve(ctx, in, place.Options{Rounds: 2, Gap: planner.CloseEnough})
	if err != nil {
		return nil, err
	}
	return solution.Placement, nil
}

// splitPlanning returns a strategy without the setting, and its value.
func splitPlanning(c fleet.Caching) (_ fleet.Caching, planning string, _ error) {
	planning, given := c.Parameters[planSetting]
	if c.Parameters = maps.Clone(c.Parameters); given && planning != announced && planning != unannounced {
		return c, "", fmt.Errorf("%s=%s: use %s or %s, or leave it out", planSetting, planning, announced, unannounced)
	}
	delete(c.Parameters, planSetting)
	return c, planning, nil
}

// Settings returns a strategy that has been checked, with its defaults.
func Settings(c fleet.Caching) fleet.Caching {
	c, planning, _ := splitPlanning(c)
	full, _ := replication.New(c)
	if planning != "" {
		full.Settings.Parameters[planSetting] = planning
	}
	return full.Settings
}

// Plans reports whether a strategy has the simulator run the planner.
func Plans(c fleet.Caching) bool { return c.Parameters[planSetting] != "" }

// planning is the planner of a run. The trace starts at midnight, UTC.
type planning struct {
	ctx       context.Context
	end       float64
	log       *demand.Log
	titles    map[string]*title
	releases  []plan.Announcement
	inForce   *plan.Plan
	holders   map[copyOf]bool
	rehousing bool
	fault     error
}

type title struct {
	plan.Title
	objects []int32
}

type copyOf struct{ node, folder string }

func moment(seconds float64) time.Time { return time.Unix(0, 0).Add(time.Duration(seconds * 1e9)) }
func secondsAt(t time.Time) float64    { return t.Sub(time.Unix(0, 0)).Seconds() }

func (n *network) startPlanning(ctx context.Context, setting string) {
	n.planning = planning{ctx: ctx, end: n.Trace.Requests[len(n.Trace.Requests)-1].Time, titles: map[string]*title{}, inForce: &plan.Plan{}, holders: map[copyOf]bool{}}
	var views demand.Builder
	inTitles := make([]bool, len(n.Trace.Objects))
	for _, t := range n.Trace.Titles {
		for i := range t.Segments * len(t.Bitrates) {
			inTitles[int(t.First)+i] = true
		}
		n.addTitle(t)
	}
	for i, s := range n.Trace.Sessions {
		views.Add(int64(s.Time), uint64(i), n.Trace.Titles[s.Title].Path, n.Trace.Edges[s.Edge])
	}
	n.addFolders(&views, inTitles)
	if n.log = views.Log(); setting == unannounced {
		n.releases = nil
	}
	n.planAfter(moment(0))
}

func (n *network) addTitle(t workload.Title) {
	if t.Live {
		return
	}
	bitrates := n.Fleet.Planning.Bitrates(t.Bitrates)
	for rendition, rate := range t.Bitrates {
		for segment := 0; segment < t.Segments && bitrates[0] <= rate && rate <= bitrates[1]; segment++ {
			n.addObject(t.Path, t.Object(rendition, segment), len(t.Bitrates))
		}
	}
	if t.Released > 0 {
		n.releases = append(n.releases, plan.Announcement{Folder: t.Path, Release: moment(t.Released)})
	}
}

// addFolders takes each folder for a title, and each request for the first object that
// was asked for in it for a view. A release comes out with its first request.
func (n *network) addFolders(views *demand.Builder, inTitles []bool) {
	added := make([]bool, len(n.Trace.Objects))
	for i, r := range n.Trace.Requests {
		o := &n.Trace.Objects[r.Object]
		if inTitles[r.Object] || o.Live {
			continue
		}
		folder := ccn.Name(o.Path).Folder()
		if o.Release && n.titles[folder] == nil {
			n.releases = append(n.releases, plan.Announcement{Folder: folder, Release: moment(r.Time)})
		}
		if !added[r.Object] {
			added[r.Object] = true
			n.addObject(folder, r.Object, 1)
		}
		if n.titles[folder].objects[0] == r.Object {
			views.Add(int64(r.Time), uint64(len(n.Trace.Sessions)+i), folder, n.Trace.Edges[r.Edge])
		}
	}
}

func (n *network) addObject(folder string, object int32, renditions int) {
	t, o := n.titles[folder], &n.Trace.Objects[object]
	if t == nil {
		t = &title{Folder: folder, Prefixes: []string{n.prefix + folder}}
		n.titles[folder] = t
	}
	t.objects, t.Bytes, t.ViewBytes = append(t.objects, object), t.Bytes+o.Bytes, t.ViewBytes+int64(plan.Watched*float64(o.Bytes))/int64(renditions)
	kind := ccn.Name(n.prefix + o.Path).Kind()
	if at, known := slices.BinarySearch(t.Kinds, kind); !known {
		t.Kinds = slices.Insert(t.Kinds, at, kind)
	}
}

// planAfter has a plan made when the window next opens.
func (n *network) planAfter(now time.Time) {
	opens, closes := n.Fleet.Planning.Window.Around(now)
	if opens.Before(now) {
		opens, closes = n.Fleet.Planning.Window.Around(closes)
	}
	if secondsAt(opens) < n.end {
		n.events.push(event{at: secondsAt(opens), do: func() {
			if n.fault = n.replan(opens, closes); n.fault == nil {
				n.planAfter(closes)
			}
		}})
	}
}

func (n *network) replan(opens, closes time.Time) (err error) {
	layout, scheduled := *n.layout, *n.layout.Fleet
	layout.Fleet, scheduled.Planning.Every = &scheduled, fleet.Duration(24*time.Hour)
	s := planner.Situation{
		Layout: &layout, Now: opens, Announced: n.releases, InForce: n.inForce, Read: n.readTitles, Place: solve,
		Stored: map[string]int64{}, Outlook: predict.Look(n.log.Before(opens.Unix()), opens.Unix(), planner.Horizon(&scheduled), steps.Detailed),
	}
	for _, h := range n.hosts {
		if h.down == 0 && h.Caches() {
			s.Stored[h.Name] = h.policy.Used()
		}
	}
	next, _, err := planner.Decide(n.ctx, s)
	if err != nil {
		return err
	}
	kept := map[copyOf]bool{}
	for _, t := range next.Titles {
		for _, node := range t.Nodes {
			kept[copyOf{node, t.Folder}] = n.holders[copyOf{node, t.Folder}]
		}
	}
	n.inForce, n.holders = next, kept
	n.rehouse()
	for _, h := range n.hosts {
		n.repin(h)
		(&filler{network: n, host: h, titles: next.Of(h.Name), opens: opens, closes: closes}).begin()
	}
	return nil
}

func (n *network) readTitles(_ context.Context, folders []string) (titles []*plan.Title, _ error) {
	for _, folder := range folders {
		if titles = append(titles, nil); n.titles[folder] != nil {
			titles[len(titles)-1] = &n.titles[folder].Title
		}
	}
	return titles, nil
}

func (n *network) rehouse() {
	n.rehousing = false
	n.entries = n.layout.Entries(n.inForce, func(node string, t *plan.Title) bool { return n.holders[copyOf{node, t.Folder}] })
	for _, h := range n.hosts {
		n.install(h, h.view)
	}
}

// repin lets go of what is no longer planned.
func (n *network) repin(h *host) {
	for id, c := range h.copies {
		if held, stored := h.ids[c.piece]; stored && int(held) == id && h.policy.Pinned(held) {
			v := visit{network: n, at: h, piece: &n.pieces[c.piece]}
			v.follow()
			h.policy.Repin(held, v.demand())
		}
	}
}
