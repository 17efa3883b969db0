// Package predict says which titles will be watched next, how often, where and by whom.
//
// It does no I/O, and the same views always give the same answer.
package predict

import (
	"math"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// A Result is what a forecast expects.
type Result struct {
	// Views has the expected views of each of the log's titles. It is 0 for one that
	// nobody has watched yet.
	Views []float64
	// Memory is the typical half-life of the counts on which the forecast rests.
	Memory time.Duration
}

// Top returns the k titles with the most expected views, best first.
func (r *Result) Top(k int) []Scored { return Top(r.Views, k) }

const (
	shortestSpan = 60 // Seconds. A log that covers less is taken to cover this much.

	// A lesson is one past step: what was known at its start, and what was then watched.
	// There are more than the fewest if those hold too few views to learn from.
	fewestLessons, mostLessons = 6, 32
	viewsToLearnFrom           = 30_000
	viewsInAStep               = 100 // A step is longer than the horizon if that holds fewer.
	mostExamples               = 40_000
)

// Forecast returns the views to expect in the horizon that starts at a Unix time,
// from the views before that time alone.
//
// It goes back a few steps of the horizon's length, learns how what was known of each
// title then bore on its views in the next step, and applies that to what is known now.
func Forecast(log *demand.Log, at int64, horizon time.Duration) *Result {
	r := &Result{Views: make([]float64, len(log.Titles))}
	past := log.Before(at)
	if len(past.Views) == 0 || horizon <= 0 {
		return r
	}
	step := stepFor(past.Views, horizon)
	now := min(at, past.Views[len(past.Views)-1].Time+step)
	h := newHistory(past, now, step)
	var examples []example
	lessons := lessonsFor(past, now, step)
	for start := now - lessons*step; start < now; start += step {
		h.advance(start)
		examples = h.appendExamples(examples, past.Between(start, start+step).Views, mostExamples/int(lessons))
	}
	h.advance(now)
	m := fit(examples)
	// A log that fell silent is ranked as it stood, and the silence lowers every count.
	// A few views are trusted for no more times their span than their number.
	trusted := float64(len(past.Views)) * float64(max(now-past.Views[0].Time, shortestSpan))
	scale := min(horizon.Seconds(), trusted) / float64(step+at-now)
	for title := range h.titles {
		if h.titles[title].watched {
			r.Views[title] = scale * m.expect(new(h.describe(title)))
		}
	}
	r.Memory = time.Duration(min(m.memory(h.halfLives), math.MaxInt32)) * time.Second
	return r
}

// Horizon returns what "next" means at the tempo of a log: as long as its last 5,000
// views before a time took, from an hour to a week.
func Horizon(log *demand.Log, at int64) time.Duration {
	const hour = 3600
	return time.Duration(max(1, min(timeOfLast(log.Before(at).Views, 5000)/hour, 7*24))) * time.Hour
}

// timeOfLast returns the seconds that the last n views span.
func timeOfLast(views []demand.View, n int) int64 {
	if len(views) == 0 {
		return 0
	}
	return views[len(views)-1].Time - views[max(0, len(views)-n)].Time
}

// stepFor returns the horizon in seconds, or the nearest length that a log can teach.
func stepFor(views []demand.View, horizon time.Duration) int64 {
	wanted := max(int64(horizon.Seconds()), timeOfLast(views, viewsInAStep), 1)
	return min(wanted, max(timeOfLast(views, len(views)), shortestSpan)/4)
}

// lessonsFor leaves at least a step before the first lesson.
func lessonsFor(past *demand.Log, now, step int64) int64 {
	enough := timeOfLast(past.Views, viewsToLearnFrom) / step
	return max(0, min(max(enough, fewestLessons), mostLessons, (now-past.Views[0].Time)/step-1))
}
