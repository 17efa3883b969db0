package node

import "github.com/vipeer-cdn/vipeer/internal/fleet"

// A budget divides a node's memory, in bytes. A node without a disk spends its
// whole `ram` on the store's files, and the rest comes on top of that.
type budget struct {
	copies      int64 // Heads and small bodies, ready to send.
	buffers     int64 // Chunks in transit, before complete ones are dropped,
	mostBuffers int64 // and before new ones are refused.
	backlog     int64 // Of those, the ones that wait to be written.
}

func budgetOf(n *fleet.Node) budget {
	ram := int64(n.RAM)
	b := budget{copies: max(ram/16, 1<<20), buffers: ram/16 + 24<<20}
	if n.Disk > 0 {
		b.copies, b.buffers = max(ram/4, 1<<20), ram/2+24<<20
	}
	b.mostBuffers, b.backlog = b.buffers+1<<30, 4*b.buffers
	return b
}
