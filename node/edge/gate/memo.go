package gate

import (
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

// A memo keeps a value for a key until another key takes its place. A key has a choice of
// places, so that few keep ousting each other. It needs no lock, and a lookup allocates nothing.
type memo[V any] struct {
	seed   maphash.Seed
	places [][4]atomic.Pointer[entry[V]]
}

type entry[V any] struct {
	key   string
	value V
}

func newMemo[V any](size int) memo[V] {
	return memo[V]{maphash.MakeSeed(), make([][4]atomic.Pointer[entry[V]], max(1, size/4))}
}

// find returns a key's place and entry, or else a place for it.
func (m memo[V]) find(key string) (*atomic.Pointer[entry[V]], *entry[V]) {
	places := &m.places[maphash.String(m.seed, key)%uint64(len(m.places))]
	for i := range places {
		if e := places[i].Load(); e == nil || e.key == key {
			return &places[i], e
		}
	}
	return &places[rand.N(len(places))], nil
}

func (m memo[V]) get(key string) (value V, kept bool) {
	if _, e := m.find(key); e != nil {
		return e.value, true
	}
	return value, false
}

func (m memo[V]) put(key string, value V) {
	place, _ := m.find(key)
	place.Store(&entry[V]{strings.Clone(key), value})
}
