//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"path"
	"strings"
	"time"
)

const (
	geofeedPrefixes = 100_000
	edgeSites       = 4
	rewritesCounter = "vipeer_manifest_rewrites_total"

	plainHits    = "vipeer-plain"
	keptRewrites = "vipeer-kept"
	newRewrites  = "vipeer-anew"

	manifestRateTarget  = 30_000
	manifestRatioTarget = 0.7
)

var (
	bodySize      = metric{"body_bytes", "Bytes", 0}
	rewrittenAnew = metric{"rewritten_percent", "Rewritten anew, %", 0}
)

func manifestContests(o options) (contests []contest, _ error) {
	for _, format := range []struct{ name, file string }{{"DASH", "a.mpd"}, {"HLS", "a.m3u8"}} {
		c := contest{
			name: format.name,
			about: fmt.Sprintf("%d titles for viewers from %d prefixes, over %d connections for %s, from wrk.",
				hitObjects, geofeedPrefixes, connections, o.duration),
			metrics: []metric{hitsPerCPU, cpuPerHit, requestRate, tailLatency, bodySize, rewrittenAnew},
			judge:   judgeManifests,
		}
		for _, name := range []string{plainHits, keptRewrites, newRewrites} {
			c.entrants = append(c.entrants, entrant{
				name: name, needs: []program{vipeerProgram, wrkProgram},
				measure: func(ctx context.Context, r *rig) (figures, error) {
					return measureManifests(ctx, r, name, format.file, o.duration)
				},
			})
		}
		contests = append(contests, c)
	}
	return contests, nil
}

// serveManifest is the origin of manifests that are about 10 KiB once rewritten.
func serveManifest(w http.ResponseWriter, r *http.Request) {
	var text strings.Builder
	if path.Ext(r.URL.Path) == ".m3u8" {
		text.WriteString("#EXTM3U\n")
		for i := range 20 {
			fmt.Fprintf(&text, "#EXT-X-STREAM-INF:BANDWIDTH=%d,RESOLUTION=1920x1080,CODECS=\"avc1.640028,mp4a.40.2\"\nv%d.m3u8\n", 400_000*(i+1), i)
		}
	} else {
		text.WriteString(`<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static"><Period>` + "\n")
		for i := range 6 {
			fmt.Fprintf(&text, `<AdaptationSet mimeType="video/mp4"><Representation id="%d" bandwidth="%d">`, i, 400_000*(i+1))
			text.WriteString(`<SegmentTemplate initialization="$RepresentationID$/init.mp4" media="$RepresentationID$/$Time$.m4s"><SegmentTimeline>` + "\n")
			for j := range 63 {
				fmt.Fprintf(&text, "<S d=\"%d\" r=\"%d\"/>\n", 180_000+j%2, 1+j%3)
			}
			text.WriteString("</SegmentTimeline></SegmentTemplate></Representation></AdaptationSet>\n")
		}
		text.WriteString("</Period></MPD>\n")
	}
	w.Header().Set("Cache-Control", "max-age=3600")
	w.Header().Set("ETag", `"1"`)
	_, _ = io.WriteString(w, text.String())
}

// viewerPrefix returns one of the geofeed's prefixes.
func viewerPrefix(i int) netip.Prefix {
	high, low := byte(i/2>>8), byte(i/2)
	if i%2 == 0 {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, high, low}), 24)
	}
	return netip.PrefixFrom(netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, high, low}), 48)
}

