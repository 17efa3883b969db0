//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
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
	return c.fetch(ctx, func() (string, bool) {
		i := int(taken.Add(1)) - 1
		if i >= len(paths) {
			return "", false
		}
		return paths[i], true
	})
}

// fetchRandom asks for paths at random until the time is up.
func (c client) fetchRandom(ctx context.Context, paths []string, duration time.Duration) (tally, error) {
	end := time.Now().Add(duration)
	return c.fetch(ctx, func() (string, bool) {
		return paths[rand.IntN(len(paths))], time.Now().Before(end)
	})
}

// fetch finishes every request it begins, so the server does no work that the
// tally leaves out.
func (c client) fetch(ctx context.Context, next func() (path string, ok bool)) (tally, error) {
	group, ctx := errgroup.WithContext(ctx)
	latencies := make([][]time.Duration, c.connections)
	start := time.Now()
	for i := range latencies {
		group.Go(func() (err error) {
			latencies[i], err = c.converse(ctx, next)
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

func (c client) converse(ctx context.Context, next func() (string, bool)) ([]time.Duration, error) {
	conn, err := dial(ctx, c.addr, c.tls)
	if err != nil {
		return nil, err
	}
	defer conn.close()
	defer context.AfterFunc(ctx, conn.close)()

	var latencies []time.Duration
	for path, ok := next(); ok; path, ok = next() {
		start := time.Now()
		if err := conn.get(path, c.size); err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(start))
	}
	return latencies, nil
}
