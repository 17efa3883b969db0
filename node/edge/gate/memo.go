package gate

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
)

// A memo keeps a value for a key until another key takes its place. It needs no lock,
// and a lookup allocates nothing.
type memo[V any] struct {
	seed   maphash.Seed
	places []atomic.Pointer[entry[V]]
}

type entry[V any] struct {
	key   string
	value V
}

func newMemo[V any](size int) memo[V] {
	return memo[V]{maphash.MakeSeed(), make([]atomic.Pointer[entry[V]], size)}
}

func (m memo[V]) place(key string) *atomic.Pointer[entry[V]] {
	return &m.places[maphash.String(m.seed, key)%uint64(len(m.places))]
}

func (m memo[V]) get(key string) (value V, kept bool) {
	if e := m.place(key).Load(); e != nil && e.key == key {
		return e.value, true
	}
	return value, false
}

func (m memo[V]) put(key string, value V) { m.place(key).Store(&entry[V]{strings.Clone(key), value}) }
