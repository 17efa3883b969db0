package history

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

const mostTitles, generation = 1024, 30 * time.Minute

// Titles counts the views of the last half hour to an hour. It is ready as it is.
type Titles struct {
	mu           sync.Mutex
	newer, older map[string]*int
	turned       time.Time
}

// A Title is a folder, as players name it.
type Title struct {
	Title string `json:"title"`
	Views int    `json:"views"`
}

func (t *Titles) turn(now time.Time) {
	if age := now.Sub(t.turned); age >= generation {
		if t.older, t.newer, t.turned = t.newer, map[string]*int{}, now; age >= 2*generation {
			t.older = nil
		}
	}
}

// Count counts a view. With too many titles, the less watched half is forgotten.
func (t *Titles) Count(now time.Time, service, folder string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var room [256]byte
	title := append(append(room[:0], service...), folder...)
	if t.turn(now); t.newer[string(title)] == nil {
		if len(t.newer) >= mostTitles {
			for _, rare := range Top(mostTitles, listOf(t.newer))[mostTitles/2:] {
				delete(t.newer, rare.Title)
			}
		}
		t.newer[string(title)] = new(int)
	}
	*t.newer[string(title)]++
}

// Top returns the most watched.
func (t *Titles) Top(now time.Time, count int) []Title {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.turn(now)
	return Top(count, listOf(t.newer), listOf(t.older))
}

func listOf(views map[string]*int) (list []Title) {
	for title, count := range views {
		list = append(list, Title{title, *count})
	}
	return list
}

// Top sums some lists, and returns the most watched.
func Top(count int, lists ...[]Title) []Title {
	sums := map[string]int{}
	for _, t := range slices.Concat(lists...) {
		sums[t.Title] += t.Views
	}
	top := []Title{}
	for _, title := range slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(sums[b]-sums[a], cmp.Compare(a, b)) }) {
		top = append(top, Title{title, sums[title]})
	}
	return top[:min(count, len(top))]
}
