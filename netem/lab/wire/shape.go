// Package wire gives a link between two network namespaces its rate, delay, jitter
// and loss, and measures what came of that.
package wire

import (
	"math/rand/v2"
	"time"
)

// frameSize is that of a full Ethernet frame. Rates count whole frames, as netem's do.
const frameSize = 1514

// A Shape is what a link does in each direction.
type Shape struct {
	Rate          float64 // In bits a second; 0 is no limit.
	Delay, Jitter time.Duration
	Loss          float64
}

// A Wire is a link that has been shaped.
type Wire interface {
	// Cut has the link drop everything in silence, or work again.
	Cut(cut bool) error
	// Overruns returns the frames that were lost because the machine fell behind.
	Overruns() int64
}

// sending returns how long so many bytes occupy the link.
func (s Shape) sending(bytes int) time.Duration {
	if s.Rate == 0 {
		return 0
	}
	return time.Duration(float64(8*bytes) / s.Rate * float64(time.Second))
}

// queue returns the longest that a frame waits for the link: one round trip, as in
// the classic rule for routers, but enough for a burst on a short or slow link.
func (s Shape) queue() time.Duration {
	return max(2*s.Delay, 25*time.Millisecond, s.sending(16*frameSize))
}

// A schedule decides the fate of one direction's frames. It keeps their order.
type schedule struct {
	Shape
	random     *rand.Rand
	idle, last time.Duration // When the queue is empty, and when the last frame arrives.
}

// admit returns when a frame arrives, or false if it is dropped.
func (s *schedule) admit(now time.Duration, bytes int) (arrives time.Duration, ok bool) {
	if s.idle-now > s.queue() || s.Loss > 0 && s.random.Float64() < s.Loss {
		return 0, false
	}
	s.idle = max(s.idle, now) + s.sending(bytes)
	delay := s.Delay + time.Duration((2*s.random.Float64()-1)*float64(s.Jitter))
	s.last = max(s.last, s.idle+max(0, delay))
	return s.last, true
}
