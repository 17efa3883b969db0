package flow

// A move takes flow from one arc of a source to another.
type move struct {
	cost     float64
	from, to int32
}

// A moveHeap has the cheapest move first. container/heap would allocate for each.
type moveHeap []move

func (h *moveHeap) push(m move) {
	s := append(*h, m)
	i := len(s) - 1
	for ; i > 0 && s[(i-1)/2].cost > m.cost; i = (i - 1) / 2 {
		s[i] = s[(i-1)/2]
	}
	s[i], *h = m, s
}

func (h *moveHeap) pop() {
	s, n := *h, len(*h)-1
	last, i := s[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && s[child+1].cost < s[child].cost {
			child++
		}
		if s[child].cost >= last.cost {
			break
		}
		s[i], i = s[child], child
	}
	s[i], *h = last, s[:n]
}
