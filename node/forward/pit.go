package forward

import (
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// MaxPending limits the Interests that a node has out at once.
const MaxPending = 16384

// A pitKey is what Interests must share to be collapsed.
//
// The leg and the remaining route are part of it. An Interest can cross a core
// on its way to the home and again on its way to the PoP, and two nodes that
// disagree can send each other the same name; collapsed by name, each would wait
// for itself. With this key an Interest only ever waits for one that is further
// along: on a later leg, or with less of the same leg to go.
type pitKey struct {
	name          ccn.Name
	chunk         int64
	version, held ccn.Version
	variant       ccn.Header
	loop          string // A request that has come round must not wait for itself.
	purge         uint64 // The last for this name. Who asks after it cannot have what was asked for before.
	peersOnly     bool
	leg           ccn.Leg
	route         string
}

func (q *question) key(route fib.Route) pitKey {
	out := &q.out
	key := pitKey{name: out.Name, chunk: out.Chunk, version: out.Version, peersOnly: out.PeersOnly, leg: route.Leg, route: strings.Join(route.Hops, " ")}
	key.loop, key.purge = out.Header.Get("CDN-Loop"), q.Purges.Match(out.Name).Any
	if out.Held != nil {
		key.held = out.Held.Version
	}
	if out.Version.IsZero() && len(out.Vary) > 0 {
		key.variant = out.Header.Filter(func(name string) bool { return ccn.HasName(out.Vary, name) })
	}
	return key
}

// A fill is an Interest that is out, and then the chunk as it arrives.
type fill struct {
	key      pitKey
	answered chan struct{} // Closed once the fields below are set.
	data     ccn.Data
	bytes    *chunk.Buffer
	stored   bool
	err      error

	// users is the waiters, and one for the table. The last lets go of the bytes.
	users atomic.Int32
}

func (f *fill) leave() {
	if f.users.Add(-1) == 0 && f.bytes != nil {
		f.bytes.Release()
	}
}

func (f *fill) isAnswered() bool {
	select {
	case <-f.answered:
		return true
	default:
		return false
	}
}

// pit is the pending-Interest table.
type pit struct {
	seed   maphash.Seed
	count  atomic.Int64
	shards [256]pitShard
}

type pitShard struct {
	mu    sync.Mutex
	fills map[pitKey]*fill
	ended atomic.Uint64
}

func (p *pit) shard(name ccn.Name) *pitShard {
	return &p.shards[maphash.String(p.seed, string(name))%uint64(len(p.shards))]
}

// epoch changes whenever a fill of this name ends.
func (p *pit) epoch(name ccn.Name) uint64 { return p.shard(name).ended.Load() }

func (p *pit) has(key pitKey) bool {
	s := p.shard(key.name)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fills[key] != nil
}

type entered uint8

const (
	joined  entered = iota // Wait for the fill, then leave it.
	started                // Send the Interest, end the fill some time, and leave it.
	missed                 // A fill ended since the epoch, and may have stored the chunk.
	full
)

// enter joins the fill for a key or starts one. A fill that has its head is
// joined only if suits accepts that. With a nil epoch, nothing counts as missed.
func (p *pit) enter(key pitKey, epoch *uint64, suits func(*fill) bool) (*fill, entered) {
	s := p.shard(key.name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.fills[key]; f != nil && (!f.isAnswered() || suits(f)) {
		f.users.Add(1)
		return f, joined
	}
	if epoch != nil && *epoch != s.ended.Load() {
		return nil, missed
	}
	if p.count.Load() >= MaxPending {
		return nil, full
	}
	p.count.Add(1)
	f := &fill{key: key, answered: make(chan struct{})}
	f.users.Store(2)
	if s.fills == nil {
		s.fills = map[pitKey]*fill{}
	}
	s.fills[key] = f
	return f, started
}

// end takes a fill out of the table.
func (p *pit) end(f *fill) {
	s := p.shard(f.key.name)
	s.mu.Lock()
	if s.fills[f.key] == f {
		delete(s.fills, f.key)
	}
	s.ended.Add(1)
	s.mu.Unlock()
	p.count.Add(-1)
	f.leave()
}
