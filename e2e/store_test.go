package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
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

// A cache is one node, which can be started again and again.
type cache struct {
	site
	t      *testing.T
	origin *testnet.Origin
	dir    string
	args   []string
}

func newCache(t *testing.T, flags ...string) *cache {
	a, origin := freeAddresses(t, 2), testnet.NewOrigin(t)
	c := &cache{site: siteAt(t, a[0], a[1]), t: t, origin: origin, dir: t.TempDir()}
	c.args = append([]string{"serve", "--origin", origin.URL, "--listen", a[0], "--admin", a[1]}, flags...)
	c.start()
	return c
}

func (c *cache) start() {
	c.process = start(c.t, c.dir, c.args...)
	c.awaitReady(c.t)
}

func (c *cache) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

func (c *cache) folder() string { return filepath.Join(c.dir, "state", "vipeer", "store") }

func (c *cache) diskUse() (bytes int64) {
	_ = filepath.Walk(c.folder(), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}

func objectNumber(i int) string {
	return testnet.Object(fmt.Sprint(i, "x"), []int64{1024, 9000, 70_000, 400_000, 1_200_000}[i%5])
}

// setting returns a number from the environment, for runs longer than the usual.
func setting(name string, usual int) int {
	_, _ = fmt.Sscan(os.Getenv(name), &usual)
	return usual
}

func TestKilledUnderLoadANodeServesRightBytesAndKeepsWhatItStored(t *testing.T) {
	c, random := newCache(t, "--disk", "20GiB"), rand.New(rand.NewPCG(1, 2))
	var mu sync.Mutex
	var stored []int // By the time of the next kill, each has had a second to be written.
	var next atomic.Int64
	for range setting("VIPEER_KILLS", 3) {
		var fetched []int
		var killed atomic.Bool
		var viewers sync.WaitGroup
		settled := time.Now().Add(150 * time.Millisecond)
		for range 4 {
			viewers.Go(func() {
				for !killed.Load() {
					i := int(next.Add(1))
					r, body := c.players.Get(objectNumber(i)), testnet.Body(objectNumber(i))
					if !bytes.HasPrefix(body, r.Bytes) || r.Err == nil && len(r.Bytes) != len(body) {
						t.Errorf("%s: wrong bytes", objectNumber(i))
					}
					if mu.Lock(); r.Err == nil && time.Now().Before(settled) && len(fetched) < 20 {
						fetched = append(fetched, i)
					}
					mu.Unlock()
					time.Sleep(10 * time.Millisecond)
				}
			})
		}
		time.Sleep(time.Until(settled) + time.Second + time.Duration(random.IntN(50_000))*time.Microsecond)
		c.kill()
		killed.Store(true)
		viewers.Wait()
		c.start()

		stored = append(stored, fetched...)
		for _, i := range fetched {
			c.players.Fetch(objectNumber(i)).WantStatus("hit")
		}
		for i := range 20 { // These were under way.
			c.players.Fetch(objectNumber(max(0, int(next.Load())-i)))
		}
	}
	for _, i := range stored {
		c.players.Fetch(objectNumber(i)).WantStatus("hit")
	}
	if stdout, _, err := run(c.dir, "store", "verify"); err != nil || len(stored) == 0 {
		t.Errorf("%d objects were checked; verify says %s", len(stored), stdout)
	}
}

func TestANodeSaysWhatItFindsOfADamagedStoreAndServesRightBytes(t *testing.T) {
	c := newCache(t, "--disk", "1GiB")
	for i := range 50 {
		c.players.Fetch(objectNumber(i))
	}
	if _, stderr, err := run(c.dir, "serve", "--origin", c.origin.URL, "--listen", "127.0.0.1:0", "--disk", "1GiB"); err == nil || !strings.Contains(stderr, "another process is using it") {
		t.Errorf("a second node on the folder: %v, %s", err, stderr)
	}
	_ = c.stop()
	var listed struct{ Objects []struct{ Name string } }
	if stdout, _, _ := run(c.dir, "store", "list", "--json", "/default/objects/1024/"); json.Unmarshal([]byte(stdout), &listed) != nil || len(listed.Objects) != 10 {
		t.Errorf("list printed %s", stdout)
	}
	if stdout, _, _ := run(c.dir, "store", "size"); !strings.Contains(strings.Join(strings.Fields(stdout), " "), "store 50 60 16 MiB") {
		t.Errorf("size printed %s", stdout)
	}

	slots, _ := os.OpenFile(filepath.Join(c.folder(), "slots-0001"), os.O_RDWR, 0)
	info, _ := slots.Stat()
	_, _ = slots.WriteAt([]byte("rot"), 100)
	_, _, _ = slots.Truncate(info.Size()*3/4), slots.Close(), os.Remove(filepath.Join(c.folder(), "index"))
	if stdout, _, err := run(c.dir, "store", "verify"); err == nil || !strings.Contains(stdout, "1 damaged") {
		t.Errorf("verify: %v, %s", err, stdout)
	}
	c.start()
	for range 2 {
		for i := range 50 {
			c.players.Fetch(objectNumber(i))
		}
	}
	if log := c.stderr.String(); !strings.Contains(log, "index=missing") || !strings.Contains(log, "damaged record") || len(c.origin.Requests("/")) > 70 {
		t.Errorf("%d origin requests, and the log:\n%s", len(c.origin.Requests("/")), log)
	}
}

func TestTheFilesKeepToDiskWhileTheCacheTurnsOver(t *testing.T) {
	const capacity = 16 << 20
	c := newCache(t, "--disk", "16MiB", "--eviction", "lru")
	var viewers sync.WaitGroup
	for v := range 4 {
		viewers.Go(func() {
			for i := range 120 {
				if c.players.Fetch(objectNumber(4*i + v)); c.diskUse() > capacity {
					t.Errorf("the files take %d bytes", c.diskUse())
				}
			}
		})
	}
	viewers.Wait()
	if _ = c.stop(); c.diskUse() > capacity || c.diskUse() < capacity*3/4 {
		t.Errorf("in the end the files take %d bytes", c.diskUse())
	}
}
