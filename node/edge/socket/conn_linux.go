package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// SendsPinned reports whether SendPinned can be used.
const SendsPinned = true

// The socket never blocks, and a pinned chunk is in memory, so the calls here are
// raw ones. Told of a call as long as sendfile, the scheduler would hand the CPU
// to another thread, and the connection would lose its turn.
type system struct {
	poller             *poller
	id                 int32
	serve              func()
	reading            atomic.Int32
	readable, writable chan struct{}
	hungUp             atomic.Bool // No more events will come.
	more               bool        // The last read may have left bytes behind.
	hurried            bool

	// inUse keeps the descriptor from being closed, and its number from being
	// given to another connection, during a system call.
	inUse  sync.RWMutex
	fd     int
	closed bool
}

// The states of a connection's reading side.
const (
	quiet   = iota // Nothing has arrived since it was last read.
	arrived        // Something has.
	parked         // It is quiet, and no goroutine serves it.
)

func signal(event chan struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}

func (c *Conn) notify(events uint32) {
	const broken = unix.EPOLLHUP | unix.EPOLLERR
	if events&(broken|unix.EPOLLRDHUP) != 0 {
		c.hungUp.Store(true)
	}
	if events&(broken|unix.EPOLLRDHUP|unix.EPOLLIN) != 0 {
		if c.reading.Swap(arrived) == parked {
			c.poller.crew.add(c.serve)
		} else {
			signal(c.readable)
		}
	}
	if events&(broken|unix.EPOLLOUT) != 0 {
		signal(c.writable)
	}
}

// Start has serve called once there is something to read, and again after each Park.
func (c *Conn) Start(serve func()) {
	if c.serve = serve; !c.Park() {
		c.poller.crew.add(serve)
	}
}

// Park reports whether there is nothing to read. If so, the caller has given the
// connection up, and must return without touching it.
func (c *Conn) Park() bool { return !c.Readable() && c.reading.CompareAndSwap(quiet, parked) }

// Readable reports whether Read is unlikely to wait.
func (c *Conn) Readable() bool {
	c.more = c.more || c.reading.CompareAndSwap(arrived, quiet) || c.hungUp.Load()
	return c.more
}

// Hurry sets whether Read fails with os.ErrDeadlineExceeded rather than wait.
func (c *Conn) Hurry(on bool) { c.hurried = on }

// Read implements net.Conn. However a viewer goes away, the error is io.EOF.
func (c *Conn) Read(p []byte) (int, error) {
	for len(p) > 0 {
		for !c.Readable() {
			if c.hurried {
				return 0, os.ErrDeadlineExceeded
			}
			<-c.readable
		}
		if !c.use() {
			return 0, net.ErrClosed
		}
		n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(c.fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0)
		c.inUse.RUnlock()
		// A read that does not fill p has emptied the socket (see epoll(7)).
		switch c.more = errno == unix.EINTR || int(n) == len(p); {
		case errno == unix.EINTR || errno == unix.EAGAIN:
		case errno != 0 || n == 0:
			return 0, io.EOF
		default:
			return int(n), nil
		}
	}
	return 0, nil
}

func (c *Conn) use() bool {
	c.inUse.RLock()
	if c.closed {
		c.inUse.RUnlock()
		return false
	}
	return true
}

// A message is what remains of one write.
type message struct {
	parts     [3][]byte
	src       chunk.Source // If not nil, n bytes from offset follow parts[0].
	offset, n int
}

func (m *message) empty() bool { return m.n+len(m.parts[0])+len(m.parts[1])+len(m.parts[2]) == 0 }

// WriteParts sends three slices, any of which may be empty.
func (c *Conn) WriteParts(a, b, d []byte) error { return c.send(&message{parts: [3][]byte{a, b, d}}) }

// SendPinned sends a header and n bytes of a chunk, which it pins only while the
// socket has room. It returns how much of the header is left, and how much of the
// chunk was sent. If the chunk goes away meanwhile, the error is chunk.ErrTaken.
func (c *Conn) SendPinned(header []byte, src chunk.Source, offset, n int) (unsent, sent int, err error) {
	m := message{parts: [3][]byte{header}, src: src, offset: offset, n: n}
	err = c.send(&m)
	return len(m.parts[0]), n - m.n, err
}

