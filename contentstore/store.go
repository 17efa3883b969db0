// Package contentstore keeps a node's chunks, within a budget and across restarts.
//
// Everything lies in files, on disks or in memory, and an index of hashes says
// where. The index is only a hint: every record says what it is and has a
// checksum, and is checked before it is used. So a crash or a bad disk can lose
// chunks, and cannot make one wrong.
//
// Heads and small bodies that are in demand are also kept in RAM, ready to send;
// those copies can vanish at any time. Package policy decides what is admitted
// and evicted.
package contentstore

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/purge"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

const (
	// tick is how often the policy is told of hits, and freed room is given back.
	tick = 100 * time.Millisecond
	// closeTimeout is how long Close waits for a device.
	closeTimeout = 15 * time.Second
	openTimeout  = 2 * time.Second
	// ChunkMemory is the most that the index takes for a chunk and its head.
	ChunkMemory = 100
)

// A Volume is a device and its share of the store.
type Volume struct {
	Name     string // For logs and metrics, and to share objects among volumes.
	Device   device.Device
	Capacity int64 // The bytes that its files may take.
}

// A Standing is what an object means to this node.
type Standing struct {
	Gain   float32 // What one request adds to its value.
	Home   bool
	Pinned bool
}

// Config is what a Store needs. Sizes are in bytes.
type Config struct {
	Volumes []Volume // The Store closes their devices.
	PinRoom int64    // The most that pinned chunks take.
	LRU     bool     // In place of eviction by value.

	// The memory for heads and small bodies, the index, and the values of what is
	// not stored.
	Copies, Index, Sketch int64
	// Backlog is the memory that chunks may hold while they wait for a slow device.
	Backlog int64

	Standing func(ccn.Name) Standing
	Purges   *purge.Table
	// Vouched reports whether a head is from one of its service's present origins. One
	// that is not must be confirmed before it is used. See Reconsider.
	Vouched func(ccn.Name, *ccn.Head) bool
	Log     *slog.Logger
}

// A Store is safe for concurrent use.
type Store struct {
	config   Config
	volumes  []*volume
	writable atomic.Pointer[rendezvous.Set]
	copies   *copies
	ticks    atomic.Uint32
	epoch    atomic.Uint32 // Of the answers of Vouched.

	loading sync.WaitGroup
	stop    chan struct{}
	workers sync.WaitGroup
}

// Open opens a store, and starts to load its volumes. Each joins in when it is
// ready. A volume whose device fails is left out; one that is not this program's
// to use is an error.
func Open(config Config) (_ *Store, err error) {
	s := &Store{config: config, stop: make(chan struct{})}
	s.ticks.Store(1)
	s.epoch.Store(1)
	s.writable.Store(new(rendezvous.Set))
	var total int64
	for _, c := range config.Volumes {
		total += c.Capacity
	}
	for _, c := range config.Volumes {
		s.volumes = append(s.volumes, newVolume(s, c, float64(c.Capacity)/float64(total)))
	}
	s.copies, err = newCopies(config.Copies)
	if err = errors.Join(err, s.openVolumes()); err != nil {
		for _, v := range s.volumes {
			if !v.hangs() {
				v.files.close()
			}
		}
		s.copies.close()
		return nil, err
	}
	s.loading.Add(len(s.volumes))
	for _, v := range s.volumes {
		s.workers.Go(v.run)
	}
	s.workers.Go(func() { s.every(tick, s.tick) })
	return s, nil
}

// openVolumes does not wait long for a device, which may hang.
func (s *Store) openVolumes() (err error) {
	var opening sync.WaitGroup
	for _, v := range s.volumes {
		opening.Go(func() {
			v.openErr = v.open()
			close(v.opened)
		})
	}
	ctx, cancel := context.WithTimeout(context.Background(), openTimeout)
	defer cancel()
	wait(ctx, &opening)
	for _, v := range s.volumes {
		if v.hangs() {
			s.config.Log.Warn("the store's device does not answer; it joins in when it does", "volume", v.Name)
		} else {
			err = errors.Join(err, v.openErr)
		}
	}
	return err
}

// AwaitLoaded returns once every volume has loaded or failed to, or ctx has ended.
func (s *Store) AwaitLoaded(ctx context.Context) bool { return wait(ctx, &s.loading) }

func wait(ctx context.Context, group *sync.WaitGroup) bool {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Store) every(period time.Duration, do func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			do()
		}
	}
}

// pause reports whether the store is still open after a while.
func (s *Store) pause(d time.Duration) bool {
	select {
	case <-s.stop:
		return false
	case <-time.After(d):
		return true
	}
}

// tick does no I/O, so a device that hangs cannot stop the clock.
func (s *Store) tick() {
	s.ticks.Add(1)
	for _, v := range s.volumes {
		if v.ready.Load() {
			v.tick()
		}
	}
	s.findWritable()
}

func (s *Store) findWritable() {
	count := 0
	for _, v := range s.volumes {
		if v.writable() {
			count++
		}
	}
	if count == len(s.volumes) && count == s.writable.Load().Len() {
		return
	}
	set := new(rendezvous.Set)
	for _, v := range s.volumes {
		if v.writable() {
			set.Add(v.Name, float64(v.Capacity))
		}
	}
	s.writable.Store(set)
}

