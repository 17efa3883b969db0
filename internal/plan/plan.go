// Package plan is what the planner and the nodes tell each other: views, plans, and
// which plan is in force. All of it is stored as JSON, with a version.
package plan

import (
	"slices"
	"time"
)

// Format is the version of all that this package describes.
const Format = 1

// Watched is the share of a title's length that a viewer is taken to see, in one rendition.
const Watched = 0.5

// Views is a batch of them.
type Views struct {
	Format int    `json:"format"`
	Views  []View `json:"views"`
}

// A View is one viewer starting a title.
type View struct {
	Time   int64  `json:"t"` // In Unix seconds.
	Viewer uint64 `json:"v"` // A keyed hash.
	Edge   string `json:"e,omitempty"`
	Title  string `json:"f"` // Its folder, as on any edge.
	// File is what was asked for in it, unless that is a segment.
	File string `json:"m,omitempty"`
	// Part says that this is a media playlist, which may belong to a title further up.
	Part bool `json:"p,omitempty"`
}

// A Plan says which nodes keep which titles.
type Plan struct {
	Format int     `json:"format"`
	Titles []Title `json:"titles"` // The most watched first.
}

// A Title is one that is planned.
type Title struct {
	Folder string   `json:"folder"`
	Files  []string `json:"files"` // The manifests in it, or whole videos.
	Contents
	Views float64 `json:"expected_views"`
	// Uncached says that it was planned before viewers had brought it into the caches.
	Uncached bool `json:"uncached,omitempty"`
	// Nodes keep it. The first fetches it first, and the others from there.
	Nodes []string `json:"nodes"`
}

// Contents is what reading a title's files has shown.
type Contents struct {
	Bytes int64 `json:"bytes"`
	// ViewBytes is how many of them a viewer is expected to fetch.
	ViewBytes int64 `json:"view_bytes"`
	// Bitrates is the lowest and the highest of the video that is planned.
	Bitrates [2]int64 `json:"bitrates"`
	// Its objects' names start with one of Prefixes and, unless there are too many to
	// say, are of one of the Kinds, which are sorted.
	Prefixes []string `json:"prefixes"`
	Kinds    []uint64 `json:"kinds,omitempty"`
}

// Of returns the titles that a node keeps. Reports number them in this order.
func (p *Plan) Of(node string) (titles []*Title) {
	for i := range p.Titles {
		if slices.Contains(p.Titles[i].Nodes, node) {
			titles = append(titles, &p.Titles[i])
		}
	}
	return titles
}

// A Summary is what a plan was expected to do, when it was made.
type Summary struct {
	Version int       `json:"version"`
	Made    time.Time `json:"made"`
	Blob    string    `json:"blob"` // Where the Plan is kept.

	Titles int   `json:"titles"`
	Copies int   `json:"copies"`
	Bytes  int64 `json:"bytes"` // Of all copies.
	// FillBytes is those of the copies that the plan then in force lacked, and
	// OriginBytes the most of them that cross transit.
	FillBytes   int64 `json:"fill_bytes"`
	OriginBytes int64 `json:"fill_origin_bytes"`

	// Of the ViewBytes that viewers should fetch in Hours, CoveredBytes are planned.
	Hours        float64 `json:"hours"`
	ViewBytes    int64   `json:"view_bytes"`
	CoveredBytes int64   `json:"covered_bytes"`
	// Cost is that of serving them, with the fills, as a share of serving all from the
	// origin. CostBefore is the same under the plan then in force. Neither counts what
	// caches would have by themselves.
	Cost       float64 `json:"cost"`
	CostBefore float64 `json:"cost_before"`
}

// AnnouncedFor is how long after its release an announcement counts. By then its own views speak for a title.
const AnnouncedFor = 24 * time.Hour

// An Announcement is a title that nobody has watched yet.
type Announcement struct {
	Folder  string    `json:"folder"`
	File    string    `json:"file"`
	Release time.Time `json:"release"`
	Views   float64   `json:"views,omitempty"` // On its first day; 0 for as many as the most watched.
}

// A State is all that a fleet has decided about plans. The higher Number wins.
type State struct {
	Format int    `json:"format"`
	Number uint64 `json:"number"`
	// Applied is the versions that have been in force, the present one last. 0 is no plan.
	Applied []int `json:"applied"`
	// Now says that the present one is filled without waiting for the window.
	Now       bool           `json:"now,omitempty"`
	Plans     []Summary      `json:"plans"` // Those that are kept, oldest first.
	Announced []Announcement `json:"announced"`
	// Scheduled is when the planner last planned by itself.
	Scheduled time.Time `json:"scheduled,omitzero"`
}

// Version returns that of the plan in force, or 0.
func (s *State) Version() int {
	if len(s.Applied) == 0 {
		return 0
	}
	return s.Applied[len(s.Applied)-1]
}

// Summary returns that of a version, or nil if it is not kept.
func (s *State) Summary(version int) *Summary {
	if i := slices.IndexFunc(s.Plans, func(p Summary) bool { return p.Version == version }); i >= 0 {
		return &s.Plans[i]
	}
	return nil
}
