package policy

import "math"

// rescaleAt keeps weights well inside the range of a float32.
const rescaleAt = 1 << 60

// A ledger keeps the values of stored and unstored chunks, and trades one for
// the other.
//
// Values decay, but none is ever visited for that: the weight of a new request
// grows instead, which keeps the same order.
type ledger struct {
	ranking
	absent         sketch
	capacity, used int64
	most           int // Chunks.
	weight         float64
	highest        float32
	losers         []ID
}

func newLedger(capacity int64, counters int) ledger {
	return ledger{absent: newSketch(counters), capacity: capacity, most: math.MaxInt, weight: 1}
}

// growth is 2 to the power of some half-lives, which are nearly always very few.
func growth(halfLives float64) float64 {
	if x := halfLives * math.Ln2; x < 0.05 {
		return 1 + x + x*x/2
	}
	return math.Exp2(min(halfLives, 30))
}

// age lets some half-lives pass. It returns the factor by which it scaled every
// value, which is nearly always 1.
func (l *ledger) age(halfLives float64) float32 {
	if l.weight *= growth(halfLives); l.weight < rescaleAt {
		return 1
	}
	factor := float32(1 / l.weight)
	l.weight, l.highest = 1, l.highest*factor
	for i := range l.items {
		l.items[i].value *= factor
	}
	l.absent.scale(factor)
	return factor
}

func (l *ledger) worth(gain float32) float32 { return gain * float32(l.weight) }

func (l *ledger) hit(id ID, gain float32) {
	value := l.items[id].value + l.worth(gain)
	if value > l.highest {
		l.highest = value
	}
	l.set(id, value)
}

// miss returns the value that the chunk had before.
func (l *ledger) miss(key uint64, gain float32) float32 {
	return l.absent.add(key, l.worth(gain))
}

// outbid returns the chunks that must go to make room for a number of chunks of
// size bytes in all, lowest first, or false if one of them is worth value or
// more. The slice is valid until the next call.
func (l *ledger) outbid(value float32, size int64, chunks int) ([]ID, bool) {
	l.losers = l.losers[:0]
	lacking, surplus := l.used+size-l.capacity, len(l.heap)+chunks-l.most
	for (lacking > 0 || surplus > 0) && len(l.heap) > 0 && !(l.valueAt(0) >= value) {
		id := l.heap[0]
		l.losers = append(l.losers, id)
		if lacking, surplus = lacking-int64(l.items[id].size), surplus-1; lacking <= 0 && surplus <= 0 {
			l.restore(l.losers[:len(l.losers)-1])
			return l.losers, true
		}
		l.remove(id)
	}
	l.restore(l.losers)
	return nil, lacking <= 0 && surplus <= 0
}

func (l *ledger) restore(ids []ID) {
	for _, id := range ids {
		l.push(id, l.items[id].value, l.items[id].size)
	}
}

func (l *ledger) add(id ID, value float32, size int64) {
	l.push(id, value, uint32(size))
	l.used += size
}

// drop forgets that a chunk is stored, and remembers its value.
func (l *ledger) drop(id ID, key uint64) {
	l.absent.raise(key, l.items[id].value)
	l.used -= int64(l.items[id].size)
	l.remove(id)
}
