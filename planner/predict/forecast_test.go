package predict

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

const epoch, day = 1_700_000_000, 24 * time.Hour

// A world has titles of Zipf's popularity. If they have a life, they are released at
// random, and fade with that half-life.
type world struct {
	titles, views int
	span, life    time.Duration
}

func (w world) log(seed uint64) *demand.Log {
	random, span := rand.New(rand.NewPCG(seed, 0)), w.span.Seconds()
	weights, released := make([]float64, w.titles), make([]float64, w.titles)
	for title := range weights {
		weights[title], released[title] = math.Pow(float64(title+10), -0.9), (1.2*random.Float64()-0.2)*span
	}
	floats.CumSum(weights, weights)
	var b demand.Builder
	for views := 0; views < w.views; {
		title, when := sort.SearchFloat64s(weights, random.Float64()*weights[w.titles-1]), random.Float64()*span
		if w.life > 0 {
			when = released[title] + random.ExpFloat64()*w.life.Seconds()/math.Ln2
		}
		if user := random.Uint64N(uint64(w.views/8 + 1)); 0 <= when && when < span {
			b.Add(epoch+int64(when), user, strconv.Itoa(title), strconv.Itoa(int(user%13)))
			views++
		}
	}
	return b.Log()
}

func named(t testing.TB, name string) Method {
	m, err := MethodNamed(name)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestTheForecastSuitsLogsOfAnyTempo(t *testing.T) {
	for name, c := range map[string]struct {
		world
		horizon time.Duration
	}{
		"a sparse archive over years": {world{5000, 8000, 1500 * day, 0}, Week},
		"slow releases":               {world{3000, 20_000, 700 * day, 60 * day}, Week},
		"catch-up television":         {world{4000, 60_000, 30 * day, 8 * time.Hour}, 6 * time.Hour},
		"clips that last minutes":     {world{4000, 60_000, 3 * time.Hour, 5 * time.Minute}, 2 * time.Minute},
		"five steady minutes":         {world{3000, 10_000, 5 * time.Minute, 0}, 10 * time.Second},
	} {
		const steps, size = 8, 50
		log, length := c.log(1), int64(c.horizon.Seconds())
		s := Settings{At: epoch + int64(c.span.Seconds()) - (steps+1)*length, Horizon: c.horizon}
		got, best := Total(Backtest(log, Methods[:1], size, steps, s)).Share(0), 0.0
		for s.Period = c.horizon / 8; s.Period < 2*c.span; s.Period *= 2 {
			best = max(best, Total(Backtest(log, []Method{named(t, "popularity")}, size, steps, s)).Share(0))
		}
		var expected, came float64
		for step := range int64(steps) {
			at := s.At + step*length
			views := Forecast(log, at, c.horizon).Views
			expected += floats.Sum(views)
			for _, v := range log.Between(at, at+length).Views {
				came += math.Ceil(min(1, views[v.Title]))
			}
		}
		report := fmt.Sprintf("%s: covers %.3f, and the best period in hindsight %.3f; expects %.0f views of known titles, and %.0f came", name, got, best, expected, came)
		if t.Log(report); got < 0.95*best || math.Abs(expected/came-1) > 0.2 {
			t.Error(report)
		}
	}
}

func TestOneViewIsNoRate(t *testing.T) {
	if views := Forecast(logOf([]event{{Time: epoch}}), epoch+1, Week).Views[0]; views <= 0 || views > 2 {
		t.Errorf("it expects %v views", views)
	}
}

func TestAFewViewsRankByCountAndExpectFewMore(t *testing.T) {
	for _, gap := range []int64{0, 1, 600, 30 * 86400} {
		var b demand.Builder
		for i, title := range "abacabacaba" {
			b.Add(epoch+int64(i)*gap, uint64(i), string(title), "")
		}
		log, span := b.Log(), max(11*gap, shortestSpan)
		for _, silence := range []int64{1, 1e9} {
			r := Forecast(log, epoch+10*gap+silence, time.Duration(span)*time.Second)
			if top := r.Top(5); len(top) != 3 || top[0].Title != 0 || floats.Sum(r.Views) > 60 {
				t.Errorf("views %d s apart, then %d s of silence: %v", gap, silence, top)
			}
		}
	}
}

type event struct {
	Time                int64
	User, Title, Region uint64
}

func events(from, until int64) *rapid.Generator[[]event] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event {
		number := func(most uint64) uint64 { return rapid.Uint64Range(0, most).Draw(t, "") }
		return event{rapid.Int64Range(from, until).Draw(t, "time"), number(6), number(12), number(2)}
	}), 1, 60)
}

func logOf(events []event) *demand.Log {
	var b demand.Builder
	for _, e := range events {
		b.Add(e.Time, e.User, fmt.Sprint(e.Title), fmt.Sprint(e.Region))
	}
	return b.Log()
}

func TestLaterViewsNeverChangeAPrediction(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Settings{At: epoch, Share: PaperShare, Horizon: time.Duration(rapid.Int64Range(0, 1e7).Draw(t, "horizon")) * time.Second}
		earlier := events(epoch-rapid.Int64Range(1, 4e9).Draw(t, "span"), epoch-1).Draw(t, "earlier")
		short, long := logOf(earlier), logOf(append(events(epoch, 2*epoch).Draw(t, "later"), earlier...))
		for _, m := range Methods {
			var lists [2][]Scored
			for i, log := range []*demand.Log{short, long} {
				list, _ := m.Lists(log, m.Scope, s)
				lists[i] = list(0, 5)
			}
			if !slices.Equal(lists[0], lists[1]) || len(setOf(lists[0])) != len(lists[0]) || len(lists[0]) > 5 {
				t.Fatalf("%s: %v, and with later views %v", m.Name, lists[0], lists[1])
			}
		}
		for title, views := range Forecast(long, epoch, Week).Views {
			if known := title < len(short.Titles); known != (views > 0) || math.IsInf(views, 0) {
				t.Fatalf("title %d of %d known expects %v views", title, len(short.Titles), views)
			}
		}
	})
}

func BenchmarkForecast(b *testing.B) {
	for _, w := range []world{{10_000, 100_000, 180 * day, 20 * day}, {100_000, 2_000_000, 365 * day, 20 * day}} {
		b.Run(fmt.Sprint(w.views, " views"), func(b *testing.B) {
			log := w.log(1)
			for b.Loop() {
				Forecast(log, epoch+int64(w.span.Seconds()), day)
			}
		})
	}
}

func BenchmarkRecommendations(b *testing.B) {
	log := world{10_000, 100_000, 180 * day, 0}.log(1)
	for b.Loop() {
		Recommendations(log, PaperCutoff)
	}
}
