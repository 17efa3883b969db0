package chunk

import (
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// idleBlocks is how long memory for whole chunks is kept without being used.
const idleBlocks = 2 * time.Second

// blocks is the memory for whole chunks. It lies outside the garbage collector's
// heap, in huge pages: a direct write then hands the device one range of memory
// in place of 256.
var blocks struct {
	sync.Mutex
	warm, cold []*[]byte // Free ones, with their pages and without.
	untouched  int       // The fewest that were warm since the last trim.
	resident   int64
	trimming   bool
}

// OffHeap returns the bytes of memory that the garbage collector does not know of.
func OffHeap() int64 {
	blocks.Lock()
	defer blocks.Unlock()
	return blocks.resident
}

func takeBlock() (block *[]byte) {
	blocks.Lock()
	defer blocks.Unlock()
	if last := len(blocks.warm) - 1; last >= 0 {
		block, blocks.warm, blocks.untouched = blocks.warm[last], blocks.warm[:last], min(blocks.untouched, last)
		return block
	}
	if len(blocks.cold) == 0 {
		blocks.cold = mapBlocks()
	}
	last := len(blocks.cold) - 1
	block, blocks.cold = blocks.cold[last], blocks.cold[:last]
	blocks.resident += ccn.ChunkSize
	return block
}

func mapBlocks() (mapped []*[]byte) {
	const hugePage, count = 2 << 20, 32
	region, err := unix.Mmap(-1, 0, count*ccn.ChunkSize+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		panic("out of memory for chunks: " + err.Error())
	}
	region = region[hugePage-uintptr(unsafe.Pointer(&region[0]))%hugePage:][:count*ccn.ChunkSize]
	preferHugePages(region)
	for block := range slices.Chunk(region, ccn.ChunkSize) {
		mapped = append(mapped, &block)
	}
	return mapped
}

func returnBlock(block *[]byte) {
	blocks.Lock()
	defer blocks.Unlock()
	if blocks.warm = append(blocks.warm, block); !blocks.trimming {
		blocks.trimming = true
		time.AfterFunc(idleBlocks, trimBlocks)
	}
}

// trimBlocks gives the system back the pages that nobody has needed of late.
func trimBlocks() {
	blocks.Lock()
	idle := slices.Clone(blocks.warm[:blocks.untouched])
	blocks.warm = slices.Delete(blocks.warm, 0, len(idle))
	blocks.untouched = len(blocks.warm)
	if blocks.trimming = len(blocks.warm) > 0; blocks.trimming {
		time.AfterFunc(idleBlocks, trimBlocks)
	}
	blocks.Unlock()
	for _, block := range idle {
		_ = unix.Madvise(*block, unix.MADV_DONTNEED)
	}
	blocks.Lock()
	defer blocks.Unlock()
	blocks.cold, blocks.resident = append(blocks.cold, idle...), blocks.resident-int64(len(idle))*ccn.ChunkSize
}
