package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/netem/player"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

var stormEdges = []string{"edge", "edge2", "edge3"}

// A storm is a fleet of processes under faults, and viewers who check all that they get.
type storm struct {
	*deployment
	random    *rand.Rand
	origin    *changingOrigin
	server    *httptest.Server
	relays    map[string]map[string]*relay // By edge, and by the address behind them.
	disks     map[string]*os.File
	cost      int // Of one link, which reloads change.
	reloadDue bool

	// purged is the oldest version of each object that each edge may serve.
	purged           [3][stormObjects]atomic.Int64
	requests, failed atomic.Int64
}

func startStorm(t *testing.T, seed uint64) *storm {
	s := &storm{random: rand.New(rand.NewPCG(seed, 0)), origin: &changingOrigin{}, relays: map[string]map[string]*relay{}, disks: map[string]*os.File{}, cost: 1}
	s.server = httptest.NewServer(s.origin)
	t.Cleanup(s.server.Close)
	const disk = "disks: [{dir: disk, size: 32MiB}]"
	s.deployment = deploy(t, "home_grace: 2s\n"+strings.NewReplacer(
		"disk: 64MiB", disk, "name: edge2,", "name: edge2, "+disk+",", "name: core,", "name: core, "+disk+",",
	).Replace(testnet.Operated), s.server.URL)
	s.flags = []string{"--pprof", "--grace", "2s"}
	for _, edge := range stormEdges {
		s.relays[edge] = map[string]*relay{}
		for _, address := range []string{string(s.Node("core").Peer), string(s.Node("core2").Peer), s.Control[0]} {
			s.relays[edge][address] = newRelay(t, address)
		}
	}
	for _, name := range s.Names() {
		s.give(name, s.fileOf(name))
	}
	s.mountDisk("edge")
	s.mountDisk("edge2")
	s.startAll()
	return s
}

// watch has viewers ask for objects, in all the ways that they can, while something happens.
func (s *storm) watch(happen func()) {
	ctx, stop := context.WithCancel(context.Background())
	var viewers sync.WaitGroup
	defer viewers.Wait()
	defer stop()
	for i := range 60 {
		v, random := s.viewer(stormEdges[i%3]), rand.New(rand.NewPCG(s.random.Uint64(), 0))
		popular := rand.NewZipf(random, 1.01, 20, stormObjects-1)
		viewers.Go(func() {
			defer v.Transport.(*http.Transport).CloseIdleConnections()
			for !s.t.Failed() && player.Sleep(ctx, 20*time.Millisecond) {
				// Multiplying spreads the popular objects over all kinds.
				if s.requests.Add(1); !s.ask(v, i, int(popular.Uint64()*1237%stormObjects), random) {
					s.failed.Add(1)
				}
			}
		})
	}
	happen()
}

// ask reports whether the response was a success. Any response must be right.
func (s *storm) ask(v *testnet.Viewer, viewer, object int, random *rand.Rand) bool {
	method, oldest := http.MethodGet, s.purged[viewer%3][object].Load()
	if kindOf(object) == shortLived {
		oldest = max(oldest, s.origin.settled[object].Load())
	}
	fields := []string{"Cookie", fmt.Sprint("viewer=", viewer), "Accept-Language", []string{"fr", "de"}[viewer%2]}
	way := random.IntN(100)
	switch {
	case way < 20:
		start := random.Int64N(stormSize(object, s.origin.versions[object].Load()))
		fields = append(fields, "Range", fmt.Sprintf("bytes=%d-%d", start, start+random.Int64N(1<<random.IntN(22))))
	case way < 23:
		method = http.MethodHead
	case way < 25:
		fields = append(fields, "Authorization", fmt.Sprint("Bearer ", viewer))
	}
	r := v.Open(method, stormPath(object), nil, fields...)
	leaves := way == 99 && r.ContentLength > 1
	if way >= 98 && r.ContentLength > 1 {
		r.Take(int(r.ContentLength / 2))
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
	}
	if leaves {
		_ = r.Body.Close()
	} else {
		r.Finish()
	}
	var fault error
	switch r.StatusCode {
	case 0, http.StatusInternalServerError, http.StatusServiceUnavailable:
		return false
	case http.StatusRequestedRangeNotSatisfiable: // An older or newer version is shorter.
		return true
	case http.StatusOK, http.StatusPartialContent:
		fault = judge(r, object, oldest, r.Err == nil && !leaves)
	default:
		fault = fmt.Errorf("that status has no cause")
	}
	if fault != nil {
		s.t.Errorf("%s %s at %s with %q: %v\n%s %v", method, stormPath(object), stormEdges[viewer%3], fields, fault, r.Status, r.Header)
	}
	return r.Err == nil
}

