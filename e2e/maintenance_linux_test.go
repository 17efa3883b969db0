package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/netem/origin"
	"github.com/vipeer-cdn/vipeer/netem/player"
	"github.com/vipeer-cdn/vipeer/netem/workload"
	"github.com/vipeer-cdn/vipeer/node/edge"
)

const (
	oldSigningKey = "{id: old, secret: the-old-secret-of-more-than-32-bytes}"
	newSigningKey = "{id: new, secret: the-new-secret-of-more-than-32-bytes}"

	// A viewing is so many segments of a second. The titles' popularity follows Zipf's law.
	viewingSegments, segmentBytes, films = 6, 250_000, 1000
	liveSegments                         = 600
	arrivalPeriod                        = 100 * time.Millisecond
)

// catalogue has a live channel as its title 0, and then the films.
func catalogue() *workload.Trace {
	trace := &workload.Trace{}
	for i := range films + 1 {
		title := workload.Title{Path: fmt.Sprintf("t/%d/", i), Segments: viewingSegments, Seconds: 1, Bitrates: []int64{8 * segmentBytes}, First: int32(len(trace.Objects))}
		if title.Live = i == 0; title.Live {
			title.Segments = liveSegments
		}
		for n := range title.Segments {
			trace.Objects = append(trace.Objects, workload.Object{Path: fmt.Sprintf("%s0/%d.m4s", title.Path, n), Bytes: segmentBytes})
		}
		trace.Titles = append(trace.Titles, title)
	}
	return trace
}

// A service is a fleet with signed URLs, its origin, and what its viewers have seen.
type service struct {
	*deployment
	origin *origin.Origin
	token  atomic.Pointer[signedViewings]

	viewings, retries, stalls, bytes atomic.Int64
}

// signedViewings is a token, and those who use it.
type signedViewings struct {
	token    string
	watching atomic.Int64
}

// startService gives every node a disk, and each edge the viewers at some loopback addresses.
func startService(t *testing.T, trace *workload.Trace, epoch time.Time) *service {
	s := &service{origin: origin.New(trace, epoch)}
	server := httptest.NewServer(s.origin)
	t.Cleanup(server.Close)
	layout := strings.NewReplacer(
		"ram: 32MiB", "ram: 64MiB, disk: 16MiB", "disk: 64MiB", "disk: 16MiB", "127.0.0.0/8", "127.1.0.0/16", "10.2.", "127.2.", "10.3.", "127.3.",
	).Replace(testnet.WithService(testnet.Operated, "access: {keys: ["+oldSigningKey+"]}"))
	s.deployment = deploy(t, "steering_interval: 1s\n"+layout, server.URL)
	s.startAll()
	s.sign()
	return s
}

// sign has new viewers get a token of the first key, and returns the earlier one.
func (s *service) sign() *signedViewings {
	var signed struct{ Token string }
	s.must(s.operate(&signed, "sign", "/t/0/"+origin.ManifestName, "--scope", "/t/"))
	return s.token.Swap(&signedViewings{token: signed.Token})
}

func (s *service) watch(viewer, title, first int) {
	signed := s.token.Load()
	signed.watching.Add(1)
	defer signed.watching.Add(-1)
	home := &net.TCPAddr{IP: net.IPv4(127, byte(1+viewer%3), byte(viewer/250), byte(1+viewer%250))}
	transport := &http.Transport{DialContext: (&net.Dialer{LocalAddr: home}).DialContext}
	defer transport.CloseIdleConnections()
	p := player.Player{
		Client: &http.Client{Transport: transport}, First: first, Segments: viewingSegments,
		Check: func(url string, body io.Reader) error {
			path, _, _ := strings.Cut(url[strings.LastIndex(url, "/t/")+1:], "?")
			return s.origin.CheckWhole(path, body)
		},
		Observe: func(d player.Download, again bool) {
			if s.bytes.Add(d.Bytes); again {
				s.retries.Add(1)
			}
		},
	}
	for _, tracker := range [][]string{{"pop", "pop2"}, {"pop2", "pop"}}[viewer%2] {
		p.Manifests = append(p.Manifests, fmt.Sprintf("%s%s%s/t/%d/%s", s.Node(tracker).PlayerURL(false), edge.TokenPath, signed.token, title, origin.ManifestName))
	}
	report, err := p.Play(context.Background())
	if err != nil || report.Segments != viewingSegments {
		s.t.Errorf("viewer %d got %d segments of title %d: %v", viewer, report.Segments, title, err)
	}
	s.viewings.Add(1)
	s.stalls.Add(int64(report.Stalls))
}

