package predict

import (
	"math"
	"slices"
)

// A mix makes one list of up to k titles from the top k of simple popularity and of CF
// popularity. Share is the part that the third takes from the former.
type mix func(simple, cf []Scored, k int, share float64) []Scored

// common keeps the titles that both lists have.
func common(simple, cf []Scored, _ int, _ float64) []Scored {
	inCF := setOf(cf)
	return slices.DeleteFunc(slices.Clone(simple), func(s Scored) bool { return !inCF[s.Title] })
}

// mixInTurn keeps the common titles, and then takes the best of each list in turn.
func mixInTurn(simple, cf []Scored, k int, _ float64) []Scored {
	list := common(simple, cf, k, 0)
	taken := setOf(list)
	others := func(list []Scored) []Scored {
		return slices.DeleteFunc(slices.Clone(list), func(s Scored) bool { return taken[s.Title] })
	}
	simple, cf = others(simple), others(cf)
	for i := range max(len(simple), len(cf)) {
		for _, from := range [][]Scored{simple, cf} {
			if i < len(from) {
				list = append(list, from[i])
			}
		}
	}
	return byPlace(list, k)
}

// mixBySum ranks titles by the sum of their two counts.
func mixBySum(simple, cf []Scored, k int, _ float64) []Scored {
	sums := map[int32]float64{}
	for _, s := range slices.Concat(simple, cf) {
		sums[s.Title] += s.Score
	}
	list := shortlist{size: k}
	for title, sum := range sums { // The order does not matter to a shortlist.
		list.offer(title, sum)
	}
	return list.best()
}

// mixByShare takes a share of the list from simple popularity and the rest from CF
// popularity, or from the former again if that runs out.
func mixByShare(simple, cf []Scored, k int, share float64) []Scored {
	first := int(min(math.Round(share*float64(k)), float64(len(simple))))
	return byPlace(slices.Concat(simple[:first], cf, simple[first:]), k)
}

// byPlace keeps the first k distinct titles. Their counts do not compare, so each gets
// one over its place as its score.
func byPlace(titles []Scored, k int) (list []Scored) {
	taken := map[int32]bool{}
	for _, s := range titles {
		if len(list) < k && !taken[s.Title] {
			taken[s.Title], list = true, append(list, Scored{s.Title, 1 / float64(len(list)+1)})
		}
	}
	return list
}

func setOf(list []Scored) map[int32]bool {
	set := make(map[int32]bool, len(list))
	for _, s := range list {
		set[s.Title] = true
	}
	return set
}
