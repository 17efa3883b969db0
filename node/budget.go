package node

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/edge"
)

// A budget divides a node's memory, in bytes. In all it may take its `ram`, a
// quarter more, and 64 MiB. What the parts leave of that is for connections and
// for the garbage collector.
type budget struct {
	files   int64 // A store in memory, with its index.
	copies  int64 // Heads and small bodies, ready to send.
	buffers int64 // Chunks in transit.
	index   int64
	sketch  int64
	pieces  int64 // Copies for TLS, beyond those that every node has room for.
	total   int64
}

func budgetOf(n *fleet.Node) budget {
	ram := int64(n.RAM)
	b := budget{files: ram, copies: ram/16 + 1<<20, buffers: ram/16 + 12<<20, index: ram / 16, sketch: ram / 64, pieces: ram / 64}
	if n.HasDisk() {
		b = budget{copies: ram/8 + 1<<20, buffers: ram/4 + 14<<20, index: ram * 5 / 8, sketch: ram / 16, pieces: ram / 8}
	}
	b.total = ram + ram/4 + 64<<20
	return b
}

// Notes returns what is valid in a fleet file, but may not do what was meant.
func Notes(f *fleet.Fleet, names []string) []string {
	notes := []string{}
	if (len(f.With(fleet.Worker)) > 0 || f.Gives("planning") || f.Gives("scheduler")) && !f.Plans() {
		notes = append(notes, "workers, planning and scheduler have no effect without a control plane and a planner")
	}
	for _, name := range names {
		n := f.Node(name)
		if chunks := budgetOf(n).index / contentstore.ChunkMemory; n.HasDisk() && chunks < n.Capacity()/ccn.ChunkSize {
			notes = append(notes, fmt.Sprintf("node %s has the ram to index only %d chunks, or %d GiB of its disk; give it 256MiB or more for each TiB",
				name, chunks, chunks>>10))
		}
	}
	return notes
}

// KeepWithinMemory has the garbage collector keep the process within the budgets
// of its nodes, until the returned function is called. GOMEMLIMIT overrides it.
//
// A fixed limit would make the collector run without pause once connections alone
// need more, so the limit stays a little above what is in use.
func KeepWithinMemory(f *fleet.Fleet, names []string) (stop func()) {
	const program = 36 << 20 // Its code, which the collector does not count, and a margin.
	allowed, pieces := int64(-program), int64(0)
	for _, name := range names {
		b := budgetOf(f.Node(name))
		pieces += b.pieces
		if allowed += b.total - b.files; f.ControlHost() == f.Node(name) {
			allowed += control.ServerMemory
		}
	}
	if edge.SpareForPieces(pieces); os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	releaseCode()
	// Chunks in transit lie outside the heap, and a crowd brings them faster than a tick.
	const burst = 16 << 20
	debug.SetMemoryLimit(allowed - burst)
	ticker, done := time.NewTicker(100*time.Millisecond), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for limit := allowed - burst; ; {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			inUse := memoryInUse()
			if next := max(allowed-max(burst, chunk.OffHeap()), inUse+inUse/8+4<<20); next != limit {
				limit = next
				debug.SetMemoryLimit(limit)
			}
		}
	}()
	return func() { close(done) }
}

// memoryInUse returns what counts towards the collector's limit, but for garbage and free room in the heap.
func memoryInUse() int64 {
	const heap = "/memory/classes/heap/"
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: heap + "objects:bytes"}, {Name: heap + "unused:bytes"}, {Name: heap + "free:bytes"}, {Name: heap + "released:bytes"},
	}
	metrics.Read(samples)
	inUse := samples[0].Value.Uint64() + samples[1].Value.Uint64()
	for _, sample := range samples[2:] {
		inUse -= sample.Value.Uint64()
	}
	return int64(inUse)
}
