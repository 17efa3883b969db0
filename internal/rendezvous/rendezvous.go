// Package rendezvous shares keys among weighted members, so that one that joins
// or leaves moves only its own share. All nodes must compute the same result:
// the hash is part of the protocol.
package rendezvous

import (
	"math"

	"github.com/zeebo/xxh3"
)

// A Set is the members. The zero Set is empty.
type Set struct{ members []member }

type member struct {
	name   string
	seed   uint64
	weight float64
}

// Add adds a member, whose share of the keys follows its weight.
func (s *Set) Add(name string, weight float64) {
	s.members = append(s.members, member{name, xxh3.HashString(name), weight})
}

// Len returns the number of members.
func (s *Set) Len() int { return len(s.members) }

// Pick returns the member that a key belongs to, or "" if there are none.
func (s *Set) Pick(key string) string {
	if len(s.members) == 1 {
		return s.members[0].name
	}
	hash := xxh3.HashString(key)
	picked, best := "", 0.0
	for _, m := range s.members {
		u := (float64(Mix(hash^m.seed)>>12) + 0.5) / (1 << 52)
		// As -ln(u) >= 1-u, most members lose without the cost of a logarithm.
		if m.weight <= best*(1-u) {
			continue
		}
		if score := m.weight / -math.Log(u); score > best {
			picked, best = m.name, score
		}
	}
	return picked
}

// Mix spreads every bit of x over the result (the finaliser of SplitMix64).
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
