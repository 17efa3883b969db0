// Package contentstore keeps a node's chunks, within a budget.
//
// Everything lies in files, on disk or in memory, and an index of hashes says
// where. Heads and small bodies that are in demand are also kept in RAM, ready
// to send; those copies can vanish at any time. Package policy decides what is
// admitted and evicted.
package contentstore

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// tick is how often the policy is told of hits, and freed room is given back.
const tick = 100 * time.Millisecond

// Config is what a Store needs.
type Config struct {
	Device   device.Device
	Capacity int64 // The bytes that the files may take.
	Copies   int64 // The bytes of RAM for heads and small bodies.
	Backlog  int64 // The bytes that may wait to be written.
	// Gain says what one request for an object adds to its value here, and
	// whether this node is its home.
	Gain func(ccn.Name) (gain float32, home bool)
	Log  *slog.Logger
}

// A Store is safe for concurrent use.
type Store struct {
	config  Config
	volume  *volume
	copies  *copies
	ticks   atomic.Uint32
	counts  counts
	stop    chan struct{}
	workers sync.WaitGroup
}

type counts struct {
	admitted, refused, evicted, skipped, damaged, failures, written atomic.Int64
}

// Stats is a snapshot of a Store.
type Stats struct {
	Capacity, Used  int64
	Objects, Chunks int
	HalfLife        float64 // Of values, in turnovers.

	Admitted, Refused, Evicted int64
	Skipped                    int64 // Admitted, but the device was too slow or too full.
	Damaged                    int64 // Dropped for a wrong checksum.
	Failures                   int64 // Errors of the device.
	WrittenBytes               int64
}

// Open returns an empty store.
func Open(config Config) (*Store, error) {
	s := &Store{config: config, stop: make(chan struct{})}
	s.ticks.Store(1)
	var err error
	if s.volume, err = openVolume(s, config.Device, config.Capacity); err != nil {
		return nil, err
	}
	if s.copies, err = newCopies(config.Copies); err != nil {
		return nil, errors.Join(err, s.volume.files.close())
	}
	s.workers.Go(s.maintain)
	return s, nil
}

func (s *Store) maintain() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			s.ticks.Add(1)
			s.volume.tidy()
		}
	}
}

// Close waits for the writes in progress. No other call may be under way, or follow.
func (s *Store) Close() error {
	s.volume.stopWriting()
	close(s.stop)
	s.workers.Wait()
	s.copies.close()
	return s.volume.files.close()
}

func (s *Store) volumeOf(ccn.Name) *volume { return s.volume }

// Find returns the current version, fresh or not, of the variant that a request
// selects. If there is none, it returns the fields by which other variants vary.
// It keeps neither argument.
func (s *Store) Find(name ccn.Name, request ccn.Header) (found *Object, vary []string) {
	var room [4]version
	for _, v := range s.volumeOf(name).versions(name, room[:0]) {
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

// FindVersion returns one version of an object, or nil.
func (s *Store) FindVersion(name ccn.Name, want ccn.Version) *Object {
	var room [4]version
	for _, v := range s.volumeOf(name).versions(name, room[:0]) {
		if v.Head.Version == want {
			return v.Object
		}
	}
	return nil
}

// Miss counts a request for a chunk that is not stored.
func (s *Store) Miss(name ccn.Name, number int64) { s.volumeOf(name).miss(name, uint32(number)) }

// WouldKeep reports whether a chunk of typical size would be admitted now.
func (s *Store) WouldKeep(name ccn.Name, number int64) bool {
	return s.volumeOf(name).wouldKeep(name, uint32(number))
}

// HasRoom reports whether a chunk fits without evicting another.
func (s *Store) HasRoom(name ccn.Name, head *ccn.Head, number int64) bool {
	return s.volumeOf(name).hasRoom(name, head, number)
}

// Cache offers a chunk, which may still be arriving, and reports whether it was
// admitted. It can be found from then on, and is written once it is complete.
func (s *Store) Cache(name ccn.Name, head *ccn.Head, number int64, bytes *chunk.Buffer) bool {
	return s.volumeOf(name).admit(name, head, uint32(number), bytes)
}

// Learn takes in what the origin has said to be current: it renews the stored
// head of that version, and supersedes the other versions of that variant.
func (s *Store) Learn(name ccn.Name, current *ccn.Head) { s.volumeOf(name).learn(name, current) }

// Measure gives the length in a head to its stored version, if that has none.
func (s *Store) Measure(name ccn.Name, head *ccn.Head) {
	if o := s.FindVersion(name, head.Version); o != nil && o.Head.Length == ccn.UnknownLength {
		o.volume.mu.Lock()
		defer o.volume.mu.Unlock()
		o.volume.setLength(o, head.Length)
	}
}

// Drop removes one version of an object.
func (s *Store) Drop(name ccn.Name, gone ccn.Version) { s.volumeOf(name).drop(name, gone) }

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	v, c := s.volume, &s.counts
	v.mu.RLock()
	defer v.mu.RUnlock()
	return Stats{
		Capacity: v.capacity, Used: v.space.used(), Objects: v.heads.live, Chunks: v.chunks.live,
		HalfLife: v.policy.HalfLife(),
		Admitted: c.admitted.Load(), Refused: c.refused.Load(), Evicted: c.evicted.Load(),
		Skipped: c.skipped.Load(), Damaged: c.damaged.Load(), Failures: c.failures.Load(),
		WrittenBytes: c.written.Load(),
	}
}
