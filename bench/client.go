//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A client is a load generator cheap enough to saturate a server that has as
// much CPU as itself.
type client struct {
	addr        string
	size        byteSize // The length that every response must have.
	connections int
	tls         *tls.Config // Nil for plain HTTP.
	part        byteSize    // If set, it asks for a range of this length.
	rate        byteSize    // If set, fetchEach asks for no more in a second.
	reconnect   bool        // After each response.
}

func (c client) url() string {
	if c.tls != nil {
		return "https://" + c.addr
	}
	return "http://" + c.addr
}

// checkTotal checks lengths for a tool that only adds them up. The bytes may
// include some overhead for each response, and those that the deadline cut off.
func (c client) checkTotal(responses, bytes int64, overhead byteSize) error {
	least := responses * int64(c.size)
	most := (responses + int64(c.connections)) * int64(c.size+overhead)
	switch {
	case responses == 0:
		return errors.New("got no response")
	case bytes < least || bytes > most:
		return fmt.Errorf("read %d bytes in %d responses, which cannot be %s each", bytes, responses, c.size)
	}
	return nil
}

// fetchEach asks for every path once, in order.
func (c client) fetchEach(ctx context.Context, paths []string) (tally, error) {
	var taken atomic.Int64
	began := time.Now()
	return c.fetch(ctx, func() (string, bool) {
		i := int(taken.Add(1)) - 1
		if i >= len(paths) {
			return "", false
		}
		if c.rate > 0 {
			_ = sleep(ctx, time.Until(began.Add(time.Duration(float64(i)*float64(c.size)/float64(c.rate)*float64(time.Second)))))
		}
		return paths[i], true
	})
}

// fetchRandom asks for paths at random until the time is up.
func (c client) fetchRandom(ctx context.Context, paths []string, duration time.Duration) (tally, error) {
	end := sync.OnceValue(func() time.Time { return time.Now().Add(duration) }) // Once all have connected.
	return c.fetch(ctx, func() (string, bool) {
		return paths[rand.IntN(len(paths))], time.Now().Before(end())
	})
}

// fetch finishes every request it begins, so the server does no work that the
// tally leaves out.
func (c client) fetch(ctx context.Context, next func() (path string, ok bool)) (_ tally, err error) {
	conns := make([]*connection, c.connections)
	for i := range conns {
		if conns[i], err = dial(ctx, c.addr, c.tls); err != nil {
			return tally{}, err
		}
		defer conns[i].close()
	}
	return c.each(ctx, func(ctx context.Context, i int) ([]time.Duration, error) { return c.converse(ctx, conns[i], next) })
}

// each runs a conversation for each connection, and tallies the times of their requests.
func (c client) each(ctx context.Context, converse func(context.Context, int) ([]time.Duration, error)) (tally, error) {
	group, ctx := errgroup.WithContext(ctx)
	latencies := make([][]time.Duration, c.connections)
	start := time.Now()
	for i := range latencies {
		group.Go(func() (err error) {
			latencies[i], err = converse(ctx, i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return tally{}, err
	}
	elapsed := time.Since(start)
	all := slices.Concat(latencies...)
	if len(all) == 0 {
		return tally{}, errors.New("no request was made")
	}
	return tally{requests: int64(len(all)), elapsed: elapsed, p99: percentile(all, 99)}, nil
}

func (c client) converse(ctx context.Context, conn *connection, next func() (string, bool)) (latencies []time.Duration, err error) {
	defer context.AfterFunc(ctx, conn.close)()
	for path, ok := next(); ok && err == nil; path, ok = next() {
		start := time.Now()
		switch {
		case c.reconnect:
			err = c.getAlone(ctx, path)
		case c.part > 0:
			first := rand.N(c.size - c.part)
			err = conn.exchange(path, fmt.Sprintf("Range: bytes=%d-%d\r\n", first, first+c.part-1), http.StatusPartialContent, int64(c.part))
		default:
			err = conn.get(path, c.size)
		}
		latencies = append(latencies, time.Since(start))
	}
	return latencies, err
}

func (c client) getAlone(ctx context.Context, path string) error {
	conn, err := dial(ctx, c.addr, c.tls)
	if err != nil {
		return err
	}
	defer conn.close()
	return conn.exchange(path, "Connection: close\r\n", http.StatusOK, int64(c.size))
}
