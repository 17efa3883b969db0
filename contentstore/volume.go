package contentstore

import (
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/contentstore/policy"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A volume is the part of a store that lies on one device. Its mutex is never
// held during I/O. One goroutine, the writer, makes every change to its files.
type volume struct {
	Volume
	store   *Store
	files   files
	inRAM   bool // Its bytes pass through no device, and are not kept.
	rules   policy.Config
	counts  counts
	opened  chan struct{} // Closed once openErr is set.
	openErr error
	// ready is set once it has loaded. Until then it belongs to the writer alone.
	ready  atomic.Bool
	swept  atomic.Uint64 // The last purge of which it holds nothing.
	health health
	reads  reads

	mu sync.RWMutex
	index
	policy    *policy.Policy
	space     space
	headBytes int64
	shortfall int64              // The part of the capacity that the device lacks.
	resident  map[uint32]*Object // By head. Copies that ristretto may take away.
	unwritten map[uint32]*Object // By head. Those that are newer than their record.
	filling   map[uint32]*fill   // By chunk. Those that have no record yet.
	queue     queue
	flood     flood
	doomed    []doomed
	retiring  retiring

	visitsMu sync.Mutex
	visited  uint32

	hitsMu sync.Mutex
	hits   []chunkRef // The chunks whose entries have uncounted hits,
	spare  []chunkRef // and the last such list, to use again.
	valued bool       // Values have changed since the last checkpoint.
}

type chunkRef struct {
	object *Object
	number uint32
}

// newVolume returns a volume that gets a share of the store's memory and pin room.
func newVolume(s *Store, c Volume, share float64) *volume {
	part := func(bytes int64) int64 { return int64(share * float64(bytes)) }
	v := &volume{
		Volume: c, store: s, opened: make(chan struct{}), reads: newReads(),
		queue:    queue{wake: make(chan struct{}, 1), settle: make(chan chan struct{}), backlog: part(s.config.Backlog)},
		resident: map[uint32]*Object{}, unwritten: map[uint32]*Object{}, filling: map[uint32]*fill{},
		rules: policy.Config{
			Capacity: c.Capacity, Typical: ccn.ChunkSize, PinRoom: part(s.config.PinRoom), LRU: s.config.LRU,
			MostChunks: int(part(s.config.Index) / ChunkMemory), SketchBytes: part(s.config.Sketch),
		},
	}
	v.files.device = c.Device
	_, v.inRAM = c.Device.(device.Memory)
	v.queue.timed, v.queue.changed.L = !v.inRAM, &v.mu
	v.clear()
	return v
}

func (v *volume) clear() { v.index, v.policy = newIndex(), policy.New(v.rules) }

func (v *volume) nameHash(name ccn.Name) uint32 {
	return uint32(xxh3.HashStringSeed(string(name), v.files.secret))
}

func (v *volume) identify(name ccn.Name, version ccn.Version) objectID {
	hash := xxh3.HashStringSeed(string(name), v.files.secret)
	return objectID{tag: xxh3.HashSeed(version[:], hash) | 1, name: uint32(hash)}
}

// has reports whether any version of a name seems to be here.
func (v *volume) has(name ccn.Name) bool {
	hash := v.nameHash(name)
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, e := range v.heads.candidates(hash) {
		if e.name == hash {
			return true
		}
	}
	return false
}

// A version is an Object as a lookup found it.
type version struct {
	*Object
	superseded, inherited bool
}

// versions returns every stored version of every variant of a name that has not
// been purged. found is empty, and may have room for them.
func (v *volume) versions(name ccn.Name, found []version) []version {
	type absent struct {
		id    uint32
		entry headEntry
	}
	var toLoad []absent
	hash := v.nameHash(name)
	v.mu.RLock()
	for id, e := range v.heads.candidates(hash) {
		if e.name != hash {
			continue
		}
		if o := v.inMemory(id); o == nil {
			toLoad = append(toLoad, absent{id, *e})
		} else if o.Name == name {
			found = append(found, version{o, e.superseded, e.inherited})
		}
	}
	v.mu.RUnlock()
	for _, a := range toLoad {
		if o := v.loadHead(a.id, a.entry, true); o != nil && o.Name == name {
			found = append(found, version{o, a.entry.superseded, a.entry.inherited})
		}
	}
	return v.unpurged(found)
}

func (v *volume) inMemory(head uint32) *Object {
	if o := v.resident[head]; o != nil {
		return o
	}
	return v.unwritten[head]
}

// loadHead reads a head from its record, and perhaps keeps a copy. It returns nil
// if the head is gone or damaged, or the device is slow.
func (v *volume) loadHead(id uint32, entry headEntry, keep bool) *Object {
	o := &Object{volume: v, id: id, objectID: entry.object()}
	payload, err := v.read(record{o.objectID, headNumber, entry.at})
	if err == nil {
		o.Name, o.Head, err = decodeHead(payload)
	}

	v.mu.Lock()
	now, newer := *v.heads.at(id), v.inMemory(id)
	switch {
	case now.tag != entry.tag:
		o = nil
	case newer != nil:
		o, keep = newer, false
	case now.at != entry.at: // It was written again while we read.
		v.mu.Unlock()
		return v.loadHead(id, now, keep)
	case err != nil:
		if o = nil; v.condemns(err) {
			v.removeObject(id)
		}
	case keep:
		v.resident[id] = o
	}
	v.mu.Unlock()
	if o != nil && keep {
		v.store.copies.offer(o)
	}
	return o
}

// tick does what no request is waiting for, apart from I/O.
func (v *volume) tick() {
	v.lastVisit() // Or the kernel's list of them would overflow.
	v.mu.Lock()
	defer v.mu.Unlock()
	v.countHits()
	v.dropOverdueWrites()
	if v.shortfall > 0 && v.health.mayRetry(v.store.ticks.Load()) {
		v.shortfall = 0
	}
	if len(v.doomed) > 0 {
		v.queue.signal()
	}
}
