package contentstore

import "time"

// New chunks go through the page cache, where their first hit finds them, and in
// the large folios that sendfile likes. A flood of them goes past it: that takes
// far less CPU, and does not wash out what is in demand.
const (
	floodRate  = 32 << 20 // Bytes a second,
	floodBurst = 256 << 20
)

// A flood is a leaky bucket that every write fills. Only the writer uses it.
type flood struct {
	level float64
	last  time.Time
}

// add counts a write, and reports whether there have been too many of late. It says
// so for all of them, until they have been slower than floodRate for up to a second.
func (f *flood) add(size int, now time.Time) bool {
	f.level = min(max(0, f.level-floodRate*now.Sub(f.last).Seconds())+float64(size), floodBurst+floodRate)
	f.last = now
	return f.level > floodBurst
}
