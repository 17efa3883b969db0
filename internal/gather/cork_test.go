package gather

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

func TestCorkedWritesArriveWholeAndInOrder(t *testing.T) {
	near, far := net.Pipe()
	c, source := &Corked{Conn: near}, rand.NewChaCha8([32]byte{1})
	random, sent := rand.New(source), make([]byte, 8<<20)
	_, _ = source.Read(sent)
	go func() {
		defer func() { _ = c.Close() }()
		for rest, corked := sent, false; len(rest) > 0 || corked; {
			if corked && (len(rest) == 0 || random.IntN(8) == 0) {
				_, corked = c.Uncork(len(rest) > 1<<20 && random.IntN(2) == 0), false
			} else if !corked && random.IntN(2) == 0 {
				c.Cork()
				corked = true
			}
			n, _ := c.Write(rest[:min(len(rest), 1+random.IntN(2<<random.IntN(18)))])
			rest = rest[n:]
		}
	}()
	if got, _ := io.ReadAll(far); !bytes.Equal(got, sent) {
		t.Fatalf("got %d bytes, which are not the %d sent", len(got), len(sent))
	}
}

func TestWhatIsHeldBackGoesOutWithoutUncork(t *testing.T) {
	near, far := net.Pipe()
	c := &Corked{Conn: near}
	c.Cork()
	if _, err := c.Write([]byte("a")); err != nil {
		t.Fatal(err)
	}
	got := make([]byte, 1)
	if _, err := io.ReadFull(far, got); err != nil || got[0] != 'a' {
		t.Fatalf("got %q, %v", got, err)
	}
}