func (c *Conn) send(m *message) error {
	for deadline := c.deadline.Load(); ; {
		full, err := c.sendUntilFull(m)
		if !full {
			c.deadline.Store(deadline)
			return err
		}
		c.Allow(StallTimeout)
		if m.src == nil {
			<-c.writable
			continue
		}
		m.src.Rest(true)
		<-c.writable
		m.src.Rest(false)
	}
}

func (c *Conn) sendUntilFull(m *message) (full bool, err error) {
	if !c.use() {
		return false, net.ErrClosed
	}
	defer c.inUse.RUnlock()
	var view chunk.View
	if m.src != nil {
		var ok bool
		if view, ok = m.src.Pin(); !ok {
			return false, chunk.ErrTaken
		}
		defer m.src.Unpin()
	}
	select {
	case <-c.writable: // Only room that appears from now on is news.
	default:
	}
	for !m.empty() {
		switch errno := c.sendOnce(m, view); errno {
		case 0, unix.EINTR:
		case unix.EAGAIN:
			return true, nil
		case unix.EIO:
			return false, chunk.ErrTaken // The disk's fault: the chunk can be fetched again.
		default:
			return false, os.NewSyscallError("write", errno)
		}
	}
	return false, nil
}

func (c *Conn) sendOnce(m *message, view chunk.View) syscall.Errno {
	switch {
	case m.src == nil:
		return c.sendParts(m, 0)
	case view.File == nil:
		m.parts[1] = view.Bytes[m.offset : m.offset+m.n]
		errno := c.sendParts(m, 0)
		m.offset, m.n = m.offset+m.n-len(m.parts[1]), len(m.parts[1])
		return errno
	case len(m.parts[0]) > 0:
		return c.sendParts(m, unix.MSG_MORE) // The header shares a packet with the body.
	}
	at := view.Offset + int64(m.offset)
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDFILE, uintptr(c.fd), uintptr(view.File.Descriptor()), uintptr(unsafe.Pointer(&at)), uintptr(m.n), 0, 0)
	switch {
	case errno != 0:
		return errno
	case n == 0:
		return unix.EIO // The file was cut short.
	}
	m.offset, m.n = m.offset+int(n), m.n-int(n)
	return 0
}

func (c *Conn) sendParts(m *message, flags uintptr) syscall.Errno {
	var vectors [len(m.parts)]unix.Iovec
	for i, part := range m.parts {
		vectors[i].Base = unsafe.SliceData(part)
		vectors[i].SetLen(len(part))
	}
	header := unix.Msghdr{Iov: &vectors[0], Iovlen: 3}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(c.fd), uintptr(unsafe.Pointer(&header)), flags|unix.MSG_NOSIGNAL)
	if errno != 0 {
		return errno
	}
	for i, part := range m.parts {
		taken := min(int(n), len(part))
		m.parts[i], n = part[taken:], n-uintptr(taken)
	}
	return 0
}

// Acknowledge sends the acknowledgement that TCP would delay by 40 ms.
func (c *Conn) Acknowledge() {
	if c.use() {
		_ = unix.SetsockoptInt(c.fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1)
		c.inUse.RUnlock()
	}
}

// CloseWrite tells the viewer that nothing more will come.
func (c *Conn) CloseWrite() {
	if c.use() {
		_ = unix.Shutdown(c.fd, unix.SHUT_WR)
		c.inUse.RUnlock()
	}
}

// ResetOnClose makes Close discard what is unsent, and show as an error.
func (c *Conn) ResetOnClose() {
	if c.use() {
		_ = unix.SetsockoptLinger(c.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		c.inUse.RUnlock()
	}
}

// Close implements net.Conn.
func (c *Conn) Close() error {
	c.inUse.Lock()
	defer c.inUse.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	c.poller.remove(c)
	c.notify(unix.EPOLLHUP)
	return unix.Close(c.fd)
}
