package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

// dribble answers with pauses, so that every fault finds transfers under way.
type dribble struct{ http.ResponseWriter }

func (w dribble) Write(p []byte) (int, error) {
	time.Sleep(2 * time.Millisecond)
	testnet.Send(w.ResponseWriter, p)
	return len(p), nil
}

var objectCount atomic.Int64

// underLoad has viewers at two edges fetch and check cold objects while something
// happens. It returns how many they fetched, and the longest that one took.
func underLoad(d *deployment, happen func()) (fetched int, longest time.Duration) {
	var mu sync.Mutex
	var stop atomic.Bool
	var viewers sync.WaitGroup
	for i := range 16 {
		v := d.viewer([]string{"edge", "edge2"}[i%2])
		viewers.Go(func() {
			for ; !stop.Load(); time.Sleep(20 * time.Millisecond) {
				number := objectCount.Add(1) / 2 // Each is asked for twice, at about the same time.
				path, size := fmt.Sprint("/cold/", number), coldSize(number)
				began := time.Now()
				reply := v.Get(path)
				took := time.Since(began)
				reply.Want(200, testnet.Content(path).Bytes(0, size))
				mu.Lock()
				fetched, longest = fetched+1, max(longest, took)
				mu.Unlock()
			}
		})
	}
	time.Sleep(500 * time.Millisecond)
	happen()
	stop.Store(true)
	viewers.Wait()
	return fetched, longest
}

func coldSize(number int64) int64 {
	return []int64{2000, 60_000, 300_000, 60_000, 1<<20 + 200_000}[number%5]
}

// A fault begins, and returns what ends it.
type fault struct {
	name  string
	quick bool // It is part of every run.
	begin func() (end func())
}

func faultsOf(d *deployment, relays map[string]*relay) (all []fault) {
	for _, victim := range [][2]string{{"a core", "core"}, {"a home", "edge3"}, {"a PoP", "pop"}, {"the other PoP", "pop2"}} {
		what, name := victim[0], victim[1]
		all = append(all, fault{"kill " + what, name == "core", func() func() {
			d.kill(name)
			return func() { d.start(name) }
		}}, fault{"freeze " + what, name == "pop", func() func() {
			_ = d.processes[name].Process.Signal(syscall.SIGSTOP)
			return func() { _ = d.processes[name].Process.Signal(syscall.SIGCONT) }
		}})
	}
	for _, edge := range []string{"edge", "edge2"} {
		all = append(all, fault{"silence the link of " + edge, edge == "edge2", func() func() {
			relays[edge].losing.Store(true)
			return func() { relays[edge].losing.Store(false) }
		}})
	}
	return all
}

func startRedundant(t *testing.T, control string) (*deployment, []fault) {
	origin := testnet.NewOrigin(t)
	origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		var number int64
		_, _ = fmt.Sscanf(r.URL.Path, "/cold/%d", &number)
		testnet.Content(r.URL.Path).Serve(dribble{w}, r, coldSize(number))
	})
	d, relays := deploy(t, strings.Replace(testnet.Operated, "control: ANY", "control: "+control, 1), origin.URL), map[string]*relay{}
	for _, edge := range []string{"edge", "edge2"} { // The one dials the core by QUIC, the other by TLS.
		core := string(d.Node("core").Peer)
		relays[edge] = newRelay(t, core)
		d.give(edge, strings.Replace(d.text, core, relays[edge].address, 1))
	}
	d.startAll()
	return d, faultsOf(d, relays)
}

// survive logs the longest request, which is for the reader to hold against a target.
func survive(t *testing.T, d *deployment, faults []fault) {
	for _, f := range faults {
		if !f.quick && os.Getenv("VIPEER_HEAVY") == "" {
			continue
		}
		var end func()
		fetched, longest := underLoad(d, func() {
			end = f.begin()
			time.Sleep(2500 * time.Millisecond)
		})
		t.Logf("%-32s %4d requests, the longest %.2f s", f.name, fetched, longest.Seconds())
		end()
		if d.awaitWell(); t.Failed() {
			t.Fatal("after: " + f.name)
		}
	}
}

func TestNoRequestFailsWhenANodeOrALinkDoes(t *testing.T) {
	d, faults := startRedundant(t, "ANY")
	survive(t, d, append(faults, fault{"kill NATS", false, func() func() {
		d.kill("control")
		return func() { d.start("control") }
	}}, fault{"kill NATS and a PoP at once", true, func() func() {
		d.kill("control")
		d.kill("pop")
		return func() { d.start("control", "pop") }
	}}))
}

func TestNoRequestFailsOnAClusterThatLosesAServer(t *testing.T) {
	d, faults := startRedundant(t, "[nats://ANY, nats://ANY, nats://ANY]")
	for i := range faults {
		faults[i].quick = false
	}
	var losses []fault
	for _, name := range []string{"nats1", "nats2", "nats3"} { // One of them leads.
		losses = append(losses, fault{"kill " + name + " and purge", name == "nats1", func() func() {
			d.kill(name)
			d.awaitWell()
			d.purge([]string{"/other/*"})
			return func() { d.start(name) }
		}})
	}
	survive(t, d, losses)
	d.kill("nats1")
	survive(t, d, faults)
}
