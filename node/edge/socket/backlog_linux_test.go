package socket

import (
	"net"
	"testing"
	"time"
)

func TestAPollerIsBehindOnlyWhileWaitsStayLong(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	l, err := Listen(tcp, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Release()
	c := &Conn{poller: l.pollers[0]}
	b := &c.poller.backlog
	// holdUp keeps the poller from one probe, and reports what it says meanwhile.
	holdUp := func(d time.Duration) (behind bool) {
		time.Sleep(probePause)
		c.poller.mu.Lock()
		c.Behind()
		time.Sleep(d)
		behind = c.Behind()
		c.poller.mu.Unlock()
		for underWay := true; underWay; time.Sleep(time.Millisecond) {
			b.mu.Lock()
			underWay = b.sent.After(b.ended)
			b.mu.Unlock()
		}
		return behind
	}
	if holdUp(longWait) {
		t.Error("one pause has put it behind")
	}
	if !holdUp(longWait) || !holdUp(0) {
		t.Error("two long waits have not")
	}
	for tries := 0; holdUp(0); tries++ {
		if tries == 20 {
			t.Fatal("it stays behind with nothing to do")
		}
	}
}
