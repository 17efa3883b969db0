package socket

import (
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A poller has the connections served that have become ready.
//
// The runtime's own poller would do, but for four things that show in the
// slowest hundredth of responses and in the cost of small ones. It needs a goroutine
// for each idle connection. It wakes a batch in reverse, so who asked first is served
// last. It looks for ready sockets only when nothing else can run, or every 10 ms. And
// it has to be told to wait by a read that fails, one more system call for each request.
type poller struct {
	fd      int
	file    *os.File // The same, for the runtime to wait on when nothing is ready.
	crew    crew
	backlog backlog

	mu    sync.Mutex
	conns map[int32]*Conn // Not by descriptor: a late event could reach its next owner.
	last  int32
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, os.NewSyscallError("epoll_create", err)
	}
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), conns: map[int32]*Conn{}}
	if err := p.backlog.open(fd); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) close() {
	_ = p.file.Close()
	_ = unix.Close(p.backlog.event)
}

func (p *poller) add(c *Conn) error {
	p.mu.Lock()
	for p.last++; p.conns[p.last] != nil; {
		p.last++
	}
	c.id, p.conns[p.last] = p.last, c
	p.mu.Unlock()
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: c.id}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, c.fd, &event))
}

func (p *poller) remove(c *Conn) {
	p.mu.Lock()
	delete(p.conns, c.id)
	p.mu.Unlock()
}

// run dispatches events until the file is closed.
func (p *poller) run() {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return
	}
	defer p.crew.end()
	var events [128]unix.EpollEvent
	_ = raw.Read(func(fd uintptr) (done bool) {
		for {
			n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, fd, uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
			if errno != 0 {
				continue // Only a signal can cause that.
			}
			if n == 0 {
				return false
			}
			p.dispatch(events[:n])
			runtime.Gosched() // Comes back once those have had their turn.
		}
	})
}

func (p *poller) dispatch(events []unix.EpollEvent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, event := range events {
		if event.Pad == probeMark {
			p.crew.add(func() { p.backlog.arrived(time.Now()) })
		} else if c := p.conns[event.Fd]; c != nil {
			c.notify(event.Events)
		}
	}
}
