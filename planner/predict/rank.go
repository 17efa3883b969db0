package predict

import (
	"cmp"
	"slices"
)

// Scored is a title and its worth under some method. More is better.
type Scored struct {
	Title int32
	Score float64
}

// better puts high scores first and, among equals, the higher number: the newer title.
func better(a, b Scored) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return cmp.Compare(b.Title, a.Title)
}

// Top returns the k titles with the best scores above 0, best first.
func Top(scores []float64, k int) []Scored {
	list := shortlist{size: k}
	for title, score := range scores {
		list.offer(int32(title), score)
	}
	return list.best()
}

// A shortlist keeps the best of what it is offered, in room for twice as many.
type shortlist struct {
	size  int
	kept  []Scored
	least float64
}

func (s *shortlist) offer(title int32, score float64) {
	if score > 0 && score >= s.least && s.size > 0 {
		if s.kept = append(s.kept, Scored{title, score}); len(s.kept)/2 >= s.size {
			s.least = s.best()[s.size-1].Score
		}
	}
}

func (s *shortlist) best() []Scored {
	slices.SortFunc(s.kept, better)
	s.kept = s.kept[:min(len(s.kept), max(s.size, 0))]
	return s.kept
}

// A tally sums scores for a few of many titles, and is cleared in the time of the few.
type tally struct {
	scores  []float64
	touched []int32
}

// add takes an amount above 0.
func (t *tally) add(title int32, amount float64) {
	if t.scores[title] == 0 {
		t.touched = append(t.touched, title)
	}
	t.scores[title] += amount
}

// drain returns the best k apart from some, each perhaps times its scale, and clears the tally.
func (t *tally) drain(k int, except []int32, scale []float64) []Scored {
	for _, title := range except {
		t.scores[title] = 0
	}
	list := shortlist{size: k}
	for _, title := range t.touched {
		if scale != nil {
			t.scores[title] *= scale[title]
		}
		list.offer(title, t.scores[title])
		t.scores[title] = 0
	}
	t.touched = t.touched[:0]
	return slices.Clone(list.best())
}
