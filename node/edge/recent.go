package edge

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

// recentKeys is how many keys a recent is sure to have room for.
const recentKeys = 4096

// A recent is a set that forgets a key after a while, or once recentKeys others
// have been added since.
type recent struct {
	seed   maphash.Seed
	memory time.Duration
	latest atomic.Int64 // When a key was last added, in Unix nanoseconds.

	mu           sync.Mutex
	newer, older map[uint64]int64 // The same for each key, by its hash.
}

func newRecent(memory time.Duration) *recent {
	return &recent{seed: maphash.MakeSeed(), memory: memory, newer: map[uint64]int64{}, older: map[uint64]int64{}}
}

// key hashes two strings, which saves joining them.
func (r *recent) key(a, b string) uint64 {
	return maphash.String(r.seed, a) + 31*maphash.String(r.seed, b)
}

// since returns how long ago a key was added, if it is remembered.
func (r *recent) since(a, b string, now time.Time) (time.Duration, bool) {
	if now.UnixNano()-r.latest.Load() > int64(r.memory) {
		return 0, false
	}
	hash := r.key(a, b)
	r.mu.Lock()
	defer r.mu.Unlock()
	added, ok := r.newer[hash]
	if !ok {
		added, ok = r.older[hash]
	}
	ago := time.Duration(now.UnixNano() - added)
	return ago, ok && ago <= r.memory
}

func (r *recent) has(a, b string, now time.Time) bool {
	_, ok := r.since(a, b, now)
	return ok
}

// set adds a key, or removes it.
func (r *recent) set(a, b string, member bool) {
	hash := r.key(a, b)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !member {
		delete(r.newer, hash)
		delete(r.older, hash)
		return
	}
	if len(r.newer) == recentKeys {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	now := time.Now().UnixNano()
	r.newer[hash] = now
	r.latest.Store(now)
}
