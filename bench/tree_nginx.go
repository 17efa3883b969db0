//go:build linux

package main

import (
	"context"
	"fmt"
	"os"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// keysPerPage is how many of nginx's cache keys, at 128 bytes each, fill a page of 4 KiB.
const keysPerPage = 32

// keysZoneFor returns a zone that has keys for so many objects and no more.
//
// max_size alone does not bound a cache this small: once the cache manager has
// met it, it sleeps for 10 s, in which a replay stores many times as much. But a
// worker that finds the zone full evicts the least recently used object at once.
func keysZoneFor(objects int) byteSize {
	const otherPages = 2 // The allocator's header, and the zone's name.
	return byteSize(objects/keysPerPage+otherPages) * 4 * kib
}

func startNginxTree(ctx context.Context, r *rig, f *fleet.Fleet) (tree, error) {
	t := tree{Fleet: f, holding: func(_ context.Context, n *fleet.Node) (holding, error) { return nginxHolding(r.path(n.Name)) }}
	if err := r.placeFleet(f, true); err != nil {
		return t, err
	}
	for i, n := range f.Nodes {
		site := nginxSite{
			home: r.path(n.Name), listen: string(n.HTTP), upstream: r.origin.addr,
			storage: byteSize(n.Capacity()), keys: keysZoneFor(int(n.Capacity() / int64(transitRecord))),
			// An open file would outlast its eviction.
			directives: "proxy_cache_lock on; open_file_cache off;",
		}
		if parent := parentOf(f, n.Name); parent != nil {
			site.upstream = string(parent.HTTP)
		}
		if err := os.Mkdir(site.home, 0o700); err != nil {
			return t, err
		}
		p, err := site.start(r, r.eitherCore(i))
		if err == nil {
			err = awaitServing(ctx, r, p, client{addr: site.listen, size: transitSize})
		}
		if err != nil {
			return t, fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	return t, nil
}

// parentOf returns nil for the PoP. The links of topo.Tree name the parent first.
func parentOf(f *fleet.Fleet, name string) *fleet.Node {
	for _, l := range f.Links {
		if l.Between[1] == name {
			return f.Node(l.Between[0])
		}
	}
	return nil
}
