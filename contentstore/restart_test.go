package contentstore

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// stopped returns the folder of a store that holds the items.
func stopped(t *testing.T, items []item) string {
	dir := t.TempDir()
	h := open(t, folder(t, dir), 256*MiB)
	h.store(items...)
	if err := h.stop(); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestEverythingHitsAfterACleanStopAndAfterTheIndexIsLost(t *testing.T) {
	items := mixed("/v/", 70)
	dir := stopped(t, items)
	dropped := items[:7]
	for _, step := range []struct {
		harm func(index string) error
		log  string
	}{
		{func(string) error { return nil }, "index=clean objects=70"},
		{os.Remove, "index=missing objects=63 chunks=72"},
		{func(index string) error { return os.Truncate(index, 5000) }, "index=damaged objects=63"},
		{func(index string) error { return flip(index, blockSize+20*entrySize, 2*blockSize+30*entrySize) }, "damaged_entries=2 lost=0 recovered=2"},
		{func(string) error { return flip(filepath.Join(dir, formatFile), 3, 530) }, "format file was damaged"},
	} {
		if err := step.harm(filepath.Join(dir, indexFile)); err != nil {
			t.Fatal(err)
		}
		h := open(t, folder(t, dir), 256*MiB)
		if h.wantLog(step.log); h.hits(items[7:]...) != 63 || h.stats().Damaged > 0 {
			t.Errorf("%s: %d of 63 hit", step.log, h.hits(items[7:]...))
		}
		for _, i := range dropped {
			h.Drop(i.name, i.head().Version)
		}
		_ = h.stop()
	}
}

func flip(path string, offsets ...int64) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	for _, offset := range offsets {
		var b [1]byte
		_, _ = f.ReadAt(b[:], offset)
		b[0] ^= 0x10
		_, _ = f.WriteAt(b[:], offset)
	}
	return f.Close()
}

func TestWhateverIsDoneToTheFilesOnlyRightBytesAreServed(t *testing.T) {
	items := mixed("/v/", 28)
	for seed := range uint64(25) {
		dir, random := stopped(t, items), rand.New(rand.NewPCG(seed, 0))
		files, _ := filepath.Glob(filepath.Join(dir, "*"))
		for _, file := range files {
			switch info, _ := os.Stat(file); random.IntN(8) {
			case 0:
				_ = os.Remove(file)
			case 1:
				_ = os.Truncate(file, random.Int64N(info.Size()))
			case 2, 3, 4:
				for range 1 + random.IntN(40) {
					_ = flip(file, random.Int64N(info.Size()))
				}
			}
		}
		h := open(t, folder(t, dir), 256*MiB)
		h.hits(items...)
		if h.store(items...); h.hits(items...) != len(items) {
			t.Errorf("seed %d: %d of %d hit after they are stored again", seed, h.hits(items...), len(items))
		}
		_ = h.stop()
	}
}

func TestAnInspectionFindsADamagedChunkAndChangesNothing(t *testing.T) {
	dir := stopped(t, []item{{"/v/a", 1, 2 * MiB}, {"/v/b", 1, 10}})
	_ = errors.Join(flip(filepath.Join(dir, fileName(1)), slotStride+100), os.Remove(filepath.Join(dir, indexFile)))
	d, _ := device.Peek(dir)
	i, err := Inspect(d)
	if err != nil {
		t.Fatal(err)
	}
	defer i.Close()
	var bad []string
	for l := range i.All() {
		for number, err := range i.Verify(l) {
			bad = append(bad, fmt.Sprint(l.Name, " ", number, IsGone(err)))
		}
	}
	if _, err := os.Stat(filepath.Join(dir, indexFile)); err == nil || fmt.Sprint(bad) != "[/v/a 1 false]" || i.Bytes != 2*MiB+10 || i.Index != "missing" {
		t.Errorf("damaged: %v in %+v", bad, i)
	}
}

func TestAFolderThatIsInUseOrOfALaterFormatIsRefused(t *testing.T) {
	dir := stopped(t, mixed("/v/", 3))
	d := folder(t, dir)
	if _, err := device.Lock(dir); !errors.Is(err, device.ErrInUse) {
		t.Errorf("a second lock: %v", err)
	}
	_ = os.WriteFile(filepath.Join(dir, formatFile), formatText(FormatVersion+1, 1), 0o600)
	c := config(d, 64*MiB)
	c.Log = slog.Default()
	if _, err := Open(c); err == nil || !strings.Contains(err.Error(), "upgrade") || blocksIn(dir) < 20_000 {
		t.Errorf("a later format: %v", err)
	}
}

func TestASmallerDiskKeepsTheMostValuedThatFit(t *testing.T) {
	for _, size := range []int64{1000, 200_000} {
		var items, valued []item
		for n := range min(4000, 16*MiB/size) {
			if items = append(items, item{ccn.Name(fmt.Sprint("/v/", n, "/a")), 1, size}); n%5 == 0 {
				valued = append(valued, items[n])
			}
		}
		dir := stopped(t, items)
		h := open(t, folder(t, dir), 256*MiB)
		h.hits(valued...)
		half := h.stats().Used / 2
		_ = h.stop()

		h = open(t, folder(t, dir), half)
		kept := h.hits(items...)
		if h.hits(valued...) != len(valued) || kept < len(items)*2/5 {
			t.Errorf("%d of %d are kept, and %d of the %d valued", kept, len(items), h.hits(valued...), len(valued))
		}
		if _ = h.stop(); blocksIn(dir) > half {
			t.Errorf("the files take %d bytes of %d", blocksIn(dir), half)
		}
	}
}

