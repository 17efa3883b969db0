package socket

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// longWait is the time in the queue from which a poller counts as behind.
	longWait = 250 * time.Millisecond
	// probePause is the least time between probes, and probeLife how long a result says anything.
	probePause, probeLife = 20 * time.Millisecond, 2 * time.Second
	probeMark             = 1 // In the spare half of an event's data.
)

// A backlog measures how long a ready connection waits for its turn. Most of that
// queue is the kernel's, so it sends an event of its own through it.
type backlog struct {
	event int

	mu          sync.Mutex
	sent, ended time.Time // A probe is under way while it was sent last.
	slow        int       // Probes in a row that have waited long.
}

func (b *backlog) open(epoll int) (err error) {
	if b.event, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, b.event, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Pad: probeMark}))
}

// standing needs two long waits in a row, as one is also what a pause of the machine looks like.
func (b *backlog) standing(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sent.After(b.ended) {
		return b.slow >= 2 || b.slow == 1 && now.Sub(b.sent) >= longWait
	}
	if now.Sub(b.ended) > probeLife {
		b.slow = 0
	}
	if now.Sub(b.ended) >= probePause {
		b.sent = now
		_, _ = unix.Write(b.event, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // Each write is an event. The count is never read, and takes ages to overflow.
	}
	return b.slow >= 2
}

func (b *backlog) arrived(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended, b.slow = now, b.slow+1; now.Sub(b.sent) < longWait {
		b.slow = 0
	}
}

// Behind reports whether requests keep waiting long for the CPU, where this connection's would.
func (c *Conn) Behind() bool { return c.poller.backlog.standing(time.Now()) }
