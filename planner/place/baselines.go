package place

import (
	"cmp"
	"container/heap"
	"context"
)

// local gives each site the titles that its own region asks for most.
func (s *search) local(ctx context.Context) {
	s.only(ctx, s.localLayout())
}

func (s *search) only(ctx context.Context, l layout) {
	if _, err := s.try(ctx, l, nil); err == nil {
		s.endRound()
	}
}

func (p *problem) localLayout() layout {
	wanted := make([][]item, len(p.Sites))
	for t := range p.titles {
		for _, r := range p.requestsOf(t) {
			items := wanted[r.region]
			if len(items) == 0 || items[len(items)-1].title != int32(t) {
				items = append(items, item{title: int32(t)})
			}
			items[len(items)-1].density += r.count / p.size[t]
			wanted[r.region] = items
		}
	}
	l := p.emptyLayout()
	for site, items := range wanted {
		p.fill(l, site, items)
	}
	return l
}

func (p *problem) fill(l layout, site int, items []item) {
	packed, _ := p.pack(items, p.Sites[site].Storage)
	for _, it := range packed {
		l.add(int(it.title), site)
	}
}

// atRandom fills each site with titles in demand, all equally likely.
func (s *search) atRandom(ctx context.Context) {
	l, items := s.emptyLayout(), make([]item, len(s.titles))
	for site := 0; site < len(s.Sites) && ctx.Err() == nil; site++ {
		for i, t := range s.random.Perm(len(items)) {
			items[i] = item{title: int32(t)}
		}
		s.fill(l, site, items)
	}
	s.only(ctx, l)
}

// greedy adds the copy that saves most for its size, until none fits or pays. It
// takes no account of service. Savings only fall, so stale ones can wait in the queue.
func (s *search) greedy(ctx context.Context) {
	l, r, used := s.emptyLayout(), newRepairer(s.problem), make([]float64, len(s.Sites))
	r.load(l, make([]float64, len(s.Sites)), 0)
	bestCopy := func(t int) (best candidate) {
		for site := range s.Sites {
			if !l.has(t, site) && used[site]+s.size[t] <= s.Sites[site].Storage {
				if density := r.saving(t, site) / s.size[t]; density > best.density {
					best = candidate{t, site, density}
				}
			}
		}
		return best
	}
	var queue candidates
	for t := 0; t < len(s.titles) && ctx.Err() == nil; t++ {
		heap.Push(&queue, bestCopy(t))
	}
	for len(queue) > 0 && queue[0].density > 0 && ctx.Err() == nil {
		c := queue[0]
		if used[c.site]+s.size[c.title] <= s.Sites[c.site].Storage {
			used[c.site] += s.size[c.title]
			l.add(c.title, c.site)
			r.update(c.title)
		}
		queue[0] = bestCopy(c.title)
		heap.Fix(&queue, 0)
	}
	s.only(context.WithoutCancel(ctx), l)
}

type candidate struct {
	title, site int
	density     float64
}

type candidates []candidate

func (q candidates) Len() int      { return len(q) }
func (q candidates) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q candidates) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[j].density, q[i].density), q[i].title-q[j].title) < 0
}
func (q *candidates) Push(c any) { *q = append(*q, c.(candidate)) }
func (q *candidates) Pop() (c any) {
	c, *q = (*q)[len(*q)-1], (*q)[:len(*q)-1]
	return c
}
