// Package planner turns views into a plan: it predicts demand, reads the titles that
// matter, and places them.
//
// Decide does no I/O of its own, so the daemon and the simulator plan alike.
package planner

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/planner/place"
	"github.com/vipeer-cdn/vipeer/planner/predict"
)

const (
	// usable is the share of a node's pin_room that a plan takes, as sizes are from samples.
	usable = 0.9
	// mostRead limits the titles that are read for one plan, and readAtOnce those at a time.
	mostRead, readAtOnce = 50_000, 32
	unit                 = 1 << 20 // Of storage and of demand, in bytes.
)

// A Situation is all that a plan is made from.
type Situation struct {
	Layout *node.Layout
	// Stored has the nodes that can keep titles, and the bytes that they hold.
	Stored map[string]int64
	// Outlook is for the Horizon. It names its titles by folder, and its regions by edge or site.
	Outlook   *predict.Outlook
	Now       time.Time
	Announced []plan.Announcement
	InForce   *plan.Plan
	// Read returns what some titles hold, and nil for one that cannot be planned.
	Read  func(ctx context.Context, folders []string) ([]*plan.Title, error)
	Place func(context.Context, *place.Instance) (place.Placement, error)
}

// CloseEnough is the gap at which a solver can stop. A forecast is off by far more.
const CloseEnough = 0.005

// Horizon returns the time that a fleet's plans are for.
func Horizon(f *fleet.Fleet) time.Duration { return max(time.Duration(f.Planning.Every), 24*time.Hour) }

// Decide returns a plan, and what to expect of it.
func Decide(ctx context.Context, s Situation) (*plan.Plan, plan.Summary, error) {
	sites, wanted := s.sites(), s.expect()
	var room float64
	for _, site := range sites.list {
		room += site.room
	}
	titles, err := s.read(ctx, wanted, room)
	if err != nil {
		return nil, plan.Summary{}, err
	}
	instance := sites.instance(&s, wanted, titles)
	placement, err := s.Place(ctx, sites.besideCaches(&s, instance, wanted, titles))
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, plan.Summary{}, err
	}
	p := sites.planOf(titles, placement)
	return p, sites.summarise(&s, instance, titles, p), nil
}

// A candidate is a title that has been read.
type candidate struct {
	plan.Title
	rank      int // In the forecast.
	announced bool
}

// earns returns how often each byte of it is expected to be asked for.
func (c *candidate) earns() float64 { return c.Views * float64(c.ViewBytes) / float64(c.Bytes) }

// read goes down the forecast until it has more than can be placed.
func (s *Situation) read(ctx context.Context, wanted *forecast, room float64) (titles []candidate, _ error) {
	// With fewer views, a title could not pay for its fill even in a fleet with room to spare.
	worth := slices.IndexFunc(wanted.titles, func(t expected) bool { return t.Views*plan.Watched <= float64(s.Layout.Planning.FillPrice)/2 })
	if worth < 0 {
		worth = len(wanted.titles)
	}
	for rank, left := 0, 1.5*room; rank < min(worth, mostRead) && left > 0; {
		var folders []string
		for _, t := range wanted.titles[rank:min(rank+readAtOnce, worth)] {
			folders = append(folders, t.Title)
		}
		read, err := s.Read(ctx, folders)
		if err != nil {
			return nil, err
		}
		for _, t := range read {
			if t != nil && t.Bytes > 0 {
				c := candidate{*t, rank, wanted.titles[rank].announced}
				c.Views, c.Nodes = wanted.titles[rank].Views, nil
				titles, left = append(titles, c), left-float64(t.Bytes)
			}
			rank++
		}
	}
	return titles, nil
}

func units(bytes int64) float64 { return math.Max(float64(bytes), 1) / unit }
