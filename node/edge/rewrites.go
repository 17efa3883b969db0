package edge

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A result is what became of a manifest. Results are metric labels.
type result uint8

const (
	rewritten result = iota
	unchanged
	unreadable
	tooLarge
	results
)

var resultNames = [results]string{"rewritten", "unchanged", "unreadable", "too-large"}

// A rewrite is a manifest as some viewers get it. It never changes.
type rewrite struct {
	result        result
	mediaPlaylist bool
	source        [32]byte // The hash of the text that it was made from.

	// Of a rewritten manifest.
	text   []byte
	blanks int        // The stand-ins in text, for which each viewer gets its own prefixes.
	own    ccn.Header // The fields that describe text.
	head   *ccn.Head  // All its fields but Date and CORS.

	// The stored response that was last seen to have that text. A version alone would
	// not do: an origin can change a body and keep its ETag, and a purge must cure that.
	version ccn.Version
	born    time.Time
	purge   uint64
}

func (r *rewrite) isOf(head *ccn.Head) bool {
	return r != nil && r.version == head.Version && r.purge == head.Purge && r.born.Equal(head.Born)
}

// rewrites keeps the latest rewrite for each key, within a number of bytes. It takes
// every new one, and evicts by second chance.
type rewrites struct {
	limit  int
	making singleflight.Group

	mu    sync.RWMutex
	byKey map[string]*keptRewrite
	queue list.List // Of *keptRewrite, the next to go in front.
	bytes int
}

type keptRewrite struct {
	*rewrite
	key   string
	place *list.Element
	used  atomic.Bool
}

func (k *keptRewrite) size() int {
	const bookkeeping = 640
	size := bookkeeping + len(k.key) + cap(k.text) + len(k.own)
	if k.head != nil {
		size += len(k.head.Header)
	}
	return size
}

func newRewrites(limit int) *rewrites {
	return &rewrites{limit: limit, byKey: map[string]*keptRewrite{}}
}

func (c *rewrites) get(key []byte) *rewrite {
	c.mu.RLock()
	defer c.mu.RUnlock()
	kept := c.byKey[string(key)]
	if kept == nil {
		return nil
	}
	if !kept.used.Load() {
		kept.used.Store(true)
	}
	return kept.rewrite
}

func (c *rewrites) put(key []byte, r *rewrite) {
	kept := &keptRewrite{rewrite: r, key: string(key)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byKey[kept.key]; old != nil {
		c.remove(old)
	}
	if kept.size() > c.limit/2 {
		return
	}
	for c.bytes += kept.size(); c.bytes > c.limit; {
		if next := c.queue.Front().Value.(*keptRewrite); next.used.Swap(false) {
			c.queue.MoveToBack(next.place)
		} else {
			c.remove(next)
		}
	}
	c.byKey[kept.key], kept.place = kept, c.queue.PushBack(kept)
}

func (c *rewrites) remove(kept *keptRewrite) {
	c.bytes -= kept.size()
	c.queue.Remove(kept.place)
	delete(c.byKey, kept.key)
}