// changeAndPurge changes a folder at the origin, and purges it. The purge holds at once on the
// edges that confirm it, or that are dead. It returns what holds the others to it as well.
func (s *storm) changeAndPurge(dead map[string]bool) (settle func()) {
	folder, versions := s.random.IntN(stormFolders), map[int]int64{}
	args := []string{"purge", fmt.Sprintf("/%d/*", folder)}
	byPath := s.random.IntN(2) == 0
	if byPath {
		args = args[:1]
	}
	for object := folder; object < stormObjects; object += stormFolders {
		if versions[object] = s.origin.change(object); byPath {
			args = append(args, stormPath(object))
		}
	}
	if s.random.IntN(3) == 0 {
		args = append(args, "--stale")
	}
	var result operate.PurgeResult
	s.must(s.operate(&result, args...))
	hold := func(all bool) {
		for _, o := range result.Nodes {
			if edge := slices.Index(stormEdges, o.Node); edge >= 0 && (all || o.State == operate.Done || dead[o.Node]) {
				for object, version := range versions {
					raise(&s.purged[edge][object], version)
				}
			}
		}
	}
	hold(false)
	return func() { hold(true) }
}

// round strikes one or two blows, changes the content meanwhile, and waits until all is mended.
func (s *storm) round(blows []blow, struck map[string]int) {
	var names []string
	var mends []func()
	defer func() {
		for _, mend := range mends {
			mend()
		}
	}()
	requests, failed := s.requests.Load(), s.failed.Load()
	victims, dead := map[string]bool{}, map[string]bool{}
	for range 1 + s.random.IntN(2) {
		b := blows[s.random.IntN(len(blows))]
		if victim := b.victims[s.random.IntN(len(b.victims))]; !victims[victim] {
			victims[victim], names, mends = true, append(names, b.name+" "+victim), append(mends, b.strike(victim))
			dead[victim] = s.processes[victim] != nil && s.processes[victim].ProcessState != nil
			struck[b.name]++
		}
	}
	lasts := time.After(time.Duration(200+s.random.IntN(2500)) * time.Millisecond)
	for range 50 {
		s.origin.change(s.random.IntN(stormObjects))
	}
	settle := func() {}
	if !victims["control"] {
		settle = s.changeAndPurge(dead)
		struck["purge"]++
	}
	<-lasts
	for len(mends) > 0 {
		mend := mends[0]
		mends = mends[1:]
		mend()
	}
	if s.awaitWell(); s.reloadDue {
		s.must(s.operate(new(any), "reload"))
		s.reloadDue = false
	}
	time.Sleep(500 * time.Millisecond)
	s.t.Logf("%-40s %5d requests, %4d failed", strings.Join(names, ", "), s.requests.Load()-requests, s.failed.Load()-failed)
	if settle(); s.t.Failed() {
		s.t.FailNow()
	}
}

// holdings are what an idle node has: goroutines, descriptors and MiB of live heap.
func (s *storm) holdings(t *testing.T, name string) [3]float64 {
	s.server.CloseClientConnections()
	node := siteAt(t, "", string(s.Node(name).Admin))
	defer node.admin.Transport.(*http.Transport).CloseIdleConnections()
	for range 2 { // Pools keep their contents for one collection.
		node.admin.Get("/debug/pprof/heap?gc=1").Want(200, nil)
	}
	return [3]float64{node.metric(t, "go_goroutines", ""), node.metric(t, "process_open_fds", ""), node.metric(t, "go_memstats_heap_alloc_bytes", "") / (1 << 20)}
}

// TestAStorm lasts as long as VIPEER_STORM says. VIPEER_SEED picks its faults.
func TestAStormBringsNoWrongByteNoLeakAndNothingPurged(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("VIPEER_STORM"), "5s"))
	seed, seedErr := strconv.ParseUint(cmp.Or(os.Getenv("VIPEER_SEED"), "1"), 10, 64)
	if err != nil || seedErr != nil {
		t.Fatal(err, seedErr)
	}
	s := startStorm(t, seed)
	calm := func(length time.Duration) int64 {
		failed := s.failed.Load()
		s.watch(func() { time.Sleep(length) })
		return s.failed.Load() - failed
	}
	if failed := calm(min(length/4, 30*time.Second)); failed > 0 {
		t.Fatalf("%d requests have failed before any fault", failed)
	}
	before, struck := map[string][3]float64{}, map[string]int{}
	for _, name := range immortal {
		before[name] = s.holdings(t, name)
	}
	s.watch(func() {
		for blows, end := s.blows(), time.Now().Add(length); time.Now().Before(end); {
			s.round(blows, struck)
		}
	})
	t.Logf("seed %d: %d requests, of which %d failed; %v", seed, s.requests.Load(), s.failed.Load(), struck)

	// What has changed without a purge can fail one response, where a part of it was stored.
	s.purge([]string{"/*"})
	if failed := calm(time.Second); failed > 0 {
		t.Errorf("%d requests have failed after all was mended", failed)
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		was, now := before[name], s.holdings(t, name)
		grown := func() bool { return now[0] > was[0]+5 || now[1] > was[1]+5 || now[2] > was[2]+4 }
		for deadline := time.Now().Add(time.Minute); grown() && time.Now().Before(deadline); now = s.holdings(t, name) {
			time.Sleep(time.Second)
		}
		if t.Logf("%s: goroutines, descriptors and MiB were %.0f, and are %.0f", name, was, now); grown() {
			t.Errorf("it leaks:\n%s", siteAt(t, "", string(s.Node(name).Admin)).admin.Get("/debug/pprof/goroutine?debug=1").Bytes)
		}
	}
}
