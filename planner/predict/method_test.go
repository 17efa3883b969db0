package predict

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// watched makes a log in which each word is a user, and each letter a title.
func watched(users string) *demand.Log {
	var b demand.Builder
	for user, titles := range strings.Fields(users) {
		for i, title := range titles {
			b.Add(int64(100*user+i), uint64(user), string(title), "")
		}
	}
	return b.Log()
}

func TestEachFilterRecommendsWhatLikeMindsWatched(t *testing.T) {
	log := watched("ab abc abc abc wxyz wxyz wxyz wxy wxy vw")
	for _, m := range Methods {
		if lists, err := m.Lists(log, ByUser, Settings{At: 1e4}); (err == nil) != (m.Scope == ByUser) {
			t.Errorf("%s for a user: %v", m.Name, err)
		} else if err == nil {
			if list := lists(0, 1); len(list) != 1 || log.Titles[list[0].Title] != "c" {
				t.Errorf("%s: %v of %v", m.Name, list, log.Titles)
			}
		}
	}
}

func TestSimilarityIsTheCosine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := logOf(events(0, 100).Draw(t, "views"))
		columns := mat.NewDense(len(log.Titles), log.Users, nil)
		for _, v := range log.Views {
			columns.Set(int(v.Title), int(v.User), 1)
		}
		got, first := make([]float64, len(log.Titles)), columns.RawRowView(0)
		for _, n := range ItemSimilarity(NewMatrix(log)).Nearest(0, Neighbours) {
			got[n.Title] = n.Score
		}
		for title := 1; title < len(got); title++ {
			other := columns.RawRowView(title)
			if want := floats.Dot(first, other) / floats.Norm(first, 2) / floats.Norm(other, 2); math.Abs(got[title]-want) > 1e-9 {
				t.Fatalf("title %d: %v, want %v", title, got[title], want)
			}
		}
	})
}

func TestTopIsTheStartOfAFullSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scores, k := rapid.SliceOf(rapid.SampledFrom([]float64{0, 1, 2, 3})).Draw(t, "scores"), rapid.IntRange(0, 5).Draw(t, "k")
		var all []Scored
		for title, score := range scores {
			if score > 0 {
				all = append(all, Scored{int32(title), score})
			}
		}
		if slices.SortFunc(all, better); !slices.Equal(Top(scores, k), all[:min(k, len(all))]) {
			t.Fatalf("%v of %v", Top(scores, k), all)
		}
	})
}

