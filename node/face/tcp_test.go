package face

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/libp2p/go-yamux/v5"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

func TestOpensThatTimeOutLeaveNoStream(t *testing.T) {
	config := (&Set{config: Config{Pool: chunk.NewPool(64 << 20)}}).yamuxConfig()
	near, far := net.Pipe()
	mux, err := yamux.Client(near, config, nil)
	if err != nil {
		t.Fatal(err)
	}
	s := tcpSession{mux: mux}
	defer s.close()
	// Nobody reads yet, so the queue of frames fills.
	var opened []stream
	for failed := 0; failed < 10; {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if st, err := s.open(ctx); err != nil {
			failed++
		} else {
			opened = append(opened, st)
		}
		cancel()
	}
	peer, err := yamux.Server(far, config, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = peer.Close() }()
	for _, st := range opened {
		st.abort()
	}
	for began := time.Now(); mux.NumStreams() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 5*time.Second {
			t.Fatalf("%d streams are left", mux.NumStreams())
		}
	}
}
