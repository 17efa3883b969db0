package demand

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// spelled returns a log's views as "time title region".
func spelled(log *Log) (views []string) {
	for _, v := range log.Views {
		views = append(views, fmt.Sprintf("%d %s %s", v.Time, log.Titles[v.Title], log.Regions[v.Region]))
	}
	return views
}

func TestALogIsSortedAndTheSameInWhateverOrderItWasBuilt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		latest := rapid.Int64Range(0, 1e11).Draw(t, "latest")
		times := rapid.SliceOf(rapid.Int64Range(-latest, latest)).Draw(t, "times")
		rows := make([]int, len(times))
		for i := range rows {
			rows[i] = i
		}
		var byHash, byText Builder
		for i, j := range rapid.Permutation(rows).Draw(t, "order") {
			byHash.Add(times[i], UserKey(fmt.Sprint(i%3)), fmt.Sprint(i%5), fmt.Sprint(i%2))
			byText.AddText(times[j], fmt.Append(nil, j%3), fmt.Append(nil, j%5), fmt.Append(nil, j%2))
		}
		log := byHash.Log()
		if other := byText.Log(); !reflect.DeepEqual(log, other) {
			t.Fatalf("%v and %v", log, other)
		} else if slices.Sort(times); !slices.EqualFunc(log.Views, times, func(v View, time int64) bool { return v.Time == time }) {
			t.Fatalf("%v has not the times %v", log.Views, times)
		}
	})
}

func TestBetweenTakesItsStartAndNotItsEnd(t *testing.T) {
	var b Builder
	for time := range int64(5) {
		b.Add(time, uint64(9-time), "a", "r")
	}
	log := b.Log()
	if got := spelled(log.Between(1, 3)); !slices.Equal(got, []string{"1 a r", "2 a r"}) || len(log.Between(3, 1).Views) > 0 || log.User(8) != 1 || log.User(1) != -1 {
		t.Errorf("%q", got)
	}
}

func TestAStrayTimeIsNotTheEndOfALog(t *testing.T) {
	var b Builder
	for _, time := range []int64{100, 200, 300, 400, 4102444800} {
		b.Add(time, 1, "a", "")
	}
	log := b.Log()
	if end, strays := log.End(); end != 401 || strays != 1 {
		t.Errorf("it ends at %d, before %d strays", end, strays)
	}
	if end, strays := log.Before(1000).End(); end != 401 || strays != 0 {
		t.Errorf("it ends at %d, before %d strays", end, strays)
	}
}
