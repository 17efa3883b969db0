package schedule

// fifo is Hadoop's first scheduler: the oldest job of the highest priority gets every
// slot that it can use.
type fifo struct {
	*Cluster
	forgetful
	delay float64
}

func newFIFO(c *Cluster, s *settings) scheduler {
	return &fifo{Cluster: c, delay: s.seconds("delay", "0s")}
}

func (f *fifo) decide() { f.offer(f.pick) }

func (f *fifo) pick(w *worker) *task {
	for _, s := range f.stages {
		if s.pending == 0 {
			continue
		} else if t := s.pendingAt(w); t != nil {
			return t
		} else if !s.holdsOut(f.now, f.delay) {
			return s.anyPending()
		}
		s.passOver(f.now)
	}
	return nil
}
