//go:build linux

package main

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// replayViewers is few, so that requests keep their order and seldom collapse.
const replayViewers = 8

// A replay makes the requests of a trace in order, as fast as they are answered.
type replay struct {
	objects []workload.Object
	edges   []string // Addresses, in the order of the trace's edges.
}

// play returns once every request has had its whole response.
func (p replay) play(ctx context.Context, requests []workload.Request) error {
	var taken atomic.Int64
	viewers, ctx := errgroup.WithContext(ctx)
	for range replayViewers {
		viewers.Go(func() error { return p.view(ctx, requests, &taken) })
	}
	return viewers.Wait()
}

func (p replay) view(ctx context.Context, requests []workload.Request, taken *atomic.Int64) error {
	var edges []*connection
	for _, addr := range p.edges {
		conn, err := dial(ctx, addr, nil)
		if err != nil {
			return err
		}
		defer conn.close()
		defer context.AfterFunc(ctx, conn.close)()
		edges = append(edges, conn)
	}
	for i := taken.Add(1) - 1; i < int64(len(requests)); i = taken.Add(1) - 1 {
		object := p.objects[requests[i].Object]
		if err := edges[requests[i].Edge].get("/"+object.Path, byteSize(object.Bytes)); err != nil {
			return err
		}
	}
	return nil
}
