package contentstore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/contentstore/policy"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A volume is the part of a store that lies on one device. Its mutex is never
// held during I/O.
type volume struct {
	store    *Store
	files    files
	capacity int64
	inRAM    bool // Its bytes never pass through a device, and need no checking.

	mu sync.RWMutex
	index
	policy    *policy.Policy
	space     space
	headBytes int64
	resident  map[uint32]*Object // By head. Copies that ristretto may take away.
	unwritten map[uint32]*Object // By head. Those that are newer than their record.
	filling   map[uint32]*fill   // By chunk. Those that have no record yet.
	backlog   backlog
	doomed    []doomed
	closing   bool

	hitsMu sync.Mutex
	hits   []chunkRef // The chunks whose entries have uncounted hits,
	spare  []chunkRef // and the last such list, to use again.

	// writing is held for every change to the files, so that a hole is never
	// punched where a new record lies, and a hanging device blocks one thread.
	writing sync.Mutex
	writers sync.WaitGroup
}

type chunkRef struct {
	object *Object
	number uint32
}

func openVolume(s *Store, d device.Device, capacity int64) (*volume, error) {
	v := &volume{
		store: s, capacity: capacity, index: newIndex(), policy: policy.New(capacity, ccn.ChunkSize),
		resident: map[uint32]*Object{}, unwritten: map[uint32]*Object{}, filling: map[uint32]*fill{},
	}
	_, v.inRAM = d.(device.Memory)
	v.files.device, v.files.secret = d, rand.Uint64()
	if err := v.files.ensure(1); err != nil {
		return nil, errors.Join(err, v.files.close())
	}
	if err := v.files.all()[1].Punch(0, slotStride); err != nil {
		return nil, errors.Join(fmt.Errorf("%w; the store needs a file system with sparse files, such as ext4 or XFS", err), v.files.close())
	}
	return v, nil
}

func (v *volume) nameHash(name ccn.Name) uint32 {
	return uint32(xxh3.HashStringSeed(string(name), v.files.secret))
}

func (v *volume) tag(name ccn.Name, version ccn.Version) uint64 {
	return xxh3.HashSeed(version[:], xxh3.HashStringSeed(string(name), v.files.secret)) | 1
}

// A version is an Object as a lookup found it.
type version struct {
	*Object
	superseded bool
}

// versions appends every stored version of every variant of a name.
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
			found = append(found, version{o, e.superseded})
		}
	}
	v.mu.RUnlock()
	for _, a := range toLoad {
		if o := v.load(a.id, a.entry); o != nil && o.Name == name {
			found = append(found, version{o, a.entry.superseded})
		}
	}
	return found
}

func (v *volume) inMemory(head uint32) *Object {
	if o := v.resident[head]; o != nil {
		return o
	}
	return v.unwritten[head]
}

// load reads a head from its record, and keeps a copy.
func (v *volume) load(id uint32, entry headEntry) *Object {
	o := &Object{volume: v, id: id, tag: entry.tag}
	payload, err := v.files.read(entry.at, entry.tag, headNumber)
	if err == nil {
		o.Name, o.Head, err = decodeHead(payload)
	}

	v.mu.Lock()
	now, newer := *v.heads.at(id), v.inMemory(id)
	switch {
	case now.tag != entry.tag:
		o = nil
	case newer != nil:
		v.mu.Unlock()
		return newer
	case now.at != entry.at: // It was written again while we read.
		v.mu.Unlock()
		return v.load(id, now)
	case err != nil:
		v.report(err)
		v.removeObject(id)
		o = nil
	default:
		v.resident[id] = o
	}
	v.mu.Unlock()
	if o != nil {
		v.store.copies.offer(o)
	}
	return o
}

// report counts a failure of the device. The count is the alarm; the log only
// needs enough lines to show the cause.
func (v *volume) report(err error) {
	count := &v.store.counts.failures
	if errors.Is(err, errDamaged) {
		count = &v.store.counts.damaged
	}
	if n := count.Add(1); n&(n-1) == 0 {
		v.store.config.Log.Warn("the store dropped a record", "error", err, "so_far", n)
	}
}
