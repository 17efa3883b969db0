package experiment

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/replication"
)

// Strategies are compared in their order.
type Strategies []fleet.Caching

// UnmarshalText reads names with commas between them.
func (s *Strategies) UnmarshalText(text []byte) (err error) {
	*s, err = ParseList[fleet.Caching](string(text))
	return err
}

// all stands for every strategy, and for RepProb with its draw fixed either way.
const all = "all"

// expand spells out all. It leaves no strategy in the list twice.
func (s Strategies) expand() (expanded Strategies) {
	for _, given := range s {
		meant := Strategies{given}
		if given.String() == all {
			meant = Strategies{{}, WithDraw(fleet.Caching{}, "always"), WithDraw(fleet.Caching{}, "never")}
			for _, name := range replication.Names() {
				meant = append(meant, fleet.Caching{Strategy: name})
			}
		}
		for _, c := range meant {
			if !slices.ContainsFunc(expanded, func(other fleet.Caching) bool { return other.String() == c.String() }) {
				expanded = append(expanded, c)
			}
		}
	}
	return expanded
}

// WithDraw returns a strategy that copies always, or never, where c draws lots.
func WithDraw(c fleet.Caching, draw string) (fixed fleet.Caching) {
	_ = fixed.UnmarshalText([]byte(c.String() + ":draw=" + draw)) // Its own text is valid.
	return fixed
}

// A Size is a multiple of each node's capacity, or else the capacity of each.
type Size struct {
	Times float64
	Each  fleet.Size
}

const smallestScale, largestScale = 1e-6, 1e6

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	*s = Size{}
	if times, err := strconv.ParseFloat(strings.TrimRight(string(text), "xX×"), 64); err == nil && smallestScale <= times && times <= largestScale {
		s.Times = times
	} else if s.Each.UnmarshalText(text) != nil || s.Each < 1<<20 {
		return fmt.Errorf("%q is no size; write a multiple of each node's capacity, as in 0.5, or a capacity of 1MiB or more, as in 2GiB", text)
	}
	return nil
}

func (s Size) String() string {
	if s.Each > 0 {
		return s.Each.String()
	}
	return strconv.FormatFloat(s.Times, 'f', -1, 64)
}

// MarshalJSON writes a multiple as a number.
func (s Size) MarshalJSON() ([]byte, error) {
	if s.Each > 0 {
		return json.Marshal(s.Each)
	}
	return json.Marshal(s.Times)
}

// apply returns the fleet that a run scales by s.Times.
func (s Size) apply(f *fleet.Fleet) *fleet.Fleet {
	if s.Each == 0 {
		return f
	}
	resized := *f
	resized.Nodes = slices.Clone(f.Nodes)
	for i := range resized.Nodes {
		if n := &resized.Nodes[i]; n.Caches() && n.HasDisk() {
			n.Disk, n.Disks = s.Each, nil
		} else if n.Caches() {
			n.RAM = s.Each
		}
	}
	return &resized
}

// Seeds each give a workload and a run of their own.
type Seeds []uint64

// UnmarshalText reads a count, which stands for the seeds from 1 on, or seeds with commas between them.
func (s *Seeds) UnmarshalText(text []byte) error {
	*s = nil
	for part := range strings.SplitSeq(string(text), ",") {
		seed, err := strconv.ParseUint(strings.TrimSpace(part), 10, 64)
		if err != nil {
			return fmt.Errorf("%q is no count or list of seeds; write 5 for five seeds, or name them, as in 7,8,9", text)
		}
		*s = append(*s, seed)
	}
	if count := (*s)[0]; len(*s) == 1 {
		if count < 1 || count > mostRuns {
			return fmt.Errorf("there cannot be %d seeds; give a count from 1 to %d", count, mostRuns)
		}
		*s = SeedsFrom(1, int(count))
	}
	return nil
}

// SeedsFrom returns a count of seeds in a row.
func SeedsFrom(first uint64, count int) (seeds Seeds) {
	for i := range uint64(count) {
		seeds = append(seeds, first+i)
	}
	return seeds
}

// ParseList reads values with commas between them.
func ParseList[T any, P interface {
	*T
	UnmarshalText([]byte) error
}](text string) (list []T, err error) {
	for part := range strings.SplitSeq(text, ",") {
		var value T
		if part = strings.TrimSpace(part); part == "" {
			return nil, fmt.Errorf("%q lacks a value; put one before and after each comma", text)
		} else if err := P(&value).UnmarshalText([]byte(part)); err != nil {
			return nil, err
		}
		list = append(list, value)
	}
	return list, nil
}
