package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

// memory returns the most that a process has had resident, and its files in memory.
func (p *process) memory() (peak, files int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &peak)
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Process.Pid))
	for _, fd := range descriptors {
		if target, _ := os.Readlink(fd); strings.HasPrefix(target, "/memfd:") {
			if info, err := os.Stat(fd); err == nil {
				files += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
		}
	}
	return peak << 10, files
}

// crowd has a thousand viewers pause in the middle of objects, ten times more than
// the cache holds, while others read at full speed. Then they all read on.
func crowd(t *testing.T, v *testnet.Viewer, cache int64, meanwhile func()) {
	const size = 2_500_000
	paths, bodies := make([]string, 10*cache/size), map[string][]byte{}
	for i := range paths {
		paths[i] = testnet.Object(fmt.Sprint(i, "x"), size)
		bodies[paths[i]] = testnet.Body(paths[i])
	}
	var paused, all sync.WaitGroup
	var broken atomic.Int32
	resume, turns := make(chan struct{}), make(chan struct{}, 32)
	for i := range 1000 {
		paused.Add(1)
		all.Go(func() {
			path := paths[i%len(paths)]
			r := v.Open("GET", path, nil).Take(10_000)
			paused.Done()
			<-resume
			turns <- struct{}{}
			defer func() { <-turns }()
			if r.Finish(); r.Err != nil || r.StatusCode != 200 {
				broken.Add(1)
			} else if !bytes.Equal(r.Bytes, bodies[path]) {
				t.Errorf("%s: wrong bytes", path)
			}
		})
	}
	paused.Wait()
	for range 100 {
		path := paths[rand.IntN(len(paths))]
		v.Get(path).Want(200, bodies[path])
	}
	meanwhile()
	close(resume)
	if all.Wait(); broken.Load() > 0 {
		t.Errorf("%d responses failed", broken.Load())
	}
}

func TestMemoryHoldsUnderAThousandSlowReaders(t *testing.T) {
	if os.Getenv("VIPEER_HEAVY") == "" {
		t.Skip("VIPEER_HEAVY is not set; this moves 10 GB")
	}
	const ram = 64 << 20
	check := func(t *testing.T, p *process, v *testnet.Viewer) {
		began, files := time.Now(), int64(0)
		crowd(t, v, ram, func() { _, files = p.memory() })
		peak, last := p.memory()
		total, allowed := peak+max(files, last), int64(ram+ram/4+64<<20)
		if t.Logf("%d MiB at the most, of %d allowed; it took %v", total>>20, allowed>>20, time.Since(began)); total > allowed || max(files, last) > ram {
			t.Errorf("%d MiB were resident, and %d MiB in files", peak>>20, max(files, last)>>20)
		}
	}
	for _, flags := range []string{"--ram 64MiB", "--ram 64MiB --disk 64MiB"} {
		t.Run(flags, func(t *testing.T) {
			c := newCache(t, strings.Fields(flags)...)
			check(t, c.process, c.players)
			t.Logf("the origin sent %d MB", c.origin.Sent()/1e6)
		})
	}
	t.Run("behind a link", func(t *testing.T) {
		_, edge := startChain(t, testnet.NewOrigin(t).URL)
		check(t, edge.process, edge.players)
	})
}
