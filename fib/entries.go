package fib

import (
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// An Entry says how to reach the names under a prefix. The longest match wins.
type Entry struct {
	Prefix string // Ends in "/".
	// Kinds, unless empty, limits it to names of those kinds, which are sorted.
	Kinds []uint64
	// Keepers pin these names. Holders have them already, and are asked first.
	Keepers, Holders []string
}

// Entries is those of a fleet, for its tables to share. The nil Entries has none.
type Entries struct {
	list     []Entry
	byPrefix map[string]int32
}

// NewEntries merges those that have the same prefix.
func NewEntries(list ...Entry) *Entries {
	all := &Entries{byPrefix: make(map[string]int32, len(list))}
	for _, e := range list {
		i, taken := all.byPrefix[e.Prefix]
		if !taken {
			all.byPrefix[e.Prefix], all.list = int32(len(all.list)), append(all.list, e)
			continue
		}
		first := &all.list[i]
		first.Keepers, first.Holders = slices.Concat(first.Keepers, e.Keepers), slices.Concat(first.Holders, e.Holders)
		if len(first.Kinds) == 0 || len(e.Kinds) == 0 {
			first.Kinds = nil
		} else {
			first.Kinds = slices.Sorted(slices.Values(slices.Concat(first.Kinds, e.Kinds)))
		}
	}
	return all
}

func (all *Entries) match(name ccn.Name) int32 {
	for prefix := name.Path(); prefix != "" && all != nil; prefix = prefix[:max(len(prefix)-1, 0)] {
		prefix = prefix[:strings.LastIndexByte(prefix, '/')+1]
		i, ok := all.byPrefix[prefix]
		if ok && len(all.list[i].Kinds) > 0 {
			_, ok = slices.BinarySearch(all.list[i].Kinds, name.Kind())
		}
		if ok {
			return i
		}
	}
	return None
}

func (all *Entries) sameNames(other *Entries) bool {
	return all == other || all != nil && other != nil &&
		slices.EqualFunc(all.list, other.list, func(a, b Entry) bool { return a.Prefix == b.Prefix && slices.Equal(a.Kinds, b.Kinds) })
}
