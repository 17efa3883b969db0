package demo

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/origin"
	"github.com/vipeer-cdn/vipeer/netem/player"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// catalogue returns titles of half a minute, more than the fleet can store, and who watches them where.
func catalogue() (*workload.Trace, error) {
	spec := workload.Spec{Kind: "sessions", Requests: 100_000, Catalogue: 1.5, Segments: 15, Alpha: new(1.0), Bitrates: []fleet.Rate{400e3, 800e3, 1600e3}}
	return workload.Generate(spec, workload.Network{Edges: []string{"brest", "nantes", "grenoble", "nice"}, Storage: 8 * 32 << 20}, 1)
}

// fromAddress has the tracker take a viewer for one of a region's.
type fromAddress struct {
	http.RoundTripper
	address string
}

func (f fromAddress) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Forwarded-For", f.address)
	return f.RoundTripper.RoundTrip(r)
}

// watch is one emulated viewer after another, until ctx ends.
func watch(ctx context.Context, trace *workload.Trace, tracker string) {
	transport := &http.Transport{ResponseHeaderTimeout: 5 * time.Second}
	defer transport.CloseIdleConnections()
	for player.Sleep(ctx, rand.N(2*time.Second)) {
		s := trace.Sessions[rand.N(len(trace.Sessions))]
		_, _ = player.Player{ // One that gives up is followed by the next.
			Client:    &http.Client{Transport: fromAddress{transport, fmt.Sprintf("10.%d.%d.%d", s.Edge+1, rand.N(256), rand.N(256))}},
			Manifests: []string{tracker + "/" + trace.Titles[s.Title].Path + origin.ManifestName}, First: s.First, Segments: s.Segments,
			Check: func(_ string, body io.Reader) error {
				_, err := io.Copy(io.Discard, body)
				return err
			},
		}.Play(ctx)
	}
}