// arrive sends the same viewers to each service, until stop is called.
func arrive(epoch time.Time, services ...*service) (stop func()) {
	var viewers sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	viewers.Go(func() {
		popular := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, films-1)
		for viewer := 0; player.Sleep(ctx, arrivalPeriod); viewer++ {
			title, first := 1+int(popular.Uint64()), 0
			if viewer%4 == 0 { // These fetch a segment each second, and so are under way at every step.
				title, first = 0, int(time.Since(epoch).Seconds())
			}
			for _, s := range services {
				viewers.Go(func() { s.watch(viewer, title, first) })
			}
		}
	})
	return sync.OnceFunc(func() {
		cancel()
		viewers.Wait()
	})
}

// useSigningKeys changes the fleet file everywhere, one node after the other.
func (s *service) useSigningKeys(keys ...string) {
	text := strings.Replace(s.text, oldSigningKey, strings.Join(keys, ", "), 1)
	for _, name := range s.Names() {
		s.give(name, text)
		s.hangUp(name)
	}
	s.give("", text) // The operator's copy.
}

func (s *service) restart(name string) {
	drain := []string{"drain", name, "--wait", "--timeout", "15s"}
	if s.Node(name).Is(fleet.Tracker) { // These players go on asking it, until they must try the other.
		drain = drain[:2]
	}
	s.must(s.operate(new(any), drain...))
	s.must(s.processes[name].stop())
	s.start(name)
	testnet.Eventually(s.t, "the drain is undone", func() bool { return s.operate(new(any), "drain", name, "--undo", "--via", name) == nil })
	s.awaitWell()
}

func TestRestartingEveryNodeAndRotatingEveryKeyFailsNoPlayback(t *testing.T) {
	if os.Getenv("VIPEER_HEAVY") == "" {
		t.Skip("set VIPEER_HEAVY=1")
	}
	trace, epoch := catalogue(), time.Now().Add(-10*time.Second)
	calm, s := startService(t, trace, epoch), startService(t, trace, epoch)
	began, stop := time.Now(), arrive(epoch, calm, s)
	defer stop()
	time.Sleep(15 * time.Second) // So that the stores are full, and keep few second copies.

	s.useSigningKeys(oldSigningKey, newSigningKey)
	s.useSigningKeys(newSigningKey, oldSigningKey)
	old := s.sign()
	s.keys("rotate")
	names := s.Names()
	for i, name := range names { // Half of the nodes restart with new keys among old, and half the other way round.
		s.update(names[len(names)-1-i])
		s.restart(name)
		_, usual := calm.origin.Sent()
		_, sent := s.origin.Sent()
		t.Logf("%-8s is back at %2.0f s: %.1f MB from the origin against %.1f", name, time.Since(began).Seconds(), float64(sent)/1e6, float64(usual)/1e6)
	}
	s.keys("renew") // Links then have certificates of both authorities when the old one goes.
	s.update(names...)
	s.awaitCurrent()
	s.keys("finish")
	s.update(names...)
	s.awaitCurrent()
	testnet.Eventually(t, "the old signing key's viewers have left", func() bool { return old.watching.Load() == 0 })
	s.useSigningKeys(newSigningKey)
	s.viewer("edge").Get(edge.TokenPath+old.token+"/t/1/0/0.m4s").Want(403, nil)
	time.Sleep(4 * time.Second) // Connections from before the rotation are made anew by then.
	s.awaitWell()
	stop()

	_, usual := calm.origin.Sent()
	_, sent := s.origin.Sent()
	more := 100 * (float64(sent)/float64(usual) - 1)
	for name, s := range map[string]*service{"undisturbed": calm, "disturbed": s} {
		_, sent := s.origin.Sent()
		t.Logf("%s: %d viewings, %d MB, %d retries, %d stalls; %.1f MB from the origin", name, s.viewings.Load(), s.bytes.Load()/1e6, s.retries.Load(), s.stalls.Load(), float64(sent)/1e6)
	}
	if t.Logf("%.1f%% more origin bytes", more); more >= 5 {
		t.Error("that is 5% or more")
	}
}
