package control

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

var testLog = Log{Name: "test", Records: -1, Bytes: -1}

func add(t *testing.T, c *Client, record string) error {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	for { // The server may be starting again.
		err := c.Append(ctx, testLog, func([]byte) ([]byte, error) { return []byte(record), nil })
		if !errors.Is(err, ErrDown) || ctx.Err() != nil {
			return err
		}
	}
}

func replayed(t *testing.T, c *Client) (all []string) {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	must(t, c.Replay(ctx, testLog, func(record []byte) error {
		all = append(all, string(record))
		return nil
	}))
	return all
}

func TestADamagedLogKeepsItsWholeRecordsAndTakesMore(t *testing.T) {
	for file, want := range map[string][]string{
		"msgs/1.blk": {"a", "b", "d"}, "msgs/index.db": {"a", "b", "c", "d"}, "meta.inf": {"a", "b", "c", "d"}, "meta.sum": {"a", "b", "c", "d"},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			p := newPlaneIn(t, dir)
			c := p.host()
			must(t, errors.Join(add(t, c, "a"), add(t, c, "b"), add(t, c, "c")))
			p.server.Close()
			path := filepath.Join(dir, "jetstream/$G/streams/VIPEER_TEST", file)
			about, err := os.Stat(path)
			must(t, err)
			must(t, os.Truncate(path, about.Size()-5))
			c = newPlaneIn(t, dir).host()
			must(t, add(t, c, "d"))
			if got := replayed(t, c); !slices.Equal(got, want) {
				t.Errorf("it has %q", got)
			}
		})
	}
}

func TestARecordIsReadBackOrRefusedAtOnce(t *testing.T) {
	c, largest := newPlane(t).host(), strings.Repeat("a", MostMessage-100)
	must(t, add(t, c, largest))
	if last, err := c.Last(t.Context(), testLog); string(last) != largest || !slices.Equal(replayed(t, c), []string{largest}) {
		t.Errorf("got %d bytes: %v", len(last), err)
	}
	// Its header counts too.
	if err := add(t, c, strings.Repeat("b", MostMessage)); !errors.Is(err, nats.ErrMaxPayload) || strings.Contains(err.Error(), "majority") {
		t.Error(err)
	}
}

func TestATableThatLostItsLastRecordCanBeRead(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"cut":     func(b []byte) []byte { return b[:len(b)-5] },
		"garbled": func(b []byte) []byte { return append(b[:len(b)-5], "wrong"...) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			dir := t.TempDir()
			p := newPlaneIn(t, dir)
			c := p.host()
			for _, key := range []string{"a", "b"} {
				_, err := c.Swap(ctx, "TEST", key, Record{Value: []byte(key)})
				must(t, err)
			}
			p.server.Close()
			path := filepath.Join(dir, "jetstream/$G/streams/KV_TEST/msgs/1.blk")
			block, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, damage(block), 0o600))
			c = newPlaneIn(t, dir).host()
			if all, err := c.Records(ctx, "TEST"); err != nil || len(all) != 1 {
				t.Fatalf("it has %v: %v", all, err)
			}
			_, err = c.Swap(ctx, "TEST", "b", Record{Value: []byte("b")})
			must(t, err)
		})
	}
}
