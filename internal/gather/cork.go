package gather

import (
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

const (
	corkRoom = 128 << 10
	// longestCork bounds the wait of what is held back, since the one who corked
	// may be waiting for the peer to acknowledge just those bytes.
	longestCork = time.Millisecond
	turns       = 4
)

// A Corked connection holds writes back for a moment while more are known to follow.
// It is for a library that writes from its own goroutines, as HTTP/2 does.
type Corked struct {
	net.Conn
	mu    sync.Mutex
	corks int
	room  chunk.Scratch
	held  []byte // In room, or nil.
	timer *time.Timer
	err   error
}

// Cork says that writes are about to come. Uncork must follow.
func (c *Corked) Cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corks++
}

// Uncork sends what is held back, or leaves it to go with a write that is due at once.
func (c *Corked) Uncork(oneMore bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.corks--; oneMore {
		return c.err
	}
	return c.flush()
}

func (c *Corked) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.held)+len(p) > corkRoom || c.err != nil {
		if err := c.flush(); err != nil {
			return 0, err
		}
	}
	if c.held == nil && c.corks == 0 || len(p) > corkRoom {
		return c.Conn.Write(p)
	}
	if c.held == nil {
		c.room = chunk.Borrow(corkRoom)
		c.held = c.room.Bytes()[:0]
		if c.timer == nil {
			c.timer = time.AfterFunc(longestCork, c.expire)
		} else {
			c.timer.Reset(longestCork)
		}
	}
	if c.held = append(c.held, p...); c.corks == 0 {
		return len(p), c.flush()
	}
	return len(p), nil
}

func (c *Corked) expire() {
	// On a busy CPU the writes that are due are only waiting for their turn. On an idle one this takes no time.
	for range turns {
		runtime.Gosched()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.flush() // The next write reports it.
}

func (c *Corked) flush() error {
	if c.held != nil {
		c.timer.Stop()
		_, c.err = c.Conn.Write(c.held)
		c.held = nil
		c.room.Return()
	}
	return c.err
}