// Close writes what is waiting, and saves the values. No other call may be under
// way, or follow.
func (s *Store) Close() error {
	close(s.stop)
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if !wait(ctx, &s.workers) {
		return errors.New("a device does not answer; what was not yet written to it is lost")
	}
	s.copies.close()
	return nil
}

// volumeOf returns the volume that has an object, or else the one that should
// get it, or nil. So objects stay where they are when volumes come and go.
func (s *Store) volumeOf(name ccn.Name) *volume {
	if len(s.volumes) == 1 && s.volumes[0].ready.Load() {
		return s.volumes[0]
	}
	var own *volume
	picked := s.writable.Load().Pick(string(name))
	if i := slices.IndexFunc(s.volumes, func(v *volume) bool { return v.Name == picked }); i >= 0 {
		if own = s.volumes[i]; own.has(name) {
			return own
		}
	}
	for _, v := range s.volumes {
		if v != own && v.ready.Load() && v.has(name) {
			return v
		}
	}
	return own
}

func (s *Store) versions(name ccn.Name, found []version) []version {
	if v := s.volumeOf(name); v != nil {
		return v.versions(name, found)
	}
	return nil
}

// Find returns the current version, fresh or not, of the variant that a request
// selects. If there is none, it returns the fields by which other variants vary.
// It keeps neither argument.
func (s *Store) Find(name ccn.Name, request ccn.Header) (found *Object, vary []string) {
	var room [4]version
	for _, v := range s.versions(name, room[:0]) {
		switch {
		case v.superseded:
		case !v.Head.Selects(request):
			vary = v.Head.Vary
		case found == nil || v.Head.Born.After(found.Head.Born):
			found = v.Object
		}
	}
	if found != nil {
		vary = found.Head.Vary
	}
	return found, vary
}

// Variants returns the current version of every variant of an object.
func (s *Store) Variants(name ccn.Name) (all []*Object) {
	for _, v := range s.versions(name, nil) {
		if !v.superseded {
			all = append(all, v.Object)
		}
	}
	return all
}

// FindVersion returns one version of an object, or nil.
func (s *Store) FindVersion(name ccn.Name, want ccn.Version) *Object {
	var room [4]version
	for _, v := range s.versions(name, room[:0]) {
		if v.Head.Version == want {
			return v.Object
		}
	}
	return nil
}

// Miss counts a request for a chunk that is not stored.
func (s *Store) Miss(name ccn.Name, number int64) {
	if v := s.volumeOf(name); v != nil {
		v.miss(name, uint32(number))
	}
}

// WouldKeep reports whether a chunk of typical size would be admitted now.
func (s *Store) WouldKeep(name ccn.Name, number int64) bool {
	v := s.volumeOf(name)
	return v != nil && v.writable() && v.wouldKeep(name, uint32(number))
}

// Favour counts requests for a chunk that is not stored, until it is well worth its room.
func (s *Store) Favour(name ccn.Name, number int64) {
	const most = 1 << 12
	requests := 1
	for ; requests < most && !s.WouldKeep(name, number); requests++ {
		s.Miss(name, number)
	}
	for range requests {
		s.Miss(name, number)
	}
}

// HasRoom reports whether a chunk fits without evicting another.
func (s *Store) HasRoom(name ccn.Name, head *ccn.Head, number int64) bool {
	v := s.volumeOf(name)
	return v != nil && v.hasRoom(name, head, number)
}

// Backlogged reports whether an object's device has more to write than its Backlog.
func (s *Store) Backlogged(name ccn.Name) bool {
	v := s.volumeOf(name)
	if v == nil {
		return false
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.queue.timed && v.queue.bytes > v.queue.backlog
}

// Cache offers a chunk, which may still be arriving, and reports whether it was
// admitted. It can be found from then on, and is written once it is complete.
func (s *Store) Cache(name ccn.Name, head *ccn.Head, number int64, bytes *chunk.Buffer) bool {
	v, head := s.volumeOf(name), s.arriving(name, head)
	return v != nil && head != nil && v.writable() && v.admit(name, head, uint32(number), bytes)
}

// Learn takes in what the origin has said to be current: it renews the stored
// head of that version, and supersedes the other versions of that variant.
func (s *Store) Learn(name ccn.Name, current *ccn.Head) {
	if v, current := s.volumeOf(name), s.arriving(name, current); v != nil && current != nil {
		v.learn(name, current)
	}
}

// Measure gives the length in a head to its stored version, if that has none.
func (s *Store) Measure(name ccn.Name, head *ccn.Head) {
	if o := s.FindVersion(name, head.Version); o != nil && o.Head.Length == ccn.UnknownLength {
		o.volume.mu.Lock()
		defer o.volume.mu.Unlock()
		o.volume.setLength(o, head.Length)
	}
}

// DropAll removes every version of every variant of an object.
func (s *Store) DropAll(name ccn.Name) {
	for _, v := range s.versions(name, nil) {
		s.Drop(name, v.Head.Version)
	}
}

// Drop removes one version of an object.
func (s *Store) Drop(name ccn.Name, gone ccn.Version) {
	for _, v := range s.volumes {
		if v.ready.Load() {
			v.drop(name, gone)
		}
	}
}
