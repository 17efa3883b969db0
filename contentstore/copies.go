package contentstore

import "github.com/dgraph-io/ristretto/v2"

const (
	// objectOverhead is about what an Object and its head take besides their text.
	objectOverhead = 400
)

// copies decides which Objects stay in RAM. ristretto makes the choice, but hits
// go through the volume's own map, which it is told of afterwards: its Get
// allocates now and then, and what it admits shows up only later.
type copies struct {
	cache *ristretto.Cache[uint64, *Object]
}

func newCopies(budget int64) (*copies, error) {
	const typicalCost, countersEach = 4 << 10, 10
	cache, err := ristretto.NewCache(&ristretto.Config[uint64, *Object]{
		NumCounters: min(max(budget/typicalCost, 1<<10), 1<<18) * countersEach,
		MaxCost:     budget,
		BufferItems: 64,
		OnExit:      forget,
	})
	return &copies{cache}, err
}

// offer asks for a resident Object to stay. No volume may be locked.
func (c *copies) offer(o *Object) {
	cost := objectOverhead + int64(len(o.Name)+len(o.Head.Header)+len(o.Head.CORS)+len(o.Head.Variant))
	if last := (place{size: uint32(max(o.Head.ChunkLength(o.lastChunk()), 0))}); last.inCell() {
		cost += last.length()
	}
	c.touch(o)
	if !c.cache.Set(o.tag, o, cost) {
		forget(o)
	}
}

// touch tells ristretto that an Object is in demand.
func (c *copies) touch(o *Object) { c.cache.Get(o.tag) }

// discard frees the room of a head that is gone. No volume may be locked.
func (c *copies) discard(tag uint64) { c.cache.Del(tag) }

func (c *copies) close() { c.cache.Close() }

func forget(o *Object) {
	if o == nil {
		return
	}
	o.volume.mu.Lock()
	defer o.volume.mu.Unlock()
	if o.volume.resident[o.id] == o {
		delete(o.volume.resident, o.id)
	}
}
