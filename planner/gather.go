package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/planner/demand"
)

const (
	// Reports of one viewer and title that follow each other within a sitting are one
	// view: a tracker and an edge both make one, and an edge again each hour.
	sitting = 2 * 3600
	// mostFiles limits the manifests of a title, and the guesses at them.
	mostFiles = 8
)

// A gathering makes a log of what nodes have reported.
type gathering struct {
	reports []report
	names   []string
	numbers map[string]int32

	// The files that views have begun with, and how often: by title, and over all.
	files map[string]map[string]int
	usual []string
}

type report struct {
	time              int64
	viewer            uint64
	title, edge, file int32
	part              bool
}

func (g *gathering) number(name string) int32 {
	number, known := g.numbers[name]
	if !known {
		if g.numbers == nil {
			g.numbers = map[string]int32{}
		}
		number = int32(len(g.names))
		g.numbers[name], g.names = number, append(g.names, name)
	}
	return number
}

func (g *gathering) add(v plan.View) {
	g.reports = append(g.reports, report{v.Time, v.Viewer, g.number(v.Title), g.number(v.Edge), g.number(v.File), v.Part})
}

// log leaves out repeats, and media playlists that a viewer has from a title further up.
func (g *gathering) log() *demand.Log {
	rank := func(r report) int { return map[bool]int{true: 1}[r.part || g.names[r.file] == ""] }
	slices.SortFunc(g.reports, func(a, b report) int {
		if a.viewer != b.viewer {
			return cmp.Compare(a.viewer, b.viewer)
		}
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(rank(a), rank(b)), cmp.Compare(g.names[a.title], g.names[b.title]))
	})
	var views demand.Builder
	g.files = map[string]map[string]int{}
	overall, last := map[string]int{}, map[string]int64{} // When this viewer was last seen at each title.
	for i, r := range g.reports {
		if i > 0 && g.reports[i-1].viewer != r.viewer {
			last = map[string]int64{}
		}
		title, file := g.names[r.title], g.names[r.file]
		watching := func(folder string) bool { return last[folder] != 0 && r.time-last[folder] <= sitting }
		if r.part && slices.ContainsFunc(foldersOf(title), watching) {
			continue
		}
		if !watching(title) {
			views.Add(r.time, r.viewer, title, g.names[r.edge])
		}
		if last[title] = r.time; file != "" {
			g.count(title, file, 1)
			overall[file]++
		}
	}
	g.reports, g.usual = nil, commonest(overall)
	return views.Log()
}

// foldersOf returns a folder and all that it lies in.
func foldersOf(folder string) (all []string) {
	for ; folder != ""; folder = folder[:strings.LastIndexByte(folder[:len(folder)-1], '/')+1] {
		all = append(all, folder)
	}
	return all
}

func (g *gathering) count(title, file string, views int) {
	if g.files[title] == nil {
		g.files[title] = map[string]int{}
	}
	g.files[title][file] += views
}

func (g *gathering) announce(x plan.Announcement) { g.count(x.Folder, x.File, 1<<30) }

func commonest(counts map[string]int) []string {
	files := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return files[:min(len(files), mostFiles)]
}

// filesOf guesses for a title that is known only from an imported log.
func (g *gathering) filesOf(title string) []string {
	if files := g.files[title]; files != nil {
		return commonest(files)
	}
	guesses := slices.Clone(g.usual[:min(len(g.usual), mostFiles/2)])
	return append(guesses, without([]string{"manifest.mpd", "master.m3u8", "index.m3u8", "playlist.m3u8"}, guesses)...)
}
