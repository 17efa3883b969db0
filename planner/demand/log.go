// Package demand holds who watched what, where and when.
package demand

import (
	"cmp"
	"slices"
	"sort"
	"strconv"

	"github.com/zeebo/xxh3"
)

// A View is one viewer starting to watch one title.
type View struct {
	Time                int64 // Unix seconds.
	User, Title, Region int32
}

// A Log is views in the order of their times.
//
// A Builder numbers users, titles and regions in the order of their first views, so
// neither the order in which views were added nor any later view changes a number.
type Log struct {
	Titles  []string
	Regions []string // Views without a region are in the one named "".
	Users   int
	Views   []View

	userKeys  []uint64
	userNames []string // Unless nil.
}

// UserKey returns the hash under which a Builder knows a user's name.
func UserKey(name string) uint64 { return xxh3.HashString(name) }

// KeyOf returns the hash under which a user was added.
func (l *Log) KeyOf(user int32) uint64 { return l.userKeys[user] }

// NameOf returns a user's name if it was kept, and else its place in the log, as in "#12".
func (l *Log) NameOf(user int32) string {
	if l.userNames != nil && l.userNames[user] != "" {
		return l.userNames[user]
	}
	return "#" + strconv.Itoa(int(user)+1)
}

// User returns the number of the user with a key, or -1.
func (l *Log) User(key uint64) int32 { return int32(slices.Index(l.userKeys, key)) }

// Between returns the log of the views from one time until just before another. It
// shares its views, names and numbers with l.
func (l *Log) Between(from, until int64) *Log {
	part := l.Before(until)
	part.Views = part.Views[len(part.Before(from).Views):]
	return part
}

// Before is Between from the start of the log.
func (l *Log) Before(until int64) *Log {
	part := *l
	part.Views = l.Views[:sort.Search(len(l.Views), func(i int) bool { return l.Views[i].Time >= until })]
	return &part
}

// End returns the time just after the last view of a log that has any. It passes over a
// few strays, such as a mistyped year, that follow a pause of more than a month and
// longer than all before it.
func (l *Log) End() (end int64, strays int) {
	const month = 30 * 24 * 3600
	last := len(l.Views) - 1
	for i := last; i > 0 && last-i < max(1, len(l.Views)/100); i-- {
		if before := l.Views[i-1].Time; l.Views[i].Time-before > max(month, before-l.Views[0].Time) && i > 2 {
			strays = len(l.Views) - i
		}
	}
	return l.Views[last-strays].Time + 1, strays
}

// A Builder makes a Log of views that come in any order. Its zero value is ready.
type Builder struct {
	users           numbering[uint64]
	titles, regions numbering[string]
	blocks          [][]View // Unlike one slice, they grow without a copy.
	waiting         []uint64 // The users of the last block.
	views           int
	first, last     int64
}

// Add adds a view by a user who is known by a hash.
func (b *Builder) Add(time int64, user uint64, title, region string) {
	b.add(View{Time: time, Title: b.titles.of(title), Region: b.regions.of(region)}, user)
}

// AddText adds a view by a named user. It keeps none of its arguments.
func (b *Builder) AddText(time int64, user, title, region []byte) {
	b.add(View{Time: time, Title: numberOfText(&b.titles, title), Region: numberOfText(&b.regions, region)}, xxh3.Hash(user))
}

func (b *Builder) add(v View, user uint64) {
	const largestBlock = 1 << 16
	if b.views == 0 {
		b.first, b.last = v.Time, v.Time
	}
	n := len(b.blocks) - 1
	if n < 0 || len(b.blocks[n]) == cap(b.blocks[n]) {
		b.numberUsers()
		b.blocks, n = append(b.blocks, make([]View, 0, min(b.views+16, largestBlock))), n+1
	}
	b.blocks[n], b.waiting, b.views = append(b.blocks[n], v), append(b.waiting, user), b.views+1
	b.first, b.last = min(b.first, v.Time), max(b.last, v.Time)
}

// numberUsers looks up a block's users together, so that the waits for memory overlap.
func (b *Builder) numberUsers() {
	for i, user := range b.waiting {
		b.blocks[len(b.blocks)-1][i].User = b.users.of(user)
	}
	b.waiting = b.waiting[:0]
}

// Log returns the views added so far, and empties the Builder.
func (b *Builder) Log() *Log {
	b.numberUsers()
	b.users.numbers, b.titles.numbers = nil, nil // The sort needs the room.
	l := &Log{Titles: b.titles.keys, Regions: b.regions.keys, userKeys: b.users.keys, Views: b.sorted()}
	*b = Builder{}
	l.renumber()
	return l
}

// sorted deals the views into equal spans of time, each of which is then quick to sort.
func (b *Builder) sorted() []View {
	spans := uint64(min(b.views/16+2, 1<<14))
	width := uint64(b.last-b.first)/spans + 1
	next := make([]int, spans+1)
	for _, block := range b.blocks {
		for _, v := range block {
			next[uint64(v.Time-b.first)/width+1]++
		}
	}
	for i := range spans {
		next[i+1] += next[i]
	}
	views := make([]View, b.views)
	for _, block := range b.blocks {
		for _, v := range block {
			at := &next[uint64(v.Time-b.first)/width]
			views[*at] = v
			*at++
		}
	}
	start := 0
	for _, end := range next[:spans] {
		slices.SortFunc(views[start:end], b.compare)
		start = end
	}
	return views
}

func (b *Builder) compare(v, w View) int {
	switch {
	case v.Time != w.Time:
		return cmp.Compare(v.Time, w.Time)
	case v.User != w.User:
		return cmp.Compare(b.users.keys[v.User], b.users.keys[w.User])
	case v.Title != w.Title:
		return cmp.Compare(b.titles.keys[v.Title], b.titles.keys[w.Title])
	}
	return cmp.Compare(b.regions.keys[v.Region], b.regions.keys[w.Region])
}

// renumber gives numbers in the order of first views, and drops the names that have none.
func (l *Log) renumber() {
	l.userKeys = byFirstView(l.Views, l.userKeys, func(v *View) *int32 { return &v.User })
	l.Titles = byFirstView(l.Views, l.Titles, func(v *View) *int32 { return &v.Title })
	l.Regions = byFirstView(l.Views, l.Regions, func(v *View) *int32 { return &v.Region })
	l.Users = len(l.userKeys)
}

func byFirstView[K any](views []View, keys []K, field func(*View) *int32) []K {
	ordered, places := make([]K, 0, len(keys)), make([]int32, len(keys)) // Places start at 1.
	for i := range views {
		number := field(&views[i])
		if places[*number] == 0 {
			ordered = append(ordered, keys[*number])
			places[*number] = int32(len(ordered))
		}
		*number = places[*number] - 1
	}
	return ordered
}

// A numbering gives each new key the next number.
type numbering[K comparable] struct {
	keys    []K
	numbers map[K]int32
}

func (n *numbering[K]) of(key K) int32 {
	number, known := n.numbers[key]
	if !known {
		if n.numbers == nil {
			n.numbers = map[K]int32{}
		}
		number = int32(len(n.keys))
		n.numbers[key], n.keys = number, append(n.keys, key)
	}
	return number
}

// numberOfText allocates only for a new name.
func numberOfText(n *numbering[string], text []byte) int32 {
	if number, known := n.numbers[string(text)]; known {
		return number
	}
	return n.of(string(text))
}
