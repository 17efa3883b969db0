//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/quic-go/quic-go/http3"
)

// pathContests are hits by the ways that the other suites leave out.
func pathContests(o options) (contests []contest, _ error) {
	ours := func(name string, change func(*client)) generator {
		return generator{name: name, run: func(ctx context.Context, _ *rig, c client, paths []string, duration time.Duration) (tally, error) {
			change(&c)
			return c.fetchRandom(ctx, paths, duration)
		}}
	}
	const part = 256 * kib
	once := ours("a client that uses each connection once", func(c *client) { c.reconnect = true })
	for _, each := range []struct {
		hitCase
		servers []cacheServer
	}{
		{hitCase{name: "1KiB", size: kib, generator: wrkGenerator}, diskServers()},
		{hitCase{name: "two cores, 4KiB", size: 4 * kib, bothCores: true, generator: wrkGenerator}, diskServers()[:3]},
		{hitCase{name: "two cores, 1MiB", size: mib, bothCores: true, generator: discardingGenerator}, diskServers()[:3]},
		{hitCase{name: "1000MiB", size: 1000 * mib, objects: 1, connections: 2, generator: discardingGenerator}, diskServers()},
		{hitCase{name: "ranges", size: largestHit, part: part, generator: ours("a client that asks for "+part.String()+" of each", func(c *client) { c.part = part })}, diskServers()},
		{hitCase{name: "new connections", size: 64 * kib, generator: once}, diskServers()},
		{hitCase{name: "new TLS connections", size: 64 * kib, generator: once}, httpsServers()},
		{hitCase{name: "10,000 connections", size: 64 * kib, connections: 10_000, generator: discardingGenerator}, diskServers()},
		{hitCase{name: "access log", size: 64 * kib, generator: wrkGenerator}, []cacheServer{loggingVipeer(), loggingNginx()}},
		{hitCase{name: "HTTP/3", size: mib, generator: generator{name: "quic-go", run: runHTTP3}}, []cacheServer{httpsVipeer()}},
	} {
		each.duration = o.duration
		contests = append(contests, each.contest(each.servers, each.judgeCPU))
	}
	return contests, nil
}

func runHTTP3(ctx context.Context, _ *rig, c client, paths []string, duration time.Duration) (tally, error) {
	end := time.Now().Add(duration)
	return c.each(ctx, func(ctx context.Context, _ int) (latencies []time.Duration, _ error) {
		transport := &http3.Transport{TLSClientConfig: &tls.Config{RootCAs: c.tls.RootCAs, ServerName: c.tls.ServerName}}
		defer func() { _ = transport.Close() }()
		for began := time.Now(); began.Before(end); began = time.Now() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, c.url()+paths[rand.IntN(len(paths))], nil)
			response, err := transport.RoundTrip(request)
			if err != nil {
				return nil, err
			}
			n, err := io.Copy(io.Discard, response.Body)
			if _ = response.Body.Close(); err != nil || response.StatusCode != http.StatusOK || n != int64(c.size) {
				return nil, fmt.Errorf("status %d with %d bytes: %w", response.StatusCode, n, err)
			}
			latencies = append(latencies, time.Since(began))
		}
		return latencies, nil
	})
}
