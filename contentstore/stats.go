package contentstore

import "sync/atomic"

type counts struct {
	admitted, refused, evicted, skipped, damaged, failures, slowReads, written, scrubbed, purged atomic.Int64
}

// Stats is a snapshot of one volume.
type Stats struct {
	Volume                 string
	Writable               bool // It has loaded, and is not failing.
	Capacity, Used, Pinned int64
	Objects, Chunks        int
	HalfLife               float64 // Of values, in turnovers.

	Admitted, Refused, Evicted  int64
	Skipped                     int64 // Admitted, but the device was too slow or too full.
	Damaged                     int64 // Dropped for a wrong checksum.
	Purged                      int64 // Objects that were dropped or marked stale.
	Failures                    int64 // Errors of the device.
	SlowReads                   int64 // Reads that were given up on.
	WrittenBytes, ScrubbedBytes int64
}

// Stats returns the current figures of each volume.
func (s *Store) Stats() []Stats {
	all := make([]Stats, len(s.volumes))
	for i, v := range s.volumes {
		all[i] = v.stats()
	}
	return all
}

func (v *volume) stats() Stats {
	c := &v.counts
	s := Stats{
		Volume: v.Name, Writable: v.writable(), Capacity: v.Capacity,
		Admitted: c.admitted.Load(), Refused: c.refused.Load(), Evicted: c.evicted.Load(), Skipped: c.skipped.Load(),
		Damaged: c.damaged.Load(), Purged: c.purged.Load(), Failures: c.failures.Load(), SlowReads: c.slowReads.Load(),
		WrittenBytes: c.written.Load(), ScrubbedBytes: c.scrubbed.Load(),
	}
	if v.ready.Load() {
		v.mu.RLock()
		defer v.mu.RUnlock()
		s.Used, s.Pinned, s.HalfLife = v.space.used()+v.bookkeeping(), v.policy.PinnedBytes(), v.policy.HalfLife()
		s.Objects, s.Chunks = v.heads.live, v.chunks.live
	}
	return s
}
