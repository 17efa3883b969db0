package contentstore

import "time"

// New chunks go through the page cache, where their first hit finds them, and in
// the large folios that sendfile likes. A flood of them that nobody asks for again
// goes past it: that takes far less CPU, and does not wash out what is in demand.
const (
	floodRate  = 32 << 20 // Bytes a second,
	floodBurst = 256 << 20
	// A hit on one of the last recentWrites makes up for so many writes.
	recentWrites, hitWorth = 1024, 4
)

// A flood is a leaky bucket that every write fills. The volume's lock guards it.
type flood struct {
	level float64
	last  time.Time

	unasked map[uint32]int // The sizes of the recent chunks that have had no hit, by entry.
	recent  [recentWrites]uint32
	next    int
}

// add counts a write, and reports whether there have been too many of late. It says
// so for all of them, until they have been slower than floodRate for up to a second.
func (f *flood) add(id uint32, size int, now time.Time) bool {
	if f.unasked == nil {
		f.unasked = map[uint32]int{}
	}
	delete(f.unasked, f.recent[f.next])
	f.unasked[id], f.recent[f.next], f.next = size, id, (f.next+1)%recentWrites
	f.level = min(max(0, f.level-floodRate*now.Sub(f.last).Seconds())+float64(size), floodBurst+floodRate)
	f.last = now
	return f.level > floodBurst
}

func (f *flood) hit(id uint32) {
	if size, recent := f.unasked[id]; recent {
		f.level -= hitWorth * float64(size)
		delete(f.unasked, id)
	}
}
