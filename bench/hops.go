//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

const hopsFleet = `services: [{name: bench, origins: [%q]}]
nodes:
  - {name: pop, roles: [pop], peer: %q, admin: %q, disk: %[7]s}
  - {name: core, roles: [core], peer: %[4]q, admin: %[5]q, disk: %[7]s}
  - {name: edge, roles: [edge], http: %[6]q, admin: %[8]q, disk: %[7]s}
links: [{between: [pop, core], transport: %[9]s}, {between: [core, edge], transport: %[9]s}]
`

func hopContests(o options) ([]contest, error) {
	objects := int(o.missBytes / mib / 4)
	c := contest{
		name:    "three",
		about:   fmt.Sprintf("%d new objects of 1MiB through PoP, core and edge, all on one core. nginx's links are not encrypted.", objects),
		metrics: []metric{cpuPerGB, bitRate, tailLatency},
		judge:   hitCase{}.judgeCPU,
	}
	add := func(name string, needs program, start func(ctx context.Context, r *rig, addr string) error) {
		c.entrants = append(c.entrants, entrant{name: name, needs: []program{needs}, measure: func(ctx context.Context, r *rig) (figures, error) {
			return measureChain(ctx, r, objects, start)
		}})
	}
	for _, transport := range o.transports {
		add("vipeer-"+transport, vipeerProgram, func(ctx context.Context, r *rig, addr string) error {
			var popPeer, corePeer string
			admins := make([]string, 3)
			err := pickAddresses(&popPeer, &corePeer, &admins[0], &admins[1], &admins[2])
			if err == nil {
				err = r.initFleet(ctx, fmt.Sprintf(hopsFleet, r.origin.url(), popPeer, admins[0], corePeer, admins[1], addr, o.missCache, admins[2], transport))
			}
			if err != nil {
				return err
			}
			return r.startInTurn(ctx, []string{"pop", "core", "edge"}, admins)
		})
	}
	add("nginx", nginxProgram, func(_ context.Context, r *rig, addr string) error {
		chain := []string{r.origin.addr, "", "", addr}
		err := pickAddresses(&chain[1], &chain[2])
		for i := 1; i < len(chain) && err == nil; i++ {
			site := nginxSite{home: r.path(fmt.Sprint(i)), listen: chain[i], upstream: chain[i-1], storage: o.missCache, keys: 16 * mib}
			if err = os.Mkdir(site.home, 0o700); err == nil {
				_, err = site.start(r, r.serverCore)
			}
		}
		return err
	})
	return []contest{c}, nil
}

func measureChain(ctx context.Context, r *rig, objects int, start func(context.Context, *rig, string) error) (figures, error) {
	c := client{size: mib, connections: connections}
	err := pickAddresses(&c.addr)
	if err == nil {
		err = start(ctx, r, c.addr)
	}
	if err != nil {
		return nil, err
	}
	nodes := slices.DeleteFunc(slices.Clone(r.processes), (*process).ended)
	spent := func() (sum time.Duration) {
		for _, p := range nodes {
			sum += cpuTime(p.members())
		}
		return sum
	}
	if err := awaitServing(ctx, r, nodes[0], c); err != nil {
		return nil, err
	}
	paths, _ := r.origin.stock(c.size, objects) // The body is there by now.
	before := spent()
	load, err := c.fetchEach(ctx, paths)
	for _, p := range nodes {
		if err == nil {
			err = cacheServer{}.settle(ctx, r, capacity{}, p)
		}
	}
	return load.figures(c.size, spent()-before), err
}
