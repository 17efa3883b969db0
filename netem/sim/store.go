package sim

import (
	"fmt"
	"math"

	"github.com/vipeer-cdn/vipeer/contentstore/policy"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

const (
	// Objects are cut into pieces of one chunk, or of as many as leave the smallest
	// store with leastPieces. The chunks of a piece share their fate anyway.
	leastPieces, largestPiece = 256, 1 << 30
	mostPieces                = 200_000_000
)

// A catalogue is the pieces of all objects.
type catalogue struct {
	pieceSize, typical int64
	pieces             []piece
	first              []int32 // By object, unless each is one piece.
	prefix             string
	preloaded          int32 // Only there to be written.
}

// A piece fits one line of the CPU's cache.
type piece struct {
	// holders has the bit of each host that stores it. Past 64 hosts, bits are
	// shared, and are never cleared.
	holders   uint64
	rendition uint64
	pending   *fill
	target    fib.Target
	agreement int32 // Of the hosts for which target holds.
	object    int32
	index     int32
	size      int32
	live      bool
	release   bool
	fetched   bool
	_         [8]byte
}

func (n *network) cutObjects() error {
	smallest := int64(math.MaxInt64)
	for _, h := range n.hosts {
		if h.Caches() {
			smallest = min(smallest, h.Capacity())
		}
	}
	n.pieceSize = min(max(smallest/leastPieces/ccn.ChunkSize, 1)*ccn.ChunkSize, largestPiece)
	var count, bytes int64
	for _, o := range n.Trace.Objects {
		if count, bytes = count+n.piecesOf(o.Bytes), bytes+o.Bytes; count > mostPieces {
			return fmt.Errorf("the objects have more than %d pieces of %d MiB, which is the limit; make them smaller", mostPieces, n.pieceSize>>20)
		}
	}
	n.pieces, n.typical, n.prefix = make([]piece, 0, count), max(bytes/max(count, 1), ccn.ChunkSize), ccn.ServicePrefix(n.Fleet.Services[0].Name)
	for i, o := range n.Trace.Objects {
		if int(count) > len(n.Trace.Objects) {
			n.first = append(n.first, int32(len(n.pieces)))
		}
		for number := range n.piecesOf(o.Bytes) {
			size := int32(min(o.Bytes-number*n.pieceSize, n.pieceSize))
			n.pieces = append(n.pieces, piece{object: int32(i), index: int32(len(n.pieces)), size: size, live: o.Live, release: o.Release})
		}
	}
	return nil
}

func (c *catalogue) firstPiece(object int32) int32 {
	if c.first == nil {
		return object
	}
	return c.first[object]
}

func (c *catalogue) piecesOf(bytes int64) int64 {
	if bytes <= c.pieceSize {
		return 1
	}
	return (bytes-1)/c.pieceSize + 1
}

// locate looks a piece up in a host's routes, if no host that agrees has done so.
func (n *network) locate(h *host, p *piece) {
	if p.agreement != h.agreement {
		name := ccn.Name(n.prefix + n.Trace.Objects[p.object].Path)
		p.target, p.agreement, p.rendition = h.rules.FIB.Target(name), h.agreement, name.Rendition()
	}
}

// key is another for each seed, like a daemon's for each store.
func (n *network) key(piece int32) uint64 { return rendezvous.Mix(n.Seed) + uint64(piece) }

// A store has the daemon's policy, and names in place of bytes.
type store struct {
	policy *policy.Policy
	bit    uint64
	ids    map[int32]policy.ID // By piece.
	copies []stored            // By ID.
	unused []policy.ID
}

type stored struct {
	whole float64 // When its last byte has arrived.
	piece int32
}

func (n *network) emptyStore(h *host) {
	config := n.layout.Policy(h.Node)
	config.Typical = n.typical
	h.store = store{policy: policy.New(config), bit: 1 << (h.index % 64), ids: map[int32]policy.ID{}}
}

func (s *store) find(p *piece) (policy.ID, bool) {
	if p.holders&s.bit == 0 {
		return 0, false
	}
	id, ok := s.ids[p.index]
	return id, ok
}

func (n *network) admit(h *host, p *piece, d policy.Demand, whole float64) bool {
	size := max(int64(p.size), 1)
	losers, admitted := h.policy.Offer(d, size)
	if !admitted {
		return false
	}
	for _, id := range losers {
		gone := h.copies[id].piece
		h.policy.Remove(id, n.key(gone))
		delete(h.ids, gone)
		if h.unused = append(h.unused, id); len(n.hosts) <= 64 {
			n.pieces[gone].holders &^= h.bit
		}
	}
	id := policy.ID(len(h.copies))
	if last := len(h.unused) - 1; last >= 0 {
		id, h.unused = h.unused[last], h.unused[:last]
	} else {
		h.copies = append(h.copies, stored{})
	}
	h.policy.Add(id, d, size)
	h.copies[id], h.ids[p.index], p.holders = stored{whole, p.index}, id, p.holders|h.bit
	h.result.WrittenBytes += int64(p.size)
	return true
}