func TestTheMixesFollowThePaper(t *testing.T) {
	simple, cf := []Scored{{1, 9}, {2, 7}, {3, 4}, {4, 1}}, []Scored{{5, 8}, {3, 6}, {6, 2}, {7, 1}}
	for name, want := range map[string][]int32{"common": {3}, "mix1": {3, 1, 5, 2}, "mix2": {3, 1, 5, 2}, "mix3": {1, 2, 5, 3}} {
		if got := named(t, name).mix(simple, cf, 4, 0.5); !slices.EqualFunc(got, want, func(s Scored, title int32) bool { return s.Title == title }) {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func TestAThresholdLeavesEachUserTheFewest(t *testing.T) {
	list := []Scored{{1, 3}, {2, 2}, {3, 1}, {4, 0.5}}
	for cutoff, want := range map[Cutoff]int{{1, 9, 1}: 3, {2, 9, 5}: 2, {1, 2, 0}: 2, {9, 9, 5}: 4} {
		if got := cutoff.apply(list); len(got) != want {
			t.Errorf("%v leaves %v", cutoff, got)
		}
	}
}

func TestTheProtocolHidesTheLastFiveTitlesOfBusyUsers(t *testing.T) {
	// The last user has too few titles. Of the ten hidden views, a and b are in training.
	tables := Evaluate(watched("abcdeavwxyz fghijabxyz vwxyzvwxyz"), []Method{named(t, "popularity")}, 10, Settings{At: 1e4})
	if got := tables[0]; len(tables) != 1 || got.Users != 2 || got.Titles != 10 || got.Rows[0].Recall != 0.2 || got.Rows[0].Precision != 0.1 || math.Abs(got.Rows[0].FScore-2.0/15) > 1e-9 {
		t.Errorf("%+v", tables)
	}
}

func TestABacktestPassesOverSilence(t *testing.T) {
	log := logOf([]event{{Time: 0}, {Time: 12}, {Time: 13, Title: 1}, {Time: 5e9 + 3}, {Time: 6e9}})
	steps := Backtest(log, Methods[:1], 1, 9, Settings{At: 10, Horizon: 10e9})
	if len(steps) != 2 || steps[0].Share(0) != 0.5 || steps[1].At != 5e9 {
		t.Errorf("%+v", steps)
	}
}

func TestRegionsAreShrunkAsFarAsTheyAreAlike(t *testing.T) {
	const regions, titles = 8, 300
	for _, local := range []float64{0, 1, 20} { // How much more a title is watched in its own region.
		random, truth := rand.New(rand.NewPCG(2, 0)), make([]float64, regions*titles)
		var counts []Count
		raw, national := make([]float64, len(truth)), make([]float64, len(truth))
		for cell := range truth {
			region, title := cell/titles, cell%titles
			if truth[cell] = 200 / float64(title+10); title%regions == region {
				truth[cell] *= 1 + local
			}
			for passed := random.ExpFloat64(); passed < truth[cell]; passed += random.ExpFloat64() {
				counts = append(counts, Count{int32(region), int32(title), 1})
				raw[cell]++
			}
		}
		split, sums := Shrink(counts, regions, titles), make([]float64, titles)
		var shrunk []float64
		for region := range regions {
			shrunk = append(shrunk, split.In(int32(region))...)
			floats.Add(sums, shrunk[region*titles:])
			floats.ScaleTo(national[region*titles:][:titles], split.Shares[region], split.National)
		}
		off := func(views []float64) float64 { return floats.Distance(views, truth, 2) }
		if off(shrunk) > 1.1*min(off(raw), off(national)) || !floats.EqualApprox(sums, split.National, 1e-9) {
			t.Errorf("local %v, prior %v: off by %.1f; raw counts by %.1f, national ones by %.1f", local, split.Prior, off(shrunk), off(raw), off(national))
		}
	}
}

func TestCountsOfPartsAddUpToThoseOfTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		views := logOf(events(0, 100).Draw(t, "views")).Views
		cut := rapid.IntRange(0, len(views)).Draw(t, "cut")
		if got, want := SumCounts(CountByRegion(views[cut:]), CountByRegion(views[:cut])), CountByRegion(views); !slices.Equal(got, want) {
			t.Fatalf("%v, want %v", got, want)
		}
	})
}

func TestOnMovieTweetings(t *testing.T) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with viewing/movietweetings-100k.dat")
	}
	log, err := demand.Read(filepath.Join(data, "viewing", "movietweetings-100k.dat"), demand.Options{Columns: []string{"user", "item", "-", "time"}})
	if err != nil {
		t.Fatal(err)
	}
	s := Settings{At: log.Views[0].Time + 14*int64(Week.Seconds()), Horizon: Week}
	if total := Total(Backtest(log, []Method{Methods[0], named(t, "popularity")}, 500, 12, s)); total.Share(0) < 0.61 || total.Share(1) < 0.56 {
		t.Errorf("the next week: %.4f by the forecast, and %.4f by popularity", total.Share(0), total.Share(1))
	}
	s = Settings{At: log.Views[len(log.Views)-1].Time + 1, Period: 365 * day}
	if row := Evaluate(log, []Method{named(t, "item-cf")}, 10, s)[0].Rows[0]; row.Recall < 0.13 {
		t.Errorf("%+v", row)
	}
}
