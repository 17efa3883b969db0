package demand

import (
	"slices"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/table"
)

// longestPause is the most seconds between two requests of one view.
const longestPause = 30 * 60

// readRequests makes views of an access log. Its lines may be in any order, as when the
// logs of several nodes are joined, so they are sorted before runs are looked for.
func readRequests(rows *table.Reader, options Options) *Log {
	var b Builder
	var name []byte
	Scan(rows, func(row Row) {
		host, target := rows.Target()
		name = appendClue(name[:0], options.Fleet, string(host), string(target))
		row.Title = name
		addRow(&b, rows, row)
	})
	log := b.Log()
	r := runs{clues: log.Titles, of: map[string]int32{}, settled: slices.Repeat([]int32{-1}, len(log.Titles))}
	views, counted, strays := log.Views[:0], atEdges(options.Fleet, log.Regions), 0
	for _, request := range log.Views {
		r.forget(request.Time)
		if request.Title = r.titleOf(request); request.Title < 0 {
			strays++
		} else if counted[request.Region] && r.starts(request) {
			views = append(views, request)
		}
	}
	options.count(strays, "requests left out as part of no title")
	options.count(r.guessed, "requests for video that came before any manifest, and were titled by their file or folder (a service's title pattern, with --fleet, avoids that)")
	if len(views) < len(log.Views)/2 {
		views = slices.Clone(views)
	}
	log.Views, log.Titles = views, r.titles.keys
	log.renumber()
	return log
}

// atEdges is false for the nodes that are no edges. A tracker's requests show which
// folders are titles, but not where they are watched.
func atEdges(f *fleet.Fleet, regions []string) []bool {
	counted := make([]bool, len(regions))
	for i, region := range regions {
		counted[i] = f == nil || f.Node(region) == nil || f.Node(region).Is(fleet.Edge)
	}
	return counted
}

// runs follows requests in the order of their times, and uses none before its turn.
type runs struct {
	clues   []string
	titles  numbering[string]
	of      map[string]int32 // The title of each folder in which a manifest was seen.
	settled []int32          // The title of each clue that can have no other, or -1.
	guessed int

	// When a user last asked for a title. Those of the older map are dropped at the next turn.
	newer, older map[[2]int32]int64
	turned       int64
}

// titleOf returns -1 for a request that belongs to no title.
func (r *runs) titleOf(request View) int32 {
	if title := r.settled[request.Title]; title >= 0 {
		return title
	}
	kind, name := r.clues[request.Title][0], r.clues[request.Title][1:]
	if kind == inTitle {
		r.of[name] = r.titles.of(name)
		r.settled[request.Title] = r.of[name]
		return r.of[name]
	}
	own, seen := r.of[name]
	if seen && kind != playlist {
		return own
	}
	for folder := parentOf(name); folder != ""; folder = parentOf(folder) {
		title, ok := r.of[folder]
		if ok && kind != playlist {
			return title
		} else if ok && r.running(request.User, title, request.Time) {
			own, seen = title, true
		}
	}
	switch kind {
	case playlist:
		if !seen {
			own = r.titles.of(name)
		}
		r.of[name] = own
		return own
	case media:
		r.guessed++
		return r.titles.of(name)
	}
	return -1
}

func (r *runs) running(user, title int32, now int64) bool {
	last, ok := r.newer[[2]int32{user, title}]
	if !ok {
		last, ok = r.older[[2]int32{user, title}]
	}
	return ok && now-last <= longestPause
}

// starts notes a request for a title, and reports whether it is the first of a run.
func (r *runs) starts(request View) bool {
	running := r.running(request.User, request.Title, request.Time)
	r.newer[[2]int32{request.User, request.Title}] = request.Time
	return !running
}

// forget drops runs that are long over.
func (r *runs) forget(now int64) {
	if r.newer == nil || now-r.turned > longestPause {
		r.newer, r.older, r.turned = map[[2]int32]int64{}, r.newer, now
	}
}
