package socket

import (
	"io"
	"net"
	"testing"
	"time"
)

// Over TLS a viewer can cause writes at will, and must not gain time by them.
func TestAWriteLeavesTheTimeLimitAsItWas(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	l, err := Listen(tcp, 1<<10)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Release()
	viewer, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = viewer.Close() }()
	go func() { _, _ = io.Copy(io.Discard, viewer) }()
	c, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()

	c.Allow(2 * time.Second)
	for tick, size := range []int{1, 16 << 20, 1} {
		if _, err := c.Write(make([]byte, size)); err != nil {
			t.Fatal(err)
		}
		if l.Tick(); c.Overdue() != (tick == 2) {
			t.Errorf("after %d s, overdue is %v", tick+1, c.Overdue())
		}
	}
}
