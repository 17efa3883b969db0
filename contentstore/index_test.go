package contentstore

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTheIndexKeepsToItsMemoryWhenEveryChunkHasItsOwnHead(t *testing.T) {
	for _, n := range []uint32{131_000, 132_000, 200_000} { // Its tables double in between.
		l := &loader{volume: newVolume(&Store{}, Volume{Capacity: 1 << 30}, 1)}
		before := liveHeap()
		for i := range n {
			id := objectID{tag: rendezvous.Mix(uint64(i)) | 1, name: uint32(rendezvous.Mix(uint64(i)) >> 32)}
			l.adopt(entry{record: record{id, headNumber, place{1 + 12*i, 300}}})
			l.adopt(entry{record: record{id, 0, place{4 + 12*i, 1024}}})
		}
		l.claim(nil)
		if each := float64(liveHeap()-before) / float64(n); each > ChunkMemory {
			t.Errorf("with %d chunks, each takes %.1f bytes", n, each)
		}
		runtime.KeepAlive(l)
	}
}

// BenchmarkStartWithAMillionChunks takes about 2 GB of disk, and a minute to fill it.
func BenchmarkStartWithAMillionChunks(b *testing.B) {
	const chunks, capacity = 1_000_000, 4 << 30
	dir := b.TempDir()
	h := open(b, folder(b, dir), capacity)
	for n := range chunks {
		if h.put(item{ccn.Name(fmt.Sprint("/v/", n, "/index.m3u8")), 1, 1024}, 0); n%1000 == 0 {
			h.settle()
		}
	}
	_ = h.stop()
	var memory int64
	for b.Loop() {
		b.StopTimer()
		before := liveHeap()
		b.StartTimer()
		h := open(b, folder(b, dir), capacity)
		b.StopTimer()
		if memory = liveHeap() - before; h.stats().Chunks != chunks {
			b.Fatalf("%+v", h.stats())
		}
		_ = h.stop()
		b.StartTimer()
	}
	b.ReportMetric(float64(memory)/chunks, "memory-B/chunk")
	b.ReportMetric(float64(blocksIn(dir))/chunks, "disk-B/chunk")
}
