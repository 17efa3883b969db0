package contentstore

import (
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

func TestADeviceThatHangsAtTheStartJoinsInLater(t *testing.T) {
	disk, thaw := newSimDisk(), make(chan struct{})
	disk.setFault(func(string) error {
		<-thaw
		return nil
	})
	h, c := &harness{t: t, pool: chunk.NewPool(1 << 30), log: &testLog{}}, config(disk, 8*MiB)
	c.Log = slog.New(slog.NewTextHandler(h.log, nil))
	h.Store, _ = Open(c)
	defer func() { _ = h.Close() }()
	a := item{"/a/b", 1, MiB}
	if h.wantLog("does not answer"); h.put(a, 0) {
		t.Error("it took a chunk")
	}
	close(thaw)
	h.AwaitLoaded(t.Context())
	if h.store(a); h.hits(a) != 1 {
		t.Error("it stores nothing")
	}
}

func TestAFormatFileThatIsLostWhileRunningIsWrittenAgain(t *testing.T) {
	dir, a := t.TempDir(), item{"/a/b", 1, MiB}
	h := open(t, folder(t, dir), 8*MiB)
	h.store(a)
	_ = os.Remove(filepath.Join(dir, formatFile))
	if _ = h.stop(); open(t, folder(t, dir), 8*MiB).hits(a) != 1 {
		t.Error("the store is lost")
	}
}

func TestDamageInThePageCacheIsFoundInAChunkThatIsInUse(t *testing.T) {
	dir, a := t.TempDir(), item{"/a/b", 1, MiB}
	h := open(t, folder(t, dir), 8*MiB)
	if h.store(a); h.hits(a) != 1 {
		t.Fatal("no hit")
	}
	file, _ := os.OpenFile(filepath.Join(dir, fileName(1)), os.O_WRONLY, 0)
	_, _ = file.WriteAt([]byte{^a.chunk(0)[999]}, 999)
	_ = file.Close()
	h.ticks.Add(trustTicks + 1)
	if h.hits(a) != 0 || h.stats().Damaged != 1 {
		t.Error("the damage is not found")
	}
}

func TestADeviceThatFailsAtTheStartIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, items := newSimDisk(), mixed("/v/", 7)
		first := open(t, disk, 64*MiB)
		first.store(items...)
		_ = first.stop()
		disk.setFault(func(string) error { return syscall.EROFS })
		h := open(t, disk, 64*MiB)
		h.wantLog("tries again")
		disk.setFault(nil)
		if time.Sleep(time.Duration(retryAfter+1) * tick); h.hits(items...) != 7 || !h.stats().Writable {
			t.Errorf("%d of 7 hit: %+v", h.hits(items...), h.stats())
		}
	})
}
