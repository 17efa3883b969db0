package schedule

import "cmp"

// coshh is Rasooli and Down's scheduler for mixed jobs on mixed machines. Stages are put
// in classes, and a linear program suggests classes for each machine type. A slot goes to:
//
//  1. a user who is below the minimum share,
//  2. a class that is suggested for the machine,
//  3. the highest priority,
//  4. the user with fewest slots,
//  5. a job at random.
type coshh struct {
	*Cluster
	forgetful
	classes classifier
	minimum map[string]float64
	// Advanced COSHH replaces these two.
	priority func(*stage) int
	amongst  func(equals []*stage) *stage

	equals []*stage // Kept for its memory.
}

func newCOSHH(c *Cluster, s *settings) scheduler { return plainCOSHH(c, s) }

func plainCOSHH(c *Cluster, s *settings) *coshh {
	h := &coshh{Cluster: c, classes: classifier{Cluster: c, most: s.count("classes", 6, 1, 32)}}
	h.minimum, _ = s.shares("min")
	h.priority = func(s *stage) int { return s.job.priority }
	h.amongst = func(equals []*stage) *stage { return equals[below(len(equals), c.random)] }
	return h
}

func (h *coshh) began(s *stage) { h.classes.admit(s) }

func (h *coshh) decide() {
	h.classes.refresh()
	h.offer(h.pick)
}

// A merit is where a stage stands in steps 1 to 4.
type merit struct {
	met             float64
	suggested       bool
	priority, slots int
}

func (a merit) compare(b merit) int {
	return cmp.Or(cmp.Compare(a.met, b.met), trueFirst(a.suggested, b.suggested), b.priority-a.priority, a.slots-b.slots)
}

func (h *coshh) pick(w *worker) *task {
	var best merit
	h.equals = h.equals[:0]
	for _, s := range h.stages {
		if s.pending == 0 {
			continue
		}
		user := s.job.user
		m := merit{user.met(h.minimum[user.name] * float64(h.slots)), h.classes.suggests(s, w.machine), h.priority(s), user.running}
		if by := m.compare(best); by < 0 || len(h.equals) == 0 {
			best, h.equals = m, append(h.equals[:0], s)
		} else if by == 0 {
			h.equals = append(h.equals, s)
		}
	}
	return h.amongst(h.equals).next(w)
}
