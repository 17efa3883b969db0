//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
)

const regions = 13

// writeViews writes a month's log. Its users and titles grow with it.
func writeViews(w io.Writer, random *rand.Rand, views int) {
	const start, month = 1_700_000_000, 30 * 24 * 3600
	titles := rand.NewZipf(random, 1.05, 20, uint64(views/100))
	_, _ = fmt.Fprintln(w, "user,title,time,region")
	for i := range views {
		user := random.IntN(views / 20)
		_, _ = fmt.Fprintf(w, "u%d,film-%d,%d,r%d\n", user, titles.Uint64(), start+i*month/views, user%regions)
	}
}

// writeInstance writes a placement instance with room for a quarter of the titles, and service for most requests.
func writeInstance(w io.Writer, random *rand.Rand, titles int) {
	const requestsEach = 20 // For a title, on average.
	var sites []map[string]any
	var origin []int
	var peer, demand [][]int
	for i := range regions {
		sites = append(sites, map[string]any{"name": fmt.Sprint("r", i), "storage": titles / 4 / regions, "service": titles * requestsEach / regions * 3 / 4})
		origin, peer = append(origin, 1000+random.IntN(500)), append(peer, make([]int, regions))
		for j := range i {
			peer[i][j] = 50 + random.IntN(600)
			peer[j][i] = peer[i][j]
		}
	}
	zipf := rand.NewZipf(random, 1.05, 20, uint64(titles-1))
	for range titles * requestsEach {
		demand = append(demand, []int{random.IntN(regions), int(zipf.Uint64()), 1})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sites": sites, "origin_cost": origin, "peer_cost": peer, "demand": demand})
}

func writePlaylist(w io.Writer, random *rand.Rand, segments int) {
	_, _ = fmt.Fprint(w, "#EXTM3U\n#EXT-X-TARGETDURATION:2\n")
	for range segments {
		_, _ = fmt.Fprintf(w, "#EXTINF:2.0,\nhttp://o.test/v/%x.m4s\n", random.Uint64())
	}
	_, _ = fmt.Fprintln(w, "#EXT-X-ENDLIST")
}
