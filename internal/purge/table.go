// Package purge keeps the numbered rules by which a node knows what not to serve.
//
// A head carries the number of the last purge that it is known to be clear of. A
// matching rule with a higher number makes it a miss, wherever it lies and however
// it comes, so a purge takes effect without anything being searched for.
package purge

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// keptPatterns is how many stay after the store has been swept, for
	// neighbours that have missed them.
	keptPatterns = 1 << 14
	// MostPatterns limits a table. Past it the oldest rules go, swept or not, and
	// with them all that is older.
	MostPatterns = 1 << 19
)

// Name returns the pattern for one name. Without a query, it has any query.
func Name(name ccn.Name) ccn.Pattern { return ccn.Pattern{Hash: xxh3.HashString(plain(name))} }

// Prefix returns the pattern for all names that start with some bytes.
func Prefix(start ccn.Name) ccn.Pattern { return prefixOf(plain(start)) }

func prefixOf(start string) ccn.Pattern {
	return ccn.Pattern{Hash: ^xxh3.HashString(start), Prefix: uint16(len(start))}
}

// plain returns what the spellings of a URL have in common, without escapes and
// doubled slashes. They are different objects, but an origin may take them for one.
func plain(name ccn.Name) string {
	text := unescape(string(name))
	for strings.Contains(text, "//") {
		text = strings.ReplaceAll(text, "//", "/")
	}
	return text
}

// unescape keeps a "%" that starts no escape. To give up there, as net/url does, would
// spell a name in another way than its folder, whose purge would then miss it.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	b := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if escaped, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(escaped), i+2
			}
		}
		b = append(b, c)
	}
	return string(b)
}

// NextNumber returns the number that follows last. Numbers follow the clock, so
// that they do not start again if a fleet loses its records and keeps its stores.
func NextNumber(last uint64, now time.Time) uint64 { return max(last+1, uint64(now.UnixMicro())) }

// A Match is the last purges that apply to a name, or zeros.
type Match struct{ Hard, Any uint64 }

// A Verdict is what the rules make of a head.
type Verdict uint8

// The verdicts.
const (
	Clear Verdict = iota
	Stale
	Gone
)

// A Table is the rules that one node knows: all of them after its floor, without a gap.
type Table struct {
	known    atomic.Uint64
	caughtUp atomic.Bool

	mu       sync.RWMutex
	floor    uint64
	rules    []ccn.Purge
	patterns int
	matches  map[uint64]Match // By hash.
	prefixes []uint16         // Their lengths, sorted.
	changed  chan struct{}
}

// NewTable returns a table that knows no rule and has not caught up.
func NewTable() *Table { return &Table{matches: map[uint64]Match{}, changed: make(chan struct{})} }

// Known returns the number of the last rule.
func (t *Table) Known() uint64 { return t.known.Load() }

// CaughtUp reports whether the node has learnt what it missed while it was down.
func (t *Table) CaughtUp() bool { return t.caughtUp.Load() }

// SetCaughtUp says that it has.
func (t *Table) SetCaughtUp() {
	if !t.caughtUp.Swap(true) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.signal()
	}
}

func (t *Table) signal() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// Changed returns a channel that is closed at the next change.
func (t *Table) Changed() <-chan struct{} {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.changed
}

