package contentstore

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/purge"
)

const MiB = 1 << 20

type harness struct {
	*Store
	t    testing.TB
	pool *chunk.Pool
	log  *testLog
	stop func() error
}

type testLog struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *testLog) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (h *harness) wantLog(text string) {
	h.t.Helper()
	h.log.Lock()
	defer h.log.Unlock()
	if !strings.Contains(h.log.text.String(), text) {
		h.t.Errorf("the log lacks %q:\n%s", text, &h.log.text)
	}
}

func config(d device.Device, capacity int64) Config {
	purges := purge.NewTable()
	purges.SetCaughtUp()
	return Config{
		Vouched: func(ccn.Name, *ccn.Head) bool { return true },
		Purges:  purges,
		Volumes: []Volume{{"a", d, capacity}}, Copies: MiB, Backlog: 64 * MiB, PinRoom: capacity / 2,
		Standing: func(name ccn.Name) Standing { return Standing{1, true, strings.HasPrefix(string(name), "/pinned/")} },
	}
}

func openWith(t testing.TB, c Config) *harness {
	t.Helper()
	h := &harness{t: t, pool: chunk.NewPool(1 << 30), log: &testLog{}}
	c.Log = slog.New(slog.NewTextHandler(h.log, nil))
	var err error
	if h.Store, err = Open(c); err != nil {
		t.Fatal(err)
	}
	h.AwaitLoaded(t.Context())
	h.stop = sync.OnceValue(h.Close)
	t.Cleanup(func() { _ = h.stop() })
	return h
}

func open(t testing.TB, d device.Device, capacity int64) *harness {
	t.Helper()
	return openWith(t, config(d, capacity))
}

func folder(t testing.TB, dir string) device.Device {
	t.Helper()
	d, err := device.Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func (h *harness) stats() Stats { return h.Stats()[0] }

// An item is one version of an object, whose bytes follow from its fields.
type item struct {
	name    ccn.Name
	version byte
	length  int64
}

var noise = func() []byte {
	b := make([]byte, 2*MiB)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func (i item) head() *ccn.Head {
	return &ccn.Head{
		Status: 200, Header: "Content-Type: video/mp4\r\n", Version: ccn.NewVersion([16]byte{1: i.version}, true),
		Length: i.length, Born: time.Now(), Lifetime: time.Hour,
	}
}

func (i item) chunk(number int64) []byte {
	start := number*7 + int64(i.version)*1009
	for _, c := range []byte(i.name) {
		start = (start*31 + int64(c)) % MiB
	}
	return noise[start:][:i.head().ChunkLength(number)]
}

func (h *harness) put(i item, number int64) bool {
	head := i.head()
	buffer, _ := h.pool.New(head.ChunkLength(number))
	defer buffer.Release()
	h.Miss(i.name, number)
	h.Learn(i.name, head)
	admitted := h.Cache(i.name, head, number, buffer)
	_ = buffer.Fill(bytes.NewReader(i.chunk(number)), nil)
	return admitted
}

// store puts all of an item, and waits until it is written.
func (h *harness) store(items ...item) {
	for _, i := range items {
		for number := range ccn.Chunks(i.length) {
			h.put(i, number)
			h.settle()
		}
	}
}

// hits returns how many of the items are there whole.
func (h *harness) hits(items ...item) (n int) {
	for _, i := range items {
		whole := true
		for number := range ccn.Chunks(i.length) {
			whole = h.get(i, number) && whole
		}
		if whole {
			n++
		}
	}
	return n
}

// mixed returns n items of many sizes.
func mixed(prefix string, n int) (items []item) {
	for i := range n {
		items = append(items, item{ccn.Name(fmt.Sprint(prefix, i, "/a")), 1, []int64{0, 900, 5000, 16_000, 40_000, 300_000, MiB + 9}[i%7]})
	}
	return items
}

// get reports whether a chunk hits, and fails the test if its bytes are wrong.
func (h *harness) get(i item, number int64) bool {
	o := h.FindVersion(i.name, i.head().Version)
	if o == nil {
		return false
	}
	src := o.Open(number, new(Chunk))
	if src == nil {
		return false
	}
	defer src.Release()
	n, complete, err := src.Await(ccn.ChunkSize)
	borrowed := chunk.Borrow(n)
	defer borrowed.Return()
	got := borrowed.Bytes()
	if err != nil || !complete || chunk.Copy(got[:n], src, 0) != nil {
		return false
	}
	if !bytes.Equal(got[:n], i.chunk(number)) {
		h.t.Errorf("%v, chunk %d: wrong bytes", i, number)
	}
	return true
}

func (h *harness) settle() {
	for h.pool.Used() > 0 {
		time.Sleep(20 * time.Microsecond)
	}
}

func blocksIn(dir string) (bytes int64) {
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
	}
	return bytes
}

func TestUnderChurnEveryByteIsRightAndTheBudgetHolds(t *testing.T) {
	const capacity = 12 * MiB
	dir := t.TempDir()
	for _, d := range []device.Device{device.Memory{}, folder(t, dir)} {
		h := open(t, d, capacity)
		var workers sync.WaitGroup
		for seed := range uint64(4) {
			workers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for step := range 2500 {
					n := step/10 + random.IntN(60) // What is popular drifts.
					i := item{ccn.Name(fmt.Sprint("/v/", n, "/a")), byte(step / 400), []int64{0, 900, 5000, 16_000, 40_000, 300_000, 2*MiB + 9}[n%7]}
					if number := random.Int64N(ccn.Chunks(i.length)); !h.get(i, number) {
						h.put(i, number)
					} else if random.IntN(50) == 0 {
						h.Drop(i.name, i.head().Version)
					}
					if used := h.stats().Used; used > capacity {
						t.Errorf("the records take %d bytes", used)
					}
				}
			})
		}
		workers.Wait()
		h.settle()
		if s := h.stats(); s.Evicted < 100 || s.Damaged+s.Failures > 0 || s.Used < capacity/2 || blocksIn(dir) > capacity {
			t.Errorf("%T: %+v, with %d bytes of files", d, s, blocksIn(dir))
		}
	}
}

