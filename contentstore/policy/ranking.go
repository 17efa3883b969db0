package policy

// An ID is the caller's number for a stored chunk. IDs index slices, so they
// should be small and be reused.
type ID = uint32

// A ranking is a min-heap of the stored chunks by value. It costs 16 bytes a
// chunk and holds no pointers.
type ranking struct {
	items []item // By ID.
	heap  []ID
}

type item struct {
	value float32
	size  uint32
	place uint32 // In the heap.
}

func (r *ranking) push(id ID, value float32, size uint32) {
	if missing := int(id) + 1 - len(r.items); missing > 0 {
		r.items = grow(r.items, missing)
	}
	r.items[id] = item{value, size, uint32(len(r.heap))}
	r.heap = grow(r.heap, 1)
	r.heap[len(r.heap)-1] = id
	r.settle(id)
}

// grow lengthens a slice, and leaves a sixteenth to spare where append would
// leave a quarter.
func grow[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s[:len(s)+n]
	}
	return append(make([]T, 0, len(s)+n+len(s)/16+64), s...)[:len(s)+n]
}

func (r *ranking) remove(id ID) {
	last := r.heap[len(r.heap)-1]
	r.heap = r.heap[:len(r.heap)-1]
	if last != id {
		r.put(last, r.items[id].place)
		r.settle(last)
	}
}

func (r *ranking) set(id ID, value float32) {
	r.items[id].value = value
	r.settle(id)
}

func (r *ranking) put(id ID, place uint32) { r.heap[place], r.items[id].place = id, place }

func (r *ranking) valueAt(place uint32) float32 { return r.items[r.heap[place]].value }

// settle moves an item up or down to where its value belongs.
func (r *ranking) settle(id ID) {
	value, place, n := r.items[id].value, r.items[id].place, uint32(len(r.heap))
	for place > 0 && r.valueAt((place-1)/2) > value {
		r.put(r.heap[(place-1)/2], place)
		place = (place - 1) / 2
	}
	for child := 2*place + 1; child < n; child = 2*place + 1 {
		if child+1 < n && r.valueAt(child+1) < r.valueAt(child) {
			child++
		}
		if r.valueAt(child) >= value {
			break
		}
		r.put(r.heap[child], place)
		place = child
	}
	r.put(id, place)
}
