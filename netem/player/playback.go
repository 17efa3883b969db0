package player

import (
	"slices"
	"time"
)

const (
	// fullBuffer is how far ahead a player fetches, if that is at least three segments.
	fullBuffer = 16 * time.Second
	// remembered is the downloads from which throughput is estimated.
	remembered = 5
)

// A Report is how a viewing went.
type Report struct {
	Segments    int
	Startup     time.Duration // Until the first segment was there.
	Stalls      int
	Stalled     time.Duration
	Bitrate     float64 // The mean of the segments, in bits a second.
	Switches    int     // Between renditions.
	EdgeChanges int
}

// A Playback is a player's buffer and its choice of renditions. It does no I/O.
// Times are since the viewer pressed play.
type Playback struct {
	Report
	bitrates  []int64
	segment   time.Duration
	dry       time.Duration // When the buffer runs out.
	rendition int
	paces     []float64 // Of the last downloads, in seconds a bit.
}

// NewPlayback takes the renditions' bitrates, lowest first, and the length of a segment.
func NewPlayback(bitrates []int64, segment time.Duration) *Playback {
	return &Playback{bitrates: bitrates, segment: segment}
}

// Buffer returns how long the player can go on without another segment.
func (p *Playback) Buffer(now time.Duration) time.Duration { return max(0, p.dry-now) }

func (p *Playback) full() time.Duration { return max(fullBuffer, 3*p.segment) }

// Wait returns the time until the buffer has room for a segment.
func (p *Playback) Wait(now time.Duration) time.Duration {
	return max(0, p.Buffer(now)+p.segment-p.full())
}

// Choose returns the rendition of the next segment: the best that fits in a share of
// the throughput. The share is smaller when the buffer is low, and a buffer that is
// over half full rides out a dip.
func (p *Playback) Choose(now time.Duration) int {
	if len(p.paces) == 0 {
		return 0
	}
	var pace float64 // Its mean makes the throughput a harmonic one, which a burst cannot lift.
	for _, each := range p.paces {
		pace += each / float64(len(p.paces))
	}
	share, buffer := 0.85, p.Buffer(now)
	if buffer < 2*p.segment {
		share = 0.5
	}
	tooHigh := slices.IndexFunc(p.bitrates, func(bitrate int64) bool { return float64(bitrate)*pace > share })
	switch {
	case tooHigh < 0:
		return len(p.bitrates) - 1
	case buffer > p.full()/2:
		return max(tooHigh-1, p.rendition)
	}
	return max(tooHigh-1, 0)
}

// Add puts a segment in the buffer. Playing starts, or goes on, at once.
func (p *Playback) Add(now time.Duration, rendition int, bytes int64, took time.Duration) {
	if p.Segments == 0 {
		p.Startup = now
	} else if p.Starve(now); rendition != p.rendition {
		p.Switches++
	}
	p.dry, p.rendition = max(p.dry, now)+p.segment, rendition
	p.Segments++
	p.Bitrate += (float64(p.bitrates[rendition]) - p.Bitrate) / float64(p.Segments)
	p.paces = append(p.paces[max(0, len(p.paces)-remembered+1):], took.Seconds()/float64(8*max(1, bytes)))
}

// Starve ends a wait for a segment, and counts a stall if the buffer ran out in it.
func (p *Playback) Starve(now time.Duration) {
	if p.Segments > 0 && now > p.dry {
		p.Stalls++
		p.Stalled, p.dry = p.Stalled+now-p.dry, now
	}
}
