//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// connections is the concurrency of every load on a single server.
	connections = 64
	warmUpTime  = 500 * time.Millisecond
)

// capacity is what a cache may hold. Each server takes the parts it can use.
type capacity struct{ ram, disk byteSize }

// A cacheServer is a caching proxy in one configuration.
type cacheServer struct {
	name    string
	program program
	// launch starts it on the server's core, in front of the rig's origin.
	launch func(ctx context.Context, r *rig, addr string, room capacity) (*process, error)
	// ramOnly marks a server that stores nothing on disk.
	ramOnly bool
	// https marks a server whose addr speaks TLS, with the rig's certificate.
	https bool
	// withinCapacity, if set, fails while the server has evictions still to do.
	withinCapacity func(r *rig, room capacity) error
}

func cacheServers() []cacheServer {
	return []cacheServer{
		vipeerRAM(), vipeerDisk(),
		plainNginx("nginx-push", "off"), plainNginx("nginx-nopush", "on"),
		varnish(), trafficServer(),
	}
}

// diskServers leaves out ViPeeR without a disk. Varnish has as much RAM as the others have disk.
func diskServers() []cacheServer { return cacheServers()[1:] }

var peers = []string{"nginx", "varnish", "trafficserver"}

func (s cacheServer) entrant(needs []program, measure func(context.Context, *rig) (figures, error)) entrant {
	return entrant{name: s.name, needs: append([]program{s.program}, needs...), measure: measure}
}

// start returns the server once it answers, and a client for objects of one size.
func (s cacheServer) start(ctx context.Context, r *rig, room capacity, size byteSize) (p *process, c client, err error) {
	c = client{size: size, connections: connections}
	if err := pickAddresses(&c.addr); err != nil {
		return nil, c, err
	}
	if s.https {
		if c.tls, err = prepareHTTPS(r); err != nil {
			return nil, c, err
		}
	}
	if p, err = s.launch(ctx, r, c.addr, room); err != nil {
		return nil, c, err
	}
	return p, c, awaitServing(ctx, r, p, c)
}

// awaitServing waits until an object can come all the way from the origin.
func awaitServing(ctx context.Context, r *rig, p *process, c client) error {
	probe, err := r.origin.stock(c.size, 1)
	if err != nil {
		return err
	}
	c.connections = 1
	return p.await(ctx, "serving", func(ctx context.Context) error {
		_, err := c.fetchEach(ctx, probe)
		return err
	})
}

// warm stocks count objects and fetches them until all are hits, which can
// take several passes where a cache admits only what it has seen before.
func warm(ctx context.Context, r *rig, c client, count int) (paths []string, err error) {
	const passes = 6
	if paths, err = r.origin.stock(c.size, count); err != nil {
		return nil, err
	}
	gentle := c // A cache may skip the writes that its disk cannot keep up with.
	gentle.connections = min(c.connections, 2)
	for range passes {
		err = r.origin.untouchedBy(func() error {
			_, err := gentle.fetchEach(ctx, paths)
			return err
		})
		if failure := r.syncDisk(); failure != nil {
			return nil, failure
		} else if !errors.Is(err, errNotAllHits) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("warming: %w", err)
	}
	// This fills RAM tiers, and grows pools and heaps to their working size.
	_, err = c.fetchRandom(ctx, paths, warmUpTime)
	return paths, err
}
