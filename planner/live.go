package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

const (
	defaultTime = time.Minute
	// What fits an answer: the changes and the notes of a preview.
	mostChanges, mostNotes = 500, 10
	readers                = 8
)

// Plan is the operate.Planner of a running fleet.
func Plan(ctx context.Context, a *operate.Agent, request operate.MakeRequest) (*plan.Plan, *operate.Preview, error) {
	layout, err := node.NewLayout(a.Fleet())
	if err != nil {
		return nil, nil, err
	}
	state, inForce, err := a.Plans(ctx)
	if err != nil {
		return nil, nil, err
	}
	var seen gathering
	if err := a.EachView(ctx, seen.add); err != nil {
		return nil, nil, fmt.Errorf("reading the views: %w", err)
	}
	log, preview := seen.log(), &operate.Preview{Changes: []operate.Change{}}
	for _, x := range state.Announced {
		seen.announce(x)
	}
	p, summary, err := Decide(ctx, Situation{
		Layout: layout, Stored: a.Stored(), Log: log, Now: time.Now().Truncate(time.Second), Announced: state.Announced, InForce: inForce,
		Time: cmp.Or(time.Duration(request.Time), defaultTime),
		Read: func(ctx context.Context, folders []string) ([]*plan.Title, error) {
			return read(ctx, a, &seen, inForce, folders, preview)
		},
	})
	if err != nil {
		return nil, nil, err
	}
	changes := changesOf(inForce, p)
	preview.Summary, preview.Views, preview.More = summary, len(log.Views), max(0, len(changes)-mostChanges)
	preview.Changes = append(preview.Changes, changes[:len(changes)-preview.More]...)
	return p, preview, nil
}

// read keeps what is known of a planned title that cannot be read now, lest an origin's
// bad minute empty the plan.
func read(ctx context.Context, a *operate.Agent, seen *gathering, inForce *plan.Plan, folders []string, preview *operate.Preview) ([]*plan.Title, error) {
	titles, faults := make([]*plan.Title, len(folders)), make([]error, len(folders))
	var all errgroup.Group
	all.SetLimit(readers)
	for i, folder := range folders {
		all.Go(func() error {
			titles[i], faults[i] = a.Contents(ctx, operate.ReadRequest{Folder: folder, Files: seen.filesOf(folder)})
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
		if at := slices.IndexFunc(inForce.Titles, func(t plan.Title) bool { return t.Folder == folders[i] }); at >= 0 && !errors.Is(fault, operate.ErrNoTitle) {
			titles[i], note = &inForce.Titles[at], "is taken to be as it was"
		}
		if len(preview.Notes) < mostNotes {
			preview.Notes = append(preview.Notes, fmt.Sprintf("%s %s: %.300v", folders[i], note, fault))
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
