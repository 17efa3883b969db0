package schedule

// workOf measures a task by its input, in MiB. The one more stands for starting it, and
// makes tasks of unknown size equal.
func workOf(bytes int64) float64 { return 1 + float64(max(bytes, 0))/(1<<20) }

// A pace adds up finished tasks.
type pace struct{ seconds, work float64 }

func (p *pace) add(seconds, work float64) { p.seconds, p.work = p.seconds+seconds, p.work+work }
func (p pace) known() bool                { return p.work > 0 }

// or returns the seconds for a unit of work, or a guess if no task has been timed.
func (p pace) or(guess float64) float64 {
	if !p.known() {
		return guess
	}
	return p.seconds / p.work
}

// A program is the code that the tasks of a stage run.
type program struct {
	kind  string
	phase Phase
}

// A profile is how fast a program has run.
type profile struct {
	anywhere pace
	nominal  pace   // As if each machine type had the speed 1.
	byType   []pace // As far as any is known.
}

func (p *profile) on(m *machineType) pace {
	if m.index >= len(p.byType) {
		return pace{}
	}
	return p.byType[m.index]
}

func (p *profile) add(m *machineType, seconds, work float64) {
	if p.anywhere.add(seconds, work); m == nil {
		return
	}
	for len(p.byType) <= m.index {
		p.byType = append(p.byType, pace{})
	}
	p.byType[m.index].add(seconds, work)
	p.nominal.add(seconds*m.speed, work)
}

// mostPrograms limits the history. Later programs share one profile.
const mostPrograms = 1000

// history predicts the times of tasks from those that have finished. It is all that
// schedulers know of them in advance.
type history struct {
	profiles    map[program]*profile
	all, others profile
}

func (h *history) of(p program) *profile {
	if h.profiles[p] == nil {
		if len(h.profiles) == mostPrograms {
			return &h.others
		}
		h.profiles[p] = &profile{}
	}
	return h.profiles[p]
}

func (h *history) add(p *profile, m *machineType, seconds, work float64) {
	p.add(m, seconds, work)
	h.all.add(m, seconds, work)
}

// taskSeconds predicts an average task of a stage: by its own, or else by its program's,
// or else by all.
func (h *history) taskSeconds(s *stage) float64 {
	return s.meanWork * s.timed.or(s.profile.anywhere.or(h.all.anywhere.or(1)))
}

// paceOn predicts the seconds of a unit of a program's work on a machine type.
func (h *history) paceOn(p *profile, m *machineType) float64 {
	return p.on(m).or(p.nominal.or(h.all.nominal.or(1)) / m.speed)
}
