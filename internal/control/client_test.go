package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/identity"
)

var testBucket = Bucket{Name: "TEST"}

// A plane is an embedded server, and the keys of one more node.
type plane struct {
	t      *testing.T
	server *Server
	keys   *identity.Credentials
}

func newPlane(t *testing.T) *plane { return newPlaneIn(t, t.TempDir()) }

func newPlaneIn(t *testing.T, dir string) *plane {
	state := t.TempDir()
	_, err := identity.Issue(state, []string{"host", "guest"})
	must(t, err)
	host, err := identity.Load(state, "host")
	must(t, err)
	p := &plane{t: t}
	p.keys, err = identity.Load(state, "guest")
	must(t, err)
	p.server, err = Embed("host", "127.0.0.1:0", dir, host, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(p.server.Close)
	return p
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

type deaf struct{}

func (deaf) Answer(context.Context, []byte) []byte { return nil }
func (deaf) Hear([]byte)                           {}
func (deaf) Connected()                            {}

func (p *plane) connect(config Config) *Client {
	config.Listener, config.Log = deaf{}, slog.New(slog.DiscardHandler)
	c, err := Connect(config)
	must(p.t, err)
	p.t.Cleanup(c.Close)
	return c
}

func (p *plane) host() *Client { return p.connect(Config{Self: "host", Embedded: p.server}) }

// narrowGuest has connections that each take in about 600 KB a second.
func (p *plane) narrowGuest() *Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(p.t, err)
	p.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", p.server.Port()))
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(server, client)
				_ = server.Close()
			}()
			go func() {
				_, _ = io.Copy(slow{client}, server)
				_ = client.Close()
			}()
		}
	}()
	return p.connect(Config{Self: "guest", Servers: []string{"tls://" + listener.Addr().String()}, Host: "host", Keys: p.keys})
}

type slow struct{ io.Writer }

func (s slow) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Second / 600_000)
	return s.Writer.Write(p)
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b)
	return b
}

func TestLargeReadsOverANarrowLinkKeepTheConnection(t *testing.T) {
	p, log, blob := newPlane(t), Log{Name: "test", Records: -1, Bytes: -1}, noise(2<<20)
	host := p.host()
	must(t, host.PutBlob(t.Context(), testBucket, "a", blob))
	for range 4 {
		must(t, host.Add(t.Context(), log, blob[:len(blob)/4]))
	}
	for name, read := range map[string]func(context.Context, *Client) (int, error){
		"blob": func(ctx context.Context, c *Client) (int, error) {
			got, err := c.Blob(ctx, testBucket, "a")
			return len(got), err
		},
		"log": func(ctx context.Context, c *Client) (size int, _ error) {
			err := c.Replay(ctx, log, func(record []byte) error {
				size += len(record)
				return nil
			})
			return size, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			guest := p.narrowGuest()
			if size, err := read(ctx, guest); err != nil || size != len(blob) || guest.conn.Stats().Reconnects > 0 {
				t.Errorf("got %d bytes (%v), and lost the connection %d times", size, err, guest.conn.Stats().Reconnects)
			}
		})
	}
}

func TestABlobStoredWhileNobodyTakesItsChunksIsWhole(t *testing.T) {
	c, blob := newPlane(t).host(), noise(2<<20)
	must(t, c.PutBlob(t.Context(), testBucket, "first", nil))
	stream, err := c.streams.Stream(t.Context(), "OBJ_TEST")
	must(t, err)
	// So it is for a moment when a cluster changes its leader.
	usual, away := stream.CachedInfo().Config, stream.CachedInfo().Config
	away.Subjects = []string{"$O.TEST.M.>"}
	_, err = c.streams.UpdateStream(t.Context(), away)
	must(t, err)
	stored := make(chan error)
	go func() { stored <- c.PutBlob(t.Context(), testBucket, "a", blob) }()
	time.Sleep(150 * time.Millisecond)
	_, err = c.streams.UpdateStream(t.Context(), usual)
	must(t, err)
	must(t, <-stored)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if got, err := c.Blob(ctx, testBucket, "a"); !bytes.Equal(got, blob) {
		t.Errorf("got %d bytes: %v", len(got), err)
	}
}

func TestABlobThatFindsNoRoomLeavesNothingBehind(t *testing.T) {
	c, small := newPlane(t).host(), Bucket{Name: "TEST", Bytes: 1 << 20}
	if err := c.PutBlob(t.Context(), small, "a", noise(2<<20)); !errors.Is(err, ErrFull) {
		t.Fatal(err)
	}
	stream, err := c.streams.Stream(t.Context(), "OBJ_TEST")
	must(t, err)
	if left := stream.CachedInfo().State.Msgs; left > 0 {
		t.Errorf("%d messages are left", left)
	}
}
