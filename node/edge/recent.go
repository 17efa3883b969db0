package edge

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

// A recent is a set that forgets: after a while, or when another key takes the
// same place. It is for what is only worth knowing.
type recent struct {
	seed   maphash.Seed
	memory time.Duration
	latest atomic.Int64 // When a key was last added, in Unix nanoseconds.

	mu   sync.Mutex
	rows [4096]struct {
		hash  uint64
		added int64
	}
}

func newRecent(memory time.Duration) *recent {
	return &recent{seed: maphash.MakeSeed(), memory: memory}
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
	row := r.rows[hash%uint64(len(r.rows))]
	ago := time.Duration(now.UnixNano() - row.added)
	return ago, row.hash == hash && ago <= r.memory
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
	if row := &r.rows[hash%uint64(len(r.rows))]; member {
		row.hash, row.added = hash, time.Now().UnixNano()
		r.latest.Store(row.added)
	} else if row.hash == hash {
		row.added = 0
	}
}
