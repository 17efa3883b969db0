package schedule

// A mapper serves jobs as FIFO does, but chooses the machine for the task and not the task
// for the machine. ADSM and its two yardsticks differ only in how they rate a machine type.
type mapper struct {
	*Cluster
	forgetful
	// slowness is lower for a better type. Among equals, a worker with the input wins.
	slowness func(*stage, *machineType) float64
}

func (m *mapper) decide() {
	for _, s := range m.stages {
		if len(m.idle) == 0 {
			return
		}
		for s.pending > 0 && len(m.idle) > 0 {
			w := m.bestFor(s)
			m.start(s.next(w), w)
		}
	}
}

func (m *mapper) bestFor(s *stage) *worker {
	rated := make(map[*machineType]float64, 8)
	var best *worker
	for _, w := range m.idle {
		slowness, known := rated[w.machine]
		if !known {
			slowness = m.slowness(s, w.machine)
			rated[w.machine] = slowness
		}
		if best == nil || slowness < rated[best.machine] || slowness == rated[best.machine] && s.pendingAt(best) == nil && s.pendingAt(w) != nil {
			best = w
		}
	}
	return best
}

// newOblivious returns the scheduler that takes any machine type with a free slot.
func newOblivious(c *Cluster, _ *settings) scheduler {
	return &mapper{Cluster: c, slowness: func(*stage, *machineType) float64 { return c.random.Float64() }}
}

// NewOracle returns a Cluster that is told how fast each kind of job runs on each machine
// type, and takes the fastest that is free. Only a simulator knows that.
func NewOracle(speed func(kind, machineType string) float64) *Cluster {
	c := newCluster(nil)
	c.settings = "oracle"
	c.scheduler = &mapper{Cluster: c, slowness: func(s *stage, m *machineType) float64 { return -speed(s.job.kind, m.name) }}
	return c
}