// Await waits until a condition on the table holds, and reports whether it came to.
func (t *Table) Await(ctx context.Context, holds func() bool) bool {
	for changed := t.Changed(); !holds(); changed = t.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// Add takes in a rule, unless the one before it is missing.
func (t *Table) Add(p ccn.Purge) bool { return t.add(p, false) }

// SkipTo takes in a rule. Any that are missing before it are taken to match everything.
func (t *Table) SkipTo(p ccn.Purge) { t.add(p, true) }

func (t *Table) add(p ccn.Purge, skip bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch known := t.Known(); {
	case p.Number <= known:
		return true
	case p.After > known && !skip:
		return false
	case p.After > known:
		t.retire(len(t.rules))
		t.floor = p.After
	default:
		p.After = known
	}
	t.rules = append(t.rules, p)
	t.index(p)
	if t.patterns > MostPatterns {
		t.retire(t.oldest(MostPatterns*3/4, p.After))
	}
	t.known.Store(p.Number)
	t.signal()
	return true
}

func (t *Table) index(p ccn.Purge) {
	if len(p.Patterns) > 2*len(t.matches) { // Growing step by step would cost more than the rest.
		larger := make(map[uint64]Match, len(t.matches)+len(p.Patterns))
		maps.Copy(larger, t.matches)
		t.matches = larger
	}
	t.patterns += weight(p)
	for _, pattern := range p.Patterns {
		m := Match{p.Number, p.Number}
		if p.Stale {
			m.Hard = t.matches[pattern.Hash].Hard
		}
		if t.matches[pattern.Hash] = m; pattern.Prefix == 0 {
			continue
		}
		if i, found := slices.BinarySearch(t.prefixes, pattern.Prefix); !found {
			t.prefixes = slices.Insert(t.prefixes, i, pattern.Prefix)
		}
	}
}

func weight(p ccn.Purge) int { return len(p.Patterns) + 1 }

// oldest returns how many rules, none later than upTo, must go to leave so many patterns.
func (t *Table) oldest(leave int, upTo uint64) (n int) {
	for left := t.patterns; left > leave && n < len(t.rules) && t.rules[n].Number <= upTo; n++ {
		left -= weight(t.rules[n])
	}
	return n
}

func (t *Table) retire(n int) {
	if n == 0 {
		return
	}
	t.floor, t.rules = t.rules[n-1].Number, slices.Clone(t.rules[n:])
	t.patterns, t.matches, t.prefixes = 0, map[uint64]Match{}, nil
	for _, p := range t.rules {
		t.index(p)
	}
}

// Trim lets go of old rules, of those that the store has been swept for.
func (t *Table) Trim(swept uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.oldest(keptPatterns, swept); n > 0 {
		t.retire(n)
		t.signal()
	}
}

// Since returns the rules after a number, and the floor below which there are none.
func (t *Table) Since(number uint64) (rules []ccn.Purge, floor uint64) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	first, _ := slices.BinarySearchFunc(t.rules, number+1, func(p ccn.Purge, n uint64) int { return cmp.Compare(p.Number, n) })
	return slices.Clip(t.rules[first:]), t.floor
}

// Match returns the last rules for a name, of those above the floor.
func (t *Table) Match(name ccn.Name) Match {
	if t.Known() == 0 {
		return Match{}
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.match(name)
}

func (t *Table) match(name ccn.Name) (m Match) {
	if service, probe := name.Service(); probe != ccn.NoProbe { // It goes with its object.
		_, rest := name.Split()
		name = ccn.Name(ccn.ServicePrefix(service) + rest)
	}
	take := func(p ccn.Pattern) {
		found := t.matches[p.Hash]
		m = Match{max(m.Hard, found.Hard), max(m.Any, found.Any)}
	}
	take(Name(name))
	take(Name(ccn.Name(name.Path())))
	spelling := plain(name)
	for _, length := range t.prefixes {
		if int(length) > len(spelling) {
			break
		}
		take(prefixOf(spelling[:length]))
	}
	return m
}

// Judge decides on a head that is clear of the purges up to a number. If it lies in
// a store, swept is the last purge for which all of that has been gone through.
func (t *Table) Judge(name ccn.Name, clearOf, swept uint64) Verdict {
	if clearOf >= t.Known() {
		return Clear
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	switch m := t.match(name); {
	case max(clearOf, swept) < t.floor || m.Hard > clearOf:
		return Gone
	case m.Any > clearOf:
		return Stale
	}
	return Clear
}

// MarkStale returns a head that must be confirmed before it is used, unless the
// origin fails and allows otherwise.
func MarkStale(h *ccn.Head, clearOf uint64, now time.Time) *ccn.Head {
	marked := *h
	if h.StaleIfError > 0 {
		marked.StaleIfError = min(h.StaleIfError+min(h.Lifetime, h.Age(now)), ccn.MaxAge)
	}
	marked.Lifetime, marked.StaleWhileRevalidate, marked.Purge = 0, 0, clearOf
	return &marked
}