// startTracker runs the tracker on the server's core. Its edges idle on the other.
func startTracker(ctx context.Context, r *rig) (tracker *process, addr, admin string, err error) {
	var peer string
	edges := make([]string, 2*edgeSites)
	targets := []*string{&addr, &admin, &peer}
	for i := range edges {
		targets = append(targets, &edges[i])
	}
	if err := pickAddresses(targets...); err != nil {
		return nil, "", "", err
	}
	var geofeed strings.Builder
	for i := range geofeedPrefixes {
		fmt.Fprintf(&geofeed, "%s,FR,,city%d,\n", viewerPrefix(i), i/2%edgeSites)
	}
	// Every node's name and address are as long as the others', and so is every manifest.
	text := fmt.Sprintf("geofeed: geofeed.csv\nservices: [{name: bench, origins: [%q]}]\nnodes:\n"+
		"  - {name: front, roles: [edge, pop, tracker], http: %q, admin: %q, peer: %q, ram: %s, proxies: [127.0.0.1]}\n",
		r.origin.url(), addr, admin, peer, hitCapacity.ram)
	for i, edge := range edges {
		text += fmt.Sprintf("  - {name: edge%d, roles: [edge], http: %q, site: s%d, region: [city%[3]d]}\n", i, edge, i%edgeSites)
	}
	if err := errors.Join(r.writeFile("geofeed.csv", geofeed.String()), r.initFleet(ctx, text)); err != nil {
		return nil, "", "", err
	}
	if tracker, err = r.startNode(r.serverCore, "front"); err == nil {
		err = awaitReady(ctx, tracker, admin)
	}
	for i := 0; i < len(edges) && err == nil; i++ {
		_, err = r.startNode(r.loadCore, fmt.Sprint("edge", i))
	}
	if err == nil {
		err = awaitEdges(ctx, tracker, admin, len(edges))
	}
	return tracker, addr, admin, err
}

// awaitEdges waits until the tracker takes none of its edges for down.
func awaitEdges(ctx context.Context, tracker *process, admin string, edges int) error {
	err := tracker.await(ctx, "linked", func(ctx context.Context) error {
		up, err := counter(ctx, admin, "vipeer_face_up")
		if err == nil && int(up) < edges {
			err = fmt.Errorf("%.0f of %d edges are linked", up, edges)
		}
		return err
	})
	const news = time.Second // From a link to the tracker's choices.
	return errors.Join(err, sleep(ctx, news))
}

func measureManifests(ctx context.Context, r *rig, entrant, file string, duration time.Duration) (figures, error) {
	tracker, addr, admin, err := startTracker(ctx, r)
	if err != nil {
		return nil, err
	}
	paths := make([]string, hitObjects)
	for i := range paths {
		paths[i] = fmt.Sprintf("/titles/%03d/%s", i, file)
	}
	sample, err := askAdmin(ctx, addr, paths[0])
	if err != nil {
		return nil, err
	} else if !strings.Contains(sample, "/_steering/") {
		return nil, errors.New("the manifest was not rewritten")
	}
	c := client{addr: addr, size: byteSize(len(sample)), connections: connections}
	if entrant == plainHits {
		paths, err = warm(ctx, r, c, hitObjects)
	} else {
		_, err = c.fetchEach(ctx, paths)
	}
	if err != nil {
		return nil, err
	}
	requests := make([]string, geofeedPrefixes)
	for i := range requests {
		host := addr
		if entrant == newRewrites {
			host = fmt.Sprintf("v%0*d.test", len(addr)-len("v.test"), i)
		}
		requests[i] = fmt.Sprintf("%s\tHost: %s\tX-Forwarded-For: %s", paths[i/(2*edgeSites)%len(paths)], host, viewerPrefix(i).Addr().Next())
	}
	if _, err := runWrk(ctx, r, c, requests, time.Second); err != nil {
		return nil, fmt.Errorf("warming: %w", err)
	}
	before, err := counter(ctx, admin, rewritesCounter)
	if err != nil {
		return nil, err
	}
	var served int64
	load := generator{run: func(ctx context.Context, r *rig, c client, paths []string, duration time.Duration) (tally, error) {
		t, err := runWrk(ctx, r, c, paths, duration)
		served = t.requests
		return t, err
	}}
	f, err := hitCase{duration: duration, generator: load}.meter(ctx, r, tracker, c, requests)
	if err != nil {
		return nil, err
	}
	after, err := counter(ctx, admin, rewritesCounter)
	f[bodySize.key], f[rewrittenAnew.key] = float64(c.size), 100*(after-before)/float64(served)
	return f, err
}

func judgeManifests(all standings) (verdicts []verdict) {
	for _, kept := range all.of(keptRewrites) {
		rate := kept.get(hitsPerCPU)
		verdicts = append(verdicts, verdict{
			subject: "Manifests per CPU-second", measured: fmt.Sprintf("%.0f", rate), target: fmt.Sprint(manifestRateTarget), met: rate >= manifestRateTarget,
		})
		for _, plain := range all.of(plainHits) {
			verdicts = append(verdicts, judgeLead(kept, plain, manifestRatioTarget))
		}
	}
	return verdicts
}
