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
	if i := s.Index(key); i >= 0 {
		return s.members[i].name
	}
	return ""
}

// Index is Pick by the order in which members were added, and -1 if there are none.
func (s *Set) Index(key string) int {
	if len(s.members) <= 1 {
		return len(s.members) - 1
	}
	hash, picked, best := xxh3.HashString(key), -1, 0.0
	for i := range s.members {
		if score := Score(hash^s.members[i].seed, s.members[i].weight, best); score > best {
			picked, best = i, score
		}
	}
	return picked
}

// Score returns a member's claim to a key, by a hash of both, or 0 if that cannot beat the best so far.
func Score(hash uint64, weight, best float64) float64 {
	u := Fraction(hash)
	if weight <= best*(1-u) { // As -ln(u) >= 1-u, most lose without the cost of a logarithm.
		return 0
	}
	return weight / -math.Log(u)
}

// Fraction spreads its arguments evenly between 0 and 1, and is neither.
func Fraction(x uint64) float64 { return (float64(int64(Mix(x)>>12)) + 0.5) / (1 << 52) }

// Mix spreads every bit of x over the result (the finaliser of SplitMix64).
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
