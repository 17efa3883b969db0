package socket

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

type systemListener struct {
	file    *os.File
	raw     syscall.RawConn
	closed  atomic.Bool
	pollers []*poller
	turn    int
	polling sync.WaitGroup
}

// Listen takes over a listening socket. Its connections queue no more than
// mostUnsent bytes beyond those in flight.
func Listen(tcp *net.TCPListener, mostUnsent int) (_ *Listener, err error) {
	l := &Listener{address: tcp.Addr()}
	if l.file, err = tcp.File(); err != nil {
		return nil, err
	}
	_ = tcp.Close()
	if l.raw, err = l.file.SyscallConn(); err == nil {
		err = l.raw.Control(func(fd uintptr) { // Connections inherit both.
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, mostUnsent)
		})
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	for range runtime.GOMAXPROCS(0) {
		p, err := newPoller()
		if err != nil {
			l.Release()
			return nil, err
		}
		l.pollers = append(l.pollers, p)
		l.polling.Go(p.run)
	}
	return l, nil
}

// Accept returns the next connection. One goroutine calls it.
func (l *Listener) Accept() (*Conn, error) {
	var fd int
	var from syscall.Sockaddr
	var err error
	waitErr := l.raw.Read(func(listener uintptr) bool {
		for {
			fd, from, err = syscall.Accept4(int(listener), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC) // That of unix makes a second call.
			if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ECONNABORTED) {
				return !errors.Is(err, unix.EAGAIN)
			}
		}
	})
	if waitErr != nil {
		return nil, net.ErrClosed
	} else if err != nil {
		return nil, os.NewSyscallError("accept", err)
	}
	l.turn = (l.turn + 1) % len(l.pollers)
	c := &Conn{listener: l, fd: fd, poller: l.pollers[l.turn]}
	c.readable, c.writable = make(chan struct{}, 1), make(chan struct{}, 1)
	switch from := from.(type) {
	case *syscall.SockaddrInet4:
		c.remote = netip.AddrPortFrom(netip.AddrFrom4(from.Addr), uint16(from.Port))
	case *syscall.SockaddrInet6:
		c.remote = netip.AddrPortFrom(netip.AddrFrom16(from.Addr), uint16(from.Port))
	}
	if err := c.poller.add(c); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (l *Listener) tidy() {
	for _, p := range l.pollers {
		p.crew.dismiss()
	}
}

// Close stops accepting. The connections go on.
func (l *Listener) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	return l.file.Close()
}

// Release frees the listener, once its connections are closed.
func (l *Listener) Release() {
	_ = l.Close()
	for _, p := range l.pollers {
		p.close()
	}
	l.pollers = nil
	l.polling.Wait()
}