func TestTheValuesOfWhatIsNotStoredSurviveACleanStop(t *testing.T) {
	dir := t.TempDir()
	h := open(t, folder(t, dir), 2*MiB)
	for n := range 10 {
		h.store(item{ccn.Name(fmt.Sprint("/v/", n, "/a")), 1, 300_000})
	}
	for range 3 {
		h.Miss("/v/wanted", 0)
	}
	_ = h.stop()
	if h = open(t, folder(t, dir), 2*MiB); !h.WouldKeep("/v/wanted", 0) || h.WouldKeep("/v/unheard-of", 0) {
		t.Error("the requests before the stop are forgotten")
	}
}

func TestPinsOutlastPopularityAndRestartsUntilTheyAreLifted(t *testing.T) {
	dir, pinned := t.TempDir(), item{"/pinned/a", 1, MiB}
	for run := range 3 {
		c := config(folder(t, dir), 4*MiB)
		if run == 2 {
			c.Standing = func(ccn.Name) Standing { return Standing{Gain: 1} }
		}
		h := openWith(t, c)
		if run == 0 {
			h.store(pinned)
		}
		for run == 2 && h.stats().Pinned > 0 {
			runtime.Gosched()
		}
		for _, i := range mixed(fmt.Sprint("/v/", run), 35) {
			for range 10 * (run + 1) {
				h.Miss(i.name, 0)
			}
			h.store(i)
		}
		if there := h.hits(pinned) == 1; there != (run < 2) {
			t.Errorf("run %d: there: %v", run, there)
		}
		_ = h.stop()
	}
}

func TestObjectsAreSharedAmongVolumesAndFoundWhenOneIsAdded(t *testing.T) {
	items := mixed("/v/", 70)
	c := config(folder(t, stopped(t, items[:35])), 256*MiB)
	c.Volumes = append(c.Volumes, Volume{"b", folder(t, t.TempDir()), 256 * MiB})
	h := openWith(t, c)
	if h.store(items[35:]...); h.hits(items...) != 70 || h.Stats()[1].Objects < 8 || h.Stats()[1].Objects > 27 {
		t.Errorf("%d of 70 hit: %+v", h.hits(items...), h.Stats())
	}
}

func TestPlaylistsAndPartsOfHugeFilesAreStoredWithoutWaste(t *testing.T) {
	dir := t.TempDir()
	h := open(t, folder(t, dir), 32*MiB)
	for n := range 2000 {
		h.store(item{ccn.Name(fmt.Sprint("/v/channel-", n, "/index.m3u8")), 1, 1024})
	}
	playlists := blocksIn(dir)
	film := item{"/v/film.mp4", 1, 50e9}
	for _, number := range []int64{0, 20_000, ccn.Chunks(film.length) - 1} {
		if h.put(film, number); !h.get(film, number) {
			t.Errorf("chunk %d does not hit", number)
		}
	}
	if h.settle(); playlists > 2000*1500 || blocksIn(dir)-playlists > 3*MiB {
		t.Errorf("a playlist takes %d bytes, and three chunks %d", playlists/2000, blocksIn(dir)-playlists)
	}
}

func FuzzStoredBytes(f *testing.F) {
	f.Add(formatText(FormatVersion, 1)[:sectorSize])
	f.Add(encodeHead("/v/a", item{}.head(), item{}.head().Born))
	f.Fuzz(func(t *testing.T, b []byte) {
		_, _ = parseFormat(b)
		if _, head, err := decodeHead(b); err == nil && head == nil {
			t.Error("no head and no error")
		}
		if len(b) >= labelSize {
			entry, label := slices.Clone(b[:entrySize]), slices.Clone(b[:labelSize])
			seal(1, entry) // Or no input would get past the checksums.
			le.PutUint64(label[32:], xxh3.HashSeed(label[:32], 1))
			e, entryOK := parseEntry(1, entry)
			r, _, labelOK := parseLabel(1, label)
			if _, ok := parseHeader(1, entry); !ok {
				t.Error("a sealed header is refused")
			}
			if entryOK && e.at.size > ccn.ChunkSize || labelOK && r.at.size > ccn.ChunkSize {
				t.Error("a record larger than a chunk")
			}
		}
	})
}

func TestChunksOfAnySizeCanBeWrittenPastThePageCache(t *testing.T) {
	h := open(t, folder(t, t.TempDir()), 64*MiB)
	h.volumes[0].flood = flood{level: floodBurst, last: time.Now().Add(time.Hour)}
	for _, size := range []int64{leastDirect, leastDirect + 1, 300*1024 - labelSize, 300*1024 - labelSize + 1, MiB - 1, MiB} {
		i := item{ccn.Name(fmt.Sprint("/v/", size)), 1, size}
		if h.store(i); h.hits(i) != 1 {
			t.Errorf("%d bytes: no hit", size)
		}
	}
}
