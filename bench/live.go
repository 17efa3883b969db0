//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

const (
	// livePiece is no power of two, so pieces do not end where buffers do.
	livePiece    = 20_000
	liveInterval = 20 * time.Millisecond
	liveHops     = 3
	liveTarget   = 5 // Milliseconds per hop.
)

const liveFleet = `services: [{name: bench, origins: [%[1]q], live: [/]}]
nodes:
  - {name: pop, roles: [pop], admin: %[2]q, peer: %[3]q}
  - {name: core, roles: [core], admin: %[4]q, peer: %[5]q}
  - {name: edge, roles: [edge], admin: %[6]q, http: %[7]q}
links:
  - {between: [pop, core], transport: %[8]s}
  - {between: [core, edge], transport: %[8]s}
`

var (
	medianDelay = metric{"delay_p50_ms", "Delay, p50, ms", 2}
	tailDelay   = metric{"delay_p99_ms", "Delay, p99, ms", 2}
)

type liveCase struct {
	transport string
	pieces    int
}

func liveContests(o options) ([]contest, error) {
	var contests []contest
	for _, transport := range o.transports {
		l := liveCase{transport, int(o.duration / liveInterval)}
		contests = append(contests, contest{
			name: transport,
			about: fmt.Sprintf("One viewer of a chunked segment: %d pieces of %d bytes, one every %s, through PoP, core and edge.",
				l.pieces, livePiece, liveInterval),
			metrics: []metric{medianDelay, tailDelay},
			entrants: []entrant{
				{name: "vipeer", needs: []program{vipeerProgram}, measure: l.measureFleet},
				{name: bareName, remark: "(straight from the origin)", measure: l.measureBare},
			},
			judge: judgeLive,
		})
	}
	return contests, nil
}

func (l liveCase) measureFleet(ctx context.Context, r *rig) (figures, error) {
	segment := liveSegment{l.pieces, time.Now()}
	origin := httptest.NewServer(segment)
	defer origin.Close()
	edge, err := l.startFleet(ctx, r, origin.URL)
	if err != nil {
		return nil, err
	}
	return segment.watch(ctx, "http://"+edge)
}

func (l liveCase) startFleet(ctx context.Context, r *rig, origin string) (edge string, err error) {
	var admin [liveHops]string
	var peer [2]string
	if err := pickAddresses(&admin[0], &admin[1], &admin[2], &peer[0], &peer[1], &edge); err != nil {
		return "", err
	}
	if err := r.initFleet(ctx, fmt.Sprintf(liveFleet, origin, admin[0], peer[0], admin[1], peer[1], admin[2], edge, l.transport)); err != nil {
		return "", err
	}
	return edge, r.startInTurn(ctx, []string{"pop", "core", "edge"}, admin[:])
}

func (l liveCase) measureBare(ctx context.Context, _ *rig) (figures, error) {
	segment := liveSegment{l.pieces, time.Now()}
	origin := httptest.NewServer(segment)
	defer origin.Close()
	return segment.watch(ctx, origin.URL)
}

// A liveSegment is served while it is made. Each piece begins with the time at
// which it was written, in nanoseconds after epoch.
type liveSegment struct {
	pieces int
	epoch  time.Time
}

func (s liveSegment) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=3600")
	w.Header().Set("Content-Type", "video/iso.segment")
	piece := make([]byte, livePiece)
	began := time.Now()
	for i := range s.pieces {
		binary.BigEndian.PutUint64(piece, uint64(time.Since(s.epoch)))
		_, _ = w.Write(piece) // The viewer reports what is missing.
		_ = http.NewResponseController(w).Flush()
		if sleep(r.Context(), time.Duration(i+1)*liveInterval-time.Since(began)) != nil {
			return
		}
	}
}

// watch reads the segment from a server, and fails unless it all comes in order.
func (s liveSegment) watch(ctx context.Context, server string) (figures, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(s.pieces)*liveInterval+responseTimeout)
	defer cancel()
	body, err := openBody(ctx, server+"/live.m4s")
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()

	piece := make([]byte, livePiece)
	delays := make([]time.Duration, s.pieces)
	var previous time.Duration
	for i := range delays {
		if _, err := io.ReadFull(body, piece); err != nil {
			return nil, fmt.Errorf("piece %d of %d: %w", i+1, s.pieces, err)
		}
		written := time.Duration(binary.BigEndian.Uint64(piece))
		if written <= previous {
			return nil, fmt.Errorf("piece %d is stamped %s, no later than the one before", i+1, written)
		}
		delays[i], previous = time.Since(s.epoch)-written, written
	}
	extra, err := io.Copy(io.Discard, body)
	if err != nil {
		return nil, fmt.Errorf("after the last piece: %w", err)
	}
	if extra > 0 {
		return nil, fmt.Errorf("%d bytes follow the last piece", extra)
	}
	return figures{
		medianDelay.key: percentile(delays, 50).Seconds() * 1e3,
		tailDelay.key:   percentile(delays, 99).Seconds() * 1e3,
	}, nil
}

func judgeLive(all standings) (verdicts []verdict) {
	for _, ours := range all.of("vipeer") {
		added := ours.get(medianDelay)
		for _, bare := range all.of(bareName) {
			added -= bare.get(medianDelay)
		}
		verdicts = append(verdicts, verdict{
			subject:  "delay added per hop, p50",
			measured: fmt.Sprintf("%.2f ms", added/liveHops),
			target:   fmt.Sprintf("under %d ms", liveTarget),
			met:      added/liveHops < liveTarget,
		})
	}
	return verdicts
}
