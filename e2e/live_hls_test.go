//go:build players

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/bluenviron/gohlslib/v2"
	"github.com/bluenviron/gohlslib/v2/pkg/codecs"
	"github.com/bluenviron/gohlslib/v2/pkg/playlist"
	"github.com/bluenviron/mediacommon/v2/pkg/formats/mpegts"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

const livePart = 500 * time.Millisecond

const liveHLSScript = `const player = new Hls({lowLatencyMode: true}), latency = () => (Date.now() - player.playingDate) / 1000;
player.on(Hls.Events.ERROR, (_, e) => document.body.append(e.details + " "));
player.loadSource(location.hash.slice(1));
player.attachMedia(video);`

func TestHLSJSPlaysLowLatencyHLSAndACrowdSharesItsRequests(t *testing.T) {
	origin := liveHLSOrigin(t)
	channel{
		origin: origin, manifest: "/live/index.m3u8", piece: livePart,
		latency: 2 * liveSegment, // Without parts, a player stays three segments behind.
		bundle:  "node_modules/hls.js/dist/hls.min.js", script: liveHLSScript, follow: followHLS,
	}.play(t)
	if !slices.ContainsFunc(origin.Requests("/"), func(r *http.Request) bool { return r.URL.Query().Has("_HLS_msn") }) {
		t.Error("no blocking reload reached the origin")
	}
}

// liveHLSOrigin serves ffmpeg's pictures with gohlslib, which marks every media
// playlist no-cache, even in answer to a blocking reload.
func liveHLSOrigin(t *testing.T) *testnet.Origin {
	origin, track := testnet.NewOrigin(t), &gohlslib.Track{Codec: &codecs.H264{}, ClockRate: 90000}
	muxer := &gohlslib.Muxer{
		Variant: gohlslib.MuxerVariantLowLatency, Tracks: []*gohlslib.Track{track},
		SegmentMinDuration: liveSegment, PartMinDuration: livePart,
	}
	if err := muxer.Start(); err != nil {
		t.Fatal(err)
	}
	origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		muxer.Handle(w, r)
	})
	var feeding sync.WaitGroup
	t.Cleanup(func() {
		feeding.Wait()
		muxer.Close() // Ends the blocked requests, which the origin waits for.
	})
	source := broadcast(t, "-f mpegts -flush_packets 1 -omit_video_pes_length 0 -")
	feeding.Go(func() {
		if err := feed(muxer, track, source); t.Context().Err() == nil {
			t.Errorf("the broadcast ended: %v", err)
		}
	})
	// The answer comes with the first whole segment.
	testnet.NewViewer(t, origin.URL).Get("/live/index.m3u8").Want(http.StatusOK, nil)
	return origin
}

// feed copies the pictures of a transport stream to a track.
func feed(muxer *gohlslib.Muxer, track *gohlslib.Track, source io.Reader) error {
	reader := &mpegts.Reader{R: source}
	if err := reader.Initialize(); err != nil {
		return err
	}
	reader.OnDataH264(reader.Tracks()[0], func(pts, _ int64, picture [][]byte) error {
		return muxer.WriteH264(track, time.Now(), pts, picture)
	})
	for {
		if err := reader.Read(); err != nil {
			return err
		}
	}
}

// followHLS fetches each new part, and then asks for the playlist that holds the next.
func followHLS(v *liveViewer, manifest *url.URL) error {
	var index playlist.Multivariant
	base, err := readPlaylist(v, manifest, "", &index)
	if err != nil {
		return err
	}
	var last string
	for query := ""; ; {
		var list playlist.Media
		from, err := readPlaylist(v, base, index.Variants[0].URI+query, &list)
		if err != nil {
			return err
		}
		var parts []string
		for _, part := range slices.Concat(list.Segments[len(list.Segments)-1].Parts, list.Parts) {
			parts = append(parts, part.URI)
		}
		if last == "" {
			if _, _, err := v.get(from, list.Map.URI); err != nil {
				return err
			}
			last = parts[len(parts)-1]
		}
		for _, last = range parts[slices.Index(parts, last)+1:] {
			if _, _, err := v.get(from, last); err != nil {
				return err
			}
			v.pieces.Add(1)
		}
		next := list.MediaSequence + len(list.Segments)
		if list.Skip != nil {
			next += list.Skip.SkippedSegments
		}
		query = fmt.Sprintf("?_HLS_msn=%d&_HLS_part=%d&_HLS_skip=YES", next, len(list.Parts))
	}
}

func readPlaylist(v *liveViewer, base *url.URL, reference string, into playlist.Playlist) (*url.URL, error) {
	text, from, err := v.get(base, reference)
	if err != nil {
		return nil, err
	}
	if err := into.Unmarshal(text); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", from, err, text)
	}
	return from, nil
}
