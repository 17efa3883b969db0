package predict

import (
	"math"
	"math/rand/v2"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// Each title has counts that decay at several speeds. Their half-lives run, in equal
// ratios, from a quarter of a step, give or take for the views in it, to twice the length of the log.
const (
	quickest, quicker, quick, middling, slow, slowest = 0, 1, 2, 3, 4, 5
	memories                                          = slowest + 1
	fewestInAHalfLife, mostInAHalfLife                = 20, 1000 // Views, in the shortest.
)

// A history replays a log, and sums up each title as it stands.
type history struct {
	coming           []demand.View
	start, now, step int64
	halfLives        [memories]float64
	perStep          [memories]float64 // Turns a decayed count into views a step.
	titles           []titleState
	all              titleState
	users            []userState
	usualFame        float64 // Of the titles of the last views.
	replayed         float64
	random           *rand.Rand
}

type titleState struct {
	counts [memories]float64
	// Occasions are counts in which a view soon after another is worth less, as both may have one cause.
	occasions   [memories]float64
	audience    habits // Summed over its views, and decayed as the middling count.
	first, last int64
	watched     bool
}

// habits describe a viewer. They tell apart the many titles that have a view or two.
type habits struct {
	binge float64 // How much they had just watched.
	taste float64 // How much more popular than usual their earlier titles were.
}

type userState struct {
	last                int64
	views, recent, fame float32
}

func newHistory(past *demand.Log, until, step int64) *history {
	start := past.Views[0].Time
	h := &history{
		coming: past.Views, start: start, now: start, step: step,
		titles: make([]titleState, len(past.Titles)), users: make([]userState, past.Users), random: rand.New(rand.NewPCG(1, 1)),
	}
	shortest, longest := float64(step)/4, 2*float64(max(until-start, shortestSpan))
	if views := len(past.Views); views > mostInAHalfLife {
		shortest = max(shortest/16, min(shortest, float64(timeOfLast(past.Views, mostInAHalfLife))))
	} else {
		shortest = max(shortest, longest/2*min(1, fewestInAHalfLife/float64(views)))
	}
	for i := range h.halfLives {
		h.halfLives[i] = shortest * math.Pow(longest/shortest, float64(i)/slowest)
	}
	return h
}

// advance replays the views before a time. Each is counted as what will be left of it then.
func (h *history) advance(to int64) {
	left := h.decay(to - h.now)
	for i := range h.titles {
		h.titles[i].fade(&left)
	}
	h.all.fade(&left)
	for stale := int64(math.MinInt64); len(h.coming) > 0 && h.coming[0].Time < to; h.coming = h.coming[1:] {
		v := h.coming[0]
		if v.Time > stale { // Views that are close in time share their weights.
			stale, left = v.Time+h.step/256, h.decay(to-v.Time)
		}
		t := &h.titles[v.Title]
		occasion := 1.0
		if gap := float64(v.Time - t.last); t.watched {
			occasion = gap / (gap + float64(h.step)/10)
		} else {
			t.watched, t.first = true, v.Time
		}
		t.last = v.Time
		viewer := h.follow(v, math.Log(1+t.counts[middling]/left[middling]))
		t.add(&left, occasion, viewer)
		h.all.add(&left, occasion, viewer)
	}
	h.now = to
	for i, left := range h.decay(max(to-h.start, h.step, shortestSpan)) {
		h.perStep[i] = float64(h.step) * math.Ln2 / h.halfLives[i] / (1 - left)
	}
}

// decay returns what time leaves of each count, which is never quite nothing.
func (h *history) decay(seconds int64) (left [memories]float64) {
	for i, halfLife := range h.halfLives {
		left[i] = math.Exp2(-min(float64(seconds)/halfLife, 200))
	}
	return left
}

// follow returns the habits of a view's user, and adds the view to them.
func (h *history) follow(v demand.View, fame float64) habits {
	const sitting, usualOver = 3600, 1000 // Seconds, and views.
	u := &h.users[v.User]
	if u.views > 0 {
		u.recent *= float32(math.Exp(-min(float64(v.Time-u.last)*math.Ln2/sitting, 20)))
	}
	before := habits{binge: math.Log(float64(1 + u.recent)), taste: float64(u.fame / (u.views + 2))}
	h.replayed++
	h.usualFame += (fame - h.usualFame) / min(h.replayed, usualOver)
	*u = userState{v.Time, u.views + 1, u.recent + 1, u.fame + float32(fame-h.usualFame)}
	return before
}

func (t *titleState) fade(left *[memories]float64) {
	for i := range t.counts {
		t.counts[i] *= left[i]
		t.occasions[i] *= left[i]
	}
	t.audience.binge *= left[middling]
	t.audience.taste *= left[middling]
}

func (t *titleState) add(weights *[memories]float64, occasion float64, viewer habits) {
	for i, w := range weights {
		t.counts[i] += w
		t.occasions[i] += w * occasion
	}
	t.audience.binge += viewer.binge * weights[middling]
	t.audience.taste += viewer.taste * weights[middling]
}

// describe returns what is known of a title that has been watched.
func (h *history) describe(title int) description {
	t := &h.titles[title]
	recent := t.counts[middling]
	unusual := func(own, all float64) float64 { return (own - recent*all/h.all.counts[middling]) / (recent + 1) }
	d := description{
		counts: t.counts, occasions: t.occasions, age: float64(h.now-t.first) / float64(h.step),
		audience: habits{unusual(t.audience.binge, h.all.audience.binge), unusual(t.audience.taste, h.all.audience.taste)},
	}
	for i, count := range t.counts {
		d.rates[i] = count * h.perStep[i]
	}
	return d
}

// appendExamples pairs titles as they stand with their views in the next step. Where
// there is no room for all, it draws the busier ones more often, and weighs them less.
func (h *history) appendExamples(examples []example, next []demand.View, room int) []example {
	views, interest, all := make([]float64, len(h.titles)), make([]float64, len(h.titles)), 0.0
	for _, v := range next {
		views[v.Title]++
	}
	watched := 0
	for title := range h.titles {
		if t := &h.titles[title]; t.watched {
			interest[title] = math.Sqrt(views[title] + t.counts[middling]*h.perStep[middling] + 0.02)
			all, watched = all+interest[title], watched+1
		}
	}
	for title := range h.titles {
		if !h.titles[title].watched {
			continue
		}
		chance := 1.0
		if watched > room {
			chance = min(1, float64(room)*interest[title]/all)
		}
		if h.random.Float64() < chance {
			examples = append(examples, example{h.describe(title), views[title], 1 / chance})
		}
	}
	return examples
}
