package accesslog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Found is what a search of some logs found.
type Found struct {
	// Lines are in the order in which they began.
	Lines []Line `json:"lines"`
	// Cut is when the first line began that a limit left out, if there is one.
	Cut     time.Time `json:"cut,omitzero"`
	Summary Summary   `json:"summary"`
}

// Merge adds what was found elsewhere. Trim must follow.
func (f *Found) Merge(other *Found) {
	f.Lines = append(f.Lines, other.Lines...)
	f.cutAt(other.Cut)
	f.Summary.merge(&other.Summary)
}

func (f *Found) cutAt(t time.Time) {
	if !t.IsZero() && (f.Cut.IsZero() || t.Before(f.Cut)) {
		f.Cut = t
	}
}

func (f *Found) isPastCut(l *Line) bool { return !f.Cut.IsZero() && l.Began().After(f.Cut) }

// Trim sorts the lines, and keeps the earliest within the limits. None stays that
// is later than one that was left out, so the list has no gaps. It returns their bytes.
func (f *Found) Trim(mostLines, mostBytes int) (size int) {
	slices.SortStableFunc(f.Lines, func(a, b Line) int { return a.Began().Compare(b.Began()) })
	for i := range f.Lines {
		l := &f.Lines[i]
		if i == mostLines || i > 0 && size+len(l.text) > mostBytes || f.isPastCut(l) {
			f.cutAt(l.Began())
			f.Lines = slices.Delete(f.Lines, i, len(f.Lines))
			break
		}
		size += len(l.text)
	}
	return size
}

// A Summary counts players' requests, whether they are listed or not.
type Summary struct {
	Requests int64  `json:"requests"`
	Nodes    Counts `json:"nodes,omitempty"`
	Sessions Counts `json:"sessions,omitempty"`
	Bytes    Bytes  `json:"bytes"`

	Errors Counts `json:"errors,omitempty"` // By status and reason.
	Slow   Counts `json:"slow,omitempty"`   // By where the time went.
	Late   int64  `json:"late"`
	Left   int64  `json:"left"`
	Stalls int64  `json:"stalls"`

	LongestHeader time.Duration `json:"longest_header_ns"`
	Longest       time.Duration `json:"longest_ns"`
}

func (s *Summary) add(l *Line, slow bool) {
	one := func(holds bool) int64 {
		if holds {
			return 1
		}
		return 0
	}
	s.merge(&Summary{
		Requests: 1, Bytes: l.Bytes, Late: one(l.Late()), Left: one(l.Error == ViewerLeft), Stalls: one(l.Stalled), LongestHeader: l.Header, Longest: l.Took,
	})
	if s.Nodes.add(l.Node, 1); l.Session != "" {
		s.Sessions.add(l.Session, 1)
	}
	if l.Failed() {
		s.Errors.add(strings.TrimSpace(strconv.Itoa(l.Status)+" "+l.Error), 1)
	}
	if slow {
		s.Slow.add(l.Waited(), 1)
	}
}

func (s *Summary) merge(other *Summary) {
	s.Requests += other.Requests
	s.Bytes = Bytes{s.Bytes.Cache + other.Bytes.Cache, s.Bytes.Peer + other.Bytes.Peer, s.Bytes.Origin + other.Bytes.Origin}
	s.Late, s.Left, s.Stalls = s.Late+other.Late, s.Left+other.Left, s.Stalls+other.Stalls
	s.LongestHeader, s.Longest = max(s.LongestHeader, other.LongestHeader), max(s.Longest, other.Longest)
	s.Nodes.merge(other.Nodes)
	s.Sessions.merge(other.Sessions)
	s.Errors.merge(other.Errors)
	s.Slow.merge(other.Slow)
}

// Counts are numbers of requests by some text. Past 16 texts, the rest go under Others.
type Counts map[string]int64

// Others stands for the texts that Counts had no room for.
const Others = "(others)"

func (c *Counts) add(key string, n int64) {
	const mostKeys, longestKey = 16, 160
	if *c == nil {
		*c = Counts{}
	}
	if len(key) > longestKey {
		key = strings.Clone(key[:longestKey])
	}
	if (*c)[key] == 0 && len(*c) >= mostKeys {
		key = Others
	}
	(*c)[key] += n
}

func (c *Counts) merge(other Counts) {
	if len(other) > 0 {
		for _, key := range other.Keys() {
			c.add(key, other[key])
		}
	}
}

// MarshalJSON implements json.Marshaler. Viewers choose some of the texts.
func (c Counts) MarshalJSON() ([]byte, error) {
	text, err := json.Marshal(map[string]int64(c))
	return inASCII(text), err
}

// Keys returns the texts, the commonest first.
func (c Counts) Keys() []string {
	return slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a, b)) })
}

// Total returns the sum.
func (c Counts) Total() (sum int64) {
	for _, n := range c {
		sum += n
	}
	return sum
}
