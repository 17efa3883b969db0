package chunk

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

func filled(t *testing.T, p *Pool, b byte) *Buffer {
	t.Helper()
	buffer, err := p.New(ccn.ChunkSize)
	if err == nil {
		err = buffer.Fill(bytes.NewReader(bytes.Repeat([]byte{b}, ccn.ChunkSize)), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return buffer
}

func TestReadersGetEachPieceButTheLastOnlyWithTheEnd(t *testing.T) {
	b, _ := NewPool(1 << 20).New(4)
	r, w := io.Pipe()
	go func() { _ = b.Fill(r, func() error { return io.ErrUnexpectedEOF }) }()
	_, _ = w.Write([]byte("ab"))
	if n, complete, err := b.Await(0); n != 2 || complete || err != nil {
		t.Errorf("got %d, %v, %v", n, complete, err)
	}
	_, _ = w.Write([]byte("cd"))
	if n, complete, err := b.Await(2); n != 2 || complete || err == nil {
		t.Errorf("without the end: %d, %v, %v", n, complete, err)
	}
}

func TestAShortChunkIsAFailure(t *testing.T) {
	b, _ := NewPool(1 << 20).New(4)
	if err := b.Fill(strings.NewReader("abc"), nil); ccn.ReasonOf(err) != ccn.Broken {
		t.Errorf("got %v", err)
	}
}

func TestAChunkOfUnknownLengthGrowsAndIsAccountedFor(t *testing.T) {
	p, text := NewPool(1<<20), strings.Repeat("0123456789", 20_000)
	b, _ := p.New(ccn.UnknownLength)
	got := make([]byte, len(text))
	if err := errors.Join(b.Fill(iotest.HalfReader(strings.NewReader(text)), nil), Copy(got, b, 0)); err != nil || string(got) != text {
		t.Errorf("the bytes differ (%v)", err)
	}
	if b.Release(); p.Used() != 0 {
		t.Errorf("%d bytes are still counted", p.Used())
	}
}

func TestThePoolKeepsToItsBudgetByTakingWhatIsLeastNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := NewPool(3<<20), time.Now()
		busy, resting, unread := filled(t, p, 1), filled(t, p, 2), filled(t, p, 3)
		resting.Rest(true)
		unread.Keep(true)
		unread.Release()
		for _, next := range []struct {
			*Buffer
			after time.Duration
		}{{unread, 0}, {resting, p.resting.grace}, {busy, p.busy.grace}} {
			if next.Gone() {
				t.Fatal("a chunk was taken before its turn")
			}
			_, err := p.New(ccn.ChunkSize)
			if waited := time.Since(began); err != nil || waited < next.after || waited > next.after+p.resting.grace || p.Used() > 3<<20 {
				t.Errorf("waited %v (%v), and %d bytes are used", waited, err, p.Used())
			}
			if err := Copy(make([]byte, 1), next, 0); !errors.Is(err, ErrTaken) {
				t.Errorf("its reader gets %v", err)
			}
		}
		if _, err := p.New(1000); err != nil {
			t.Errorf("a small chunk: %v", err)
		}
		if _, err := p.New(ccn.ChunkSize); ccn.ReasonOf(err) != ccn.Congested {
			t.Errorf("with all memory in unfinished fills: %v", err)
		}
	})
}
