// Package player emulates an adaptive DASH player in real time. It decodes nothing.
package player

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/netem/origin"
	"github.com/vipeer-cdn/vipeer/tracker"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

const (
	// A player gives up after so many tries at one thing, and pauses longer after each.
	tries, pause = 5, 100 * time.Millisecond
	// liveDelay is the segments that a player stays behind the newest, to have a buffer.
	liveDelay = 2
)

// A Player watches one title.
type Player struct {
	Client *http.Client
	// Manifests are the MPD's URL at each tracker, in the order to try them.
	Manifests       []string
	First, Segments int // Which to watch. Segments 0 means to the end.
	// Check reads a segment. An error that is origin.ErrWrongBytes ends the viewing.
	Check func(url string, body io.Reader) error
	// Observe, unless nil, is told of each try at a manifest or a segment, and whether
	// another follows. It is not told of one that the context's end breaks off.
	Observe func(d Download, again bool)
}

type viewing struct {
	Player
	*presentation
	pathways pathways
	pressed  time.Time
}

// Play returns when the last segment has been watched or the context ends, or with
// an error when the player gives up.
func (p Player) Play(ctx context.Context) (Report, error) {
	v := &viewing{Player: p, pressed: time.Now()}
	if _, err := v.persist(ctx, func(try int) Download { return v.load(ctx, try) }); err != nil || ctx.Err() != nil {
		return Report{}, err
	}
	var steering sync.WaitGroup
	defer steering.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	steering.Go(func() { v.followSteering(ctx) })
	return v.watch(ctx)
}

// persist returns the try that went well, or the last error. The context's end is none.
func (v *viewing) persist(ctx context.Context, attempt func(try int) Download) (Download, error) {
	for try := 0; Sleep(ctx, time.Duration(try*try)*pause); try++ {
		d := attempt(try)
		if ctx.Err() != nil {
			break
		}
		again := d.Err != nil && try+1 < tries && !errors.Is(d.Err, origin.ErrWrongBytes)
		if v.Observe != nil {
			v.Observe(d, again)
		}
		if !again {
			return d, d.Err
		}
	}
	return Download{}, nil
}

func (v *viewing) load(ctx context.Context, try int) Download {
	url := v.Manifests[try%len(v.Manifests)]
	return Get(ctx, v.Client, url, 0, func(body io.Reader) (err error) {
		v.presentation, err = readMPD(body, url)
		return err
	})
}

// followSteering keeps its last orders while the steering server does not answer.
func (v *viewing) followSteering(ctx context.Context) {
	for url, interval := v.steering, 10*time.Second; url != ""; {
		var s tracker.Steering
		separator := map[bool]string{false: "?", true: "&"}[strings.Contains(url, "?")]
		d := Get(ctx, v.Client, url+separator+v.pathways.query(), 0, func(body io.Reader) error {
			return json.NewDecoder(io.LimitReader(body, largestDocument)).Decode(&s)
		})
		if d.Err == nil {
			v.pathways.steer(s)
			url, interval = manifest.Resolve(url, cmp.Or(s.ReloadURI, url)), time.Duration(max(1, s.TTL))*time.Second
		}
		if !Sleep(ctx, interval) {
			return
		}
	}
}

// firstSegment moves a live viewer back from the newest segment. If the stream is too
// young for that, the viewer comes later.
func (v *viewing) firstSegment(ctx context.Context) int {
	first := v.First
	for first > max(0, v.First-liveDelay) && time.Until(v.appears(first+liveDelay)) > 0 {
		first--
	}
	if early := time.Until(v.appears(first + liveDelay)); early > 0 {
		Sleep(ctx, early)
		v.pressed = v.pressed.Add(early)
	}
	return first
}

func (v *viewing) watch(ctx context.Context) (Report, error) {
	var bitrates []int64
	for _, r := range v.renditions {
		bitrates = append(bitrates, r.bitrate)
	}
	playback, first := NewPlayback(bitrates, v.segment), v.firstSegment(ctx)
	now := func() time.Duration { return time.Since(v.pressed) }
	var last base
	for n := first; n < min(v.segments, first+cmp.Or(v.Segments, v.segments)); n++ {
		Sleep(ctx, max(playback.Wait(now()), time.Until(v.appears(n))))
		choice := playback.Choose(now())
		d, from, err := v.fetch(ctx, v.renditions[choice], n)
		if err != nil || ctx.Err() != nil {
			playback.Starve(now())
			return playback.Report, err
		}
		if n > first && from.Pathway != last.Pathway {
			playback.EdgeChanges++
		}
		last = from
		playback.Add(now(), choice, d.Bytes, d.Took)
	}
	Sleep(ctx, playback.Buffer(now()))
	return playback.Report, nil
}

func (v *viewing) fetch(ctx context.Context, r rendition, segment int) (d Download, from base, err error) {
	d, err = v.persist(ctx, func(int) Download {
		from = v.pathways.choose(r.bases, time.Now())
		url := r.url(from, segment)
		d := Get(ctx, v.Client, url, 0, func(body io.Reader) error { return v.Check(url, body) })
		if d.Err != nil {
			v.pathways.fail(from, time.Now())
		}
		return d
	})
	return d, from, err
}