func TestAChunkCanBeFoundWhileItArrivesAndIsGoneIfItFails(t *testing.T) {
	h, i := open(t, device.Memory{}, 8*MiB), item{"/v/a", 1, 100}
	buffer, _ := h.pool.New(100)
	h.Cache(i.name, i.head(), 0, buffer)
	if o, _ := h.Find(i.name, ""); o == nil || o.Open(0, new(Chunk)) != buffer {
		t.Error("the chunk is not found")
	}
	_ = buffer.Fill(bytes.NewReader(nil), nil)
	if o, _ := h.Find(i.name, ""); o != nil {
		t.Error("a failed fill stays")
	}
}

func TestOneOldVersionStaysForTheResponsesThatBeganWithIt(t *testing.T) {
	h := open(t, device.Memory{}, 8*MiB)
	versions := []item{{"/v/a", 1, 100}, {"/v/a", 2, 100}, {"/v/a", 3, 100}}
	for _, v := range versions {
		h.put(v, 0)
	}
	if o, _ := h.Find("/v/a", ""); o.Head.Version != versions[2].head().Version || !h.get(versions[1], 0) || h.get(versions[0], 0) {
		t.Error("want the newest found, the one before it kept, and the first gone")
	}
}

func TestAReaderOfAnEvictedChunkIsToldSo(t *testing.T) {
	h, i := open(t, device.Memory{}, 8*MiB), item{"/v/a", 1, MiB}
	h.put(i, 0)
	h.settle()
	src := h.FindVersion(i.name, i.head().Version).Open(0, new(Chunk))
	h.Drop(i.name, i.head().Version)
	h.put(item{"/v/b", 1, MiB}, 0)
	h.settle()
	if err := chunk.Copy(make([]byte, 10), src, 0); !errors.Is(err, chunk.ErrTaken) {
		t.Errorf("got %v", err)
	}
}
