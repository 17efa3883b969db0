package sim

// An event is a packet that arrives, or a timer. It has one of its pointers.
type event struct {
	at    float64
	order uint64 // Among events of the same moment.
	visit *visit // An Interest arrives.
	fill  *fill  // Data or a Return does, or its lingering ends.
	do    func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// A queue is a min-heap. container/heap would allocate for every event.
type queue struct {
	heap  []event
	count uint64
}

func (q *queue) push(e event) {
	q.count++
	e.order, q.heap = q.count, append(q.heap, e)
	at := len(q.heap) - 1
	for ; at > 0 && e.before(&q.heap[(at-1)/2]); at = (at - 1) / 2 {
		q.heap[at] = q.heap[(at-1)/2]
	}
	q.heap[at] = e
}

func (q *queue) pop() event {
	first, last, at := q.heap[0], q.heap[len(q.heap)-1], 0
	q.heap = q.heap[:len(q.heap)-1]
	for child := 1; child < len(q.heap); at, child = child, 2*child+1 {
		if child+1 < len(q.heap) && q.heap[child+1].before(&q.heap[child]) {
			child++
		}
		if !q.heap[child].before(&last) {
			break
		}
		q.heap[at] = q.heap[child]
	}
	if at < len(q.heap) {
		q.heap[at] = last
	}
	return first
}

// runUntil lets all happen that is due by a time.
func (n *network) runUntil(end float64) {
	for len(n.events.heap) > 0 && n.events.heap[0].at <= end {
		e := n.events.pop()
		switch n.now = e.at; {
		case e.visit != nil:
			n.onInterest(e.visit)
		case e.fill != nil:
			n.onReply(e.fill)
		default:
			e.do()
		}
	}
}

// A spares keeps what is no longer used, so that a run makes no garbage.
type spares[T any] []*T

func (s *spares[T]) take() *T {
	last := len(*s) - 1
	if last < 0 {
		return new(T)
	}
	spare := (*s)[last]
	*s = (*s)[:last]
	return spare
}

func (s *spares[T]) give(spare *T) { *s = append(*s, spare) }
