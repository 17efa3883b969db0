package planner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
	"github.com/vipeer-cdn/vipeer/planner/jobs/cluster"
	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
	"github.com/vipeer-cdn/vipeer/planner/place"
)

const (
	defaultTime = fleet.Duration(time.Minute)
	// What fits an answer: the changes and the notes of a preview.
	mostChanges, mostNotes = 500, 10
	readers                = 8
)

type analytics struct {
	*cluster.Service
	agent *operate.Agent
}

// NewAnalytics returns a node's part in plans and jobs.
func NewAnalytics(a *operate.Agent) operate.Analytics { return analytics{cluster.New(a), a} }

// A workflow makes one plan: a job forecasts, the PoPs read the titles, and a job places them.
type workflow struct {
	analytics
	operate.MakeRequest
	now      time.Time
	state    *plan.State
	inForce  *plan.Plan
	expected *steps.Expected
	preview  operate.Preview
}

// Plan implements operate.Analytics.
func (a analytics) Plan(ctx context.Context, request operate.MakeRequest) (*plan.Plan, *operate.Preview, error) {
	layout, err := node.NewLayout(a.agent.Fleet())
	if err != nil {
		return nil, nil, err
	}
	w := &workflow{analytics: a, MakeRequest: request, now: time.Now().Truncate(time.Second)}
	if w.state, w.inForce, err = a.agent.Plans(ctx); err != nil {
		return nil, nil, err
	}
	forecast := jobs.Spec{Kind: "forecast", Until: w.now.Unix() + 1, Horizon: fleet.Duration(Horizon(layout.Fleet))}
	if err := w.run(ctx, forecast, func(result io.Reader) (err error) {
		w.expected, err = steps.ReadForecast(result)
		return err
	}); err != nil {
		return nil, nil, err
	}
	p, summary, err := Decide(ctx, Situation{
		Layout: layout, Stored: a.agent.Stored(), Outlook: &w.expected.Outlook, Now: w.now, Announced: w.state.Announced, InForce: w.inForce, Read: w.read, Place: w.place,
	})
	if err != nil {
		return nil, nil, err
	}
	changes, preview := changesOf(w.inForce, p), &w.preview
	preview.Summary, preview.Views, preview.More = summary, w.expected.Views, max(0, len(changes)-mostChanges)
	preview.Changes = append([]operate.Change{}, changes[:len(changes)-preview.More]...)
	return p, preview, nil
}

func (w *workflow) run(ctx context.Context, spec jobs.Spec, read func(result io.Reader) error) error {
	terms := cluster.Terms{User: cluster.PlanUser, Workflow: "plan " + w.now.UTC().Format(time.DateTime)}
	job, err := w.Submit(ctx, cluster.Submission{Spec: spec, Terms: terms})
	if err != nil {
		return err
	}
	id := job.ID
	w.preview.Jobs = append(w.preview.Jobs, id)
	if job, err = cluster.Await(ctx, id, w.Show, func(*cluster.Detail) {}); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = w.Cancel(ctx, id)
		return fmt.Errorf("job %d: %w", id, err)
	} else if job.Err() != nil {
		return job.Err()
	}
	return read(w.Result(ctx, job))
}

func (w *workflow) place(ctx context.Context, in *place.Instance) (placement place.Placement, err error) {
	spec := jobs.Spec{Kind: "place", Time: cmp.Or(w.Time, defaultTime), Gap: CloseEnough}
	if w.Generations != 0 {
		spec = jobs.Spec{Kind: "demes", Generations: w.Generations}
	}
	input := &jobs.Cutter{Store: w.Storer(ctx)}
	if err = in.Pack(input); err == nil {
		spec.Input, err = input.Blobs()
	}
	var placed steps.Placed
	if err == nil {
		err = w.run(ctx, spec, func(result io.Reader) error { return json.NewDecoder(result).Decode(&placed) })
	}
	for _, site := range in.Sites {
		placement = append(placement, placed.Placement[site.Name])
	}
	return placement, err
}

// filesOf returns a title's manifests. It guesses for one that is known only from an imported log.
func (w *workflow) filesOf(folder string) (files []string) {
	for _, x := range w.state.Announced {
		if x.Folder == folder {
			files = append(files, x.File)
		}
	}
	if files = append(files, without(w.expected.Manifests[folder], files)...); len(files) == 0 {
		files = slices.Clone(w.expected.Usual[:min(len(w.expected.Usual), steps.MostManifests/2)])
		files = append(files, without([]string{"manifest.mpd", "master.m3u8", "index.m3u8", "playlist.m3u8"}, files)...)
	}
	return files[:min(len(files), steps.MostManifests)]
}

// read keeps what is known of a planned title that cannot be read now, lest an origin's
// bad minute empty the plan.
func (w *workflow) read(ctx context.Context, folders []string) ([]*plan.Title, error) {
	titles, faults := make([]*plan.Title, len(folders)), make([]error, len(folders))
	var all errgroup.Group
	all.SetLimit(readers)
	for i, folder := range folders {
		all.Go(func() error {
			titles[i], faults[i] = w.agent.Contents(ctx, operate.ReadRequest{Folder: folder, Files: w.filesOf(folder)})
			return nil
		})
	}
	_ = all.Wait()
	for i, fault := range faults {
		if errors.Is(fault, operate.ErrNoReader) || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), fault)
		} else if fault == nil {
			continue
		}
		note := "is left out"
		if at := slices.IndexFunc(w.inForce.Titles, func(t plan.Title) bool { return t.Folder == folders[i] }); at >= 0 && !errors.Is(fault, operate.ErrNoTitle) {
			titles[i], note = &w.inForce.Titles[at], "is taken to be as it was"
		}
		if len(w.preview.Notes) < mostNotes {
			w.preview.Notes = append(w.preview.Notes, fmt.Sprintf("%s %s: %.300v", folders[i], note, fault))
		}
	}
	return titles, nil
}

func changesOf(before, after *plan.Plan) (changes []operate.Change) {
	had, has := nodesByFolder(before), nodesByFolder(after)
	for _, t := range after.Titles {
		c := operate.Change{Folder: t.Folder, Bytes: t.Bytes, Views: t.Views, Added: without(t.Nodes, had[t.Folder]), Removed: without(had[t.Folder], t.Nodes)}
		if len(c.Added)+len(c.Removed) > 0 {
			changes = append(changes, c)
		}
	}
	for _, t := range before.Titles {
		if has[t.Folder] == nil {
			changes = append(changes, operate.Change{Folder: t.Folder, Bytes: t.Bytes, Removed: t.Nodes})
		}
	}
	return changes
}
