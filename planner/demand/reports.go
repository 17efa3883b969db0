package demand

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/plan"
)

// Reports of one viewer and title that follow each other within a sitting are one
// view: a tracker and an edge both make one, and an edge again each hour.
const sitting = 2 * 3600

// FromReports returns the views that one viewer's reports stand for, in their room. It
// leaves out repeats, and media playlists that the viewer has from a title further up.
func FromReports(reports []plan.View) []plan.View {
	rank := func(r plan.View) int { return map[bool]int{true: 1}[r.Part || r.File == ""] }
	slices.SortFunc(reports, func(a, b plan.View) int {
		if a.Time != b.Time {
			return cmp.Compare(a.Time, b.Time)
		}
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Title, b.Title), cmp.Compare(a.Edge, b.Edge), cmp.Compare(a.File, b.File))
	})
	type sighting struct {
		time int64
		view int
	}
	views, last := reports[:0], map[string]sighting{}
	for _, r := range reports {
		watching := func(folder string) bool { return last[folder].time != 0 && r.Time-last[folder].time <= sitting }
		if r.Part && slices.ContainsFunc(foldersOf(r.Title), watching) {
			continue
		}
		view := last[r.Title].view
		if !watching(r.Title) {
			view, views = len(views), append(views, r)
		}
		last[r.Title], views[view].File = sighting{r.Time, view}, cmp.Or(views[view].File, r.File)
	}
	return views
}

// foldersOf returns a folder and all that it lies in.
func foldersOf(folder string) (all []string) {
	for ; strings.HasSuffix(folder, "/"); folder = parentOf(folder) {
		all = append(all, folder)
	}
	return all
}
