//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	crowdViewers = 200
	crowdPieces  = 20
	crowdSize    = crowdPieces * 100 * kib
	crowdTrickle = 2 * time.Second
	crowdTarget  = 100 // Milliseconds.
)

const crowdFleet = `services: [{name: bench, origins: [%q]}]
nodes:
  - {name: pop, roles: [pop], admin: %q, peer: %q}
  - {name: core, roles: [core], admin: %q, peer: %q}
  - {name: east, roles: [edge], admin: %q, http: %q}
  - {name: west, roles: [edge], admin: %q, http: %q}
links: [{between: [pop, core]}, {between: [core, east]}, {between: [core, west]}]
`

var (
	medianFirstByte = metric{"first_byte_median_ms", "First byte, median, ms", 1}
	latestFirstByte = metric{"first_byte_latest_ms", "First byte, last viewer, ms", 1}
	originRequests  = metric{"origin_requests", "Origin requests", 0}
)

func crowdContests(options) ([]contest, error) {
	return []contest{{
		name:     "cold",
		about:    fmt.Sprintf("%d viewers at two edges, of one object that the origin trickles over %s.", crowdViewers, crowdTrickle),
		metrics:  []metric{medianFirstByte, latestFirstByte, originRequests},
		entrants: []entrant{{name: "vipeer", needs: []program{vipeerProgram}, measure: measureCrowd}},
		judge:    judgeCrowd,
	}}, nil
}

// A trickle is an origin that is slow, and remembers when it began.
type trickle struct {
	requests atomic.Int64
	began    atomic.Pointer[time.Time]
}

func (t *trickle) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	t.requests.Add(1)
	w.Header().Set("Cache-Control", "max-age=3600")
	w.Header().Set("Content-Length", strconv.Itoa(int(crowdSize)))
	t.began.CompareAndSwap(nil, new(time.Now()))
	for range crowdPieces {
		_, _ = w.Write(make([]byte, crowdSize/crowdPieces))
		_ = http.NewResponseController(w).Flush()
		time.Sleep(crowdTrickle / crowdPieces)
	}
}

func measureCrowd(ctx context.Context, r *rig) (figures, error) {
	slow := &trickle{}
	origin := httptest.NewServer(slow)
	defer origin.Close()
	edges, err := startCrowdFleet(ctx, r, origin.URL)
	if err != nil {
		return nil, err
	}
	waits := make([]float64, crowdViewers)
	viewers, ctx := errgroup.WithContext(ctx)
	for i := range waits {
		viewers.Go(func() error {
			first, err := firstByte(ctx, "http://"+edges[i%2]+"/cold.m4s")
			if err == nil {
				waits[i] = first.Sub(*slow.began.Load()).Seconds() * 1000
			}
			return err
		})
	}
	if err := viewers.Wait(); err != nil {
		return nil, err
	}
	return figures{medianFirstByte.key: median(waits), latestFirstByte.key: slices.Max(waits), originRequests.key: float64(slow.requests.Load())}, nil
}

func startCrowdFleet(ctx context.Context, r *rig, origin string) (edges [2]string, err error) {
	var admin [4]string
	var peer [2]string
	if err := pickAddresses(&admin[0], &admin[1], &admin[2], &admin[3], &peer[0], &peer[1], &edges[0], &edges[1]); err != nil {
		return edges, err
	}
	if err := r.initFleet(ctx, fmt.Sprintf(crowdFleet, origin, admin[0], peer[0], admin[1], peer[1], admin[2], edges[0], admin[3], edges[1])); err != nil {
		return edges, err
	}
	return edges, r.startInTurn(ctx, []string{"pop", "core", "east", "west"}, admin[:])
}

// openBody asks for url on a new connection, and fails unless it gets a 200.
func openBody(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s: status %s", url, response.Status)
	}
	return response.Body, nil
}

// firstByte returns when the body began, once it has ended well.
func firstByte(ctx context.Context, url string) (first time.Time, err error) {
	body, err := openBody(ctx, url)
	if err != nil {
		return first, err
	}
	defer func() { _ = body.Close() }()
	n, _ := io.CopyN(io.Discard, body, 1)
	first = time.Now()
	rest, err := io.Copy(io.Discard, body)
	if err == nil && n+rest != int64(crowdSize) {
		err = fmt.Errorf("%s: body of %d bytes, want %d", url, n+rest, crowdSize)
	}
	return first, err
}

func judgeCrowd(all standings) (verdicts []verdict) {
	for _, ours := range all {
		verdicts = append(verdicts, verdict{
			subject:  "the last viewer's first byte",
			measured: fmt.Sprintf("%.0f ms, %.0f origin request", ours.get(latestFirstByte), ours.get(originRequests)),
			target:   fmt.Sprintf("%d ms, 1 origin request", crowdTarget),
			met:      ours.get(latestFirstByte) <= crowdTarget && ours.get(originRequests) == 1,
		})
	}
	return verdicts
}
