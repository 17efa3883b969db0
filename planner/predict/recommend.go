package predict

import (
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

const (
	// Neighbours is how many similar titles item-based filtering keeps for each title.
	Neighbours = 200
	// peers is how many similar users user-based filtering asks.
	peers = 50
)

// A Recommender returns up to k titles that a user has not watched, best first. It
// serves one goroutine.
type Recommender func(user int32, k int) []Scored

// ItemBased scores a title by the sum of its similarities to the user's titles.
func ItemBased(m *Matrix) Recommender {
	similarity, nearest := ItemSimilarity(m), make([][]Scored, len(m.Users))
	return FromNeighbours(m, func(title int32) []Scored {
		if nearest[title] == nil {
			nearest[title] = similarity.Nearest(title, Neighbours)
		}
		return nearest[title]
	})
}

// FromNeighbours is ItemBased with similarities that were found elsewhere.
func FromNeighbours(m *Matrix, nearest func(title int32) []Scored) Recommender {
	sums := tally{scores: make([]float64, len(m.Users))}
	return func(user int32, k int) []Scored {
		for _, title := range latest(m.Titles[user]) {
			for _, n := range nearest(title) {
				sums.add(n.Title, n.Score)
			}
		}
		return sums.drain(k, m.Titles[user], nil)
	}
}

// UserBased scores a title by the sum of the similarities of the user's nearest peers who watched it.
func UserBased(m *Matrix) Recommender {
	similarity, sums := newSimilarity(m.Titles, m.Users), tally{scores: make([]float64, len(m.Users))}
	return func(user int32, k int) []Scored {
		for _, peer := range similarity.closest(user, peers) {
			for _, title := range latest(m.Titles[peer.Title]) {
				sums.add(title, peer.Score)
			}
		}
		return sums.drain(k, m.Titles[user], nil)
	}
}

// A Cutoff ends a user's list at Most titles or, once it has Fewest, at the first
// score below Threshold. They are the paper's maxRec, minRec and recThreshold.
type Cutoff struct {
	Fewest, Most int
	Threshold    float64
}

// PaperCutoff gives each user 3 to 10 titles, as the paper's placement experiment does.
var PaperCutoff = Cutoff{Fewest: 3, Most: 10, Threshold: 1}

func (c Cutoff) apply(list []Scored) []Scored {
	list = list[:min(len(list), c.Most)]
	if weak := slices.IndexFunc(list, func(s Scored) bool { return s.Score < c.Threshold }); weak >= 0 {
		return list[:min(len(list), max(weak, c.Fewest))]
	}
	return list
}

// Recommendations returns the item-based lists of all of a log's users as views that
// have no time, each in its user's latest region. CountByRegion makes demand of them.
func Recommendations(log *demand.Log, cutoff Cutoff) []demand.View {
	m := NewMatrix(log)
	return RecommendToAll(m, ItemBased(m), cutoff)
}

// RecommendToAll is Recommendations by any Recommender.
func RecommendToAll(m *Matrix, recommend Recommender, cutoff Cutoff) (views []demand.View) {
	for user, region := range m.Region {
		for _, s := range cutoff.apply(recommend(int32(user), cutoff.Most)) {
			views = append(views, demand.View{User: int32(user), Title: s.Title, Region: region})
		}
	}
	return views
}
