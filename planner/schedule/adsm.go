package schedule

import (
	"math"
	"slices"
)

// adsm is Delimitrou and Kozyrakis's mapping of applications to servers. The first few
// programs are timed on every machine type, and each later one on two. Its times on the
// rest are predicted from the programs that are like it, and its tasks go to the fastest
// type that is free. The timed tasks are the job's own, so no work is lost.
type adsm struct {
	mapper
	training, rank int

	rows     []*profile
	programs map[*profile]*application
	cells    int // The pairs of a program and a type that have been timed,
	fitted   int // and how many of them the predictions have seen.
}

type application struct {
	probes    int       // On how many types it is to be timed.
	predicted []float64 // The logarithm of its pace, by machine type.
	timedOn   int
}

func newADSM(c *Cluster, s *settings) scheduler {
	a := &adsm{training: s.count("training", 10, 0, mostPrograms), rank: s.count("rank", 2, 1, 10), programs: map[*profile]*application{}}
	a.mapper = mapper{Cluster: c, slowness: a.slowness}
	return a
}

func (a *adsm) began(s *stage) {
	if a.programs[s.profile] == nil {
		app := &application{probes: 2}
		if len(a.rows) < a.training {
			app.probes = math.MaxInt
		}
		a.programs[s.profile], a.rows = app, append(a.rows, s.profile)
	}
}

func (a *adsm) timed(t *task) {
	a.began(t.stage) // After a restart, a task can finish before its stage begins.
	app, types := a.programs[t.stage.profile], 0
	for _, p := range t.stage.profile.byType {
		if p.known() {
			types++
		}
	}
	a.cells, app.timedOn = a.cells+types-app.timedOn, types
}

func (a *adsm) slowness(s *stage, m *machineType) float64 {
	app := a.programs[s.profile]
	if a.wantsProbe(s, app, m) {
		const first = -1e6
		return first + a.random.Float64()
	} else if timed := s.profile.on(m); timed.known() {
		return math.Log(timed.or(0))
	}
	// Fitting is dear, so with much known it waits for a twentieth more, unless a
	// program has its probes and no prediction.
	if a.cells > a.fitted+a.fitted/20 || a.cells > a.fitted && app.timedOn >= 2 && app.predicted == nil {
		a.fit()
	}
	if m.index < len(app.predicted) {
		return app.predicted[m.index]
	}
	return math.Log(a.history.paceOn(s.profile, m))
}

// wantsProbe reports whether a program should be timed on a type.
func (a *adsm) wantsProbe(s *stage, app *application, m *machineType) bool {
	if app.timedOn >= app.probes || s.profile.on(m).known() {
		return false
	}
	var underWay []*machineType
	for _, t := range s.running {
		if on := t.on.machine; !s.profile.on(on).known() && !slices.Contains(underWay, on) {
			underWay = append(underWay, on)
		}
	}
	return app.timedOn+len(underWay) < app.probes && !slices.Contains(underWay, m)
}

func (a *adsm) fit() {
	a.fitted = a.cells
	var known []cell
	var apps []*application
	for _, p := range a.rows {
		if app := a.programs[p]; app.timedOn >= 2 {
			for column, timed := range p.byType {
				if timed.known() {
					known = append(known, cell{len(apps), column, math.Log(timed.or(0))})
				}
			}
			apps = append(apps, app)
		}
	}
	if len(apps) > 0 {
		whole := complete(known, len(apps), len(a.types), a.rank)
		for row, app := range apps {
			app.predicted = whole.RawRowView(row)
		}
	}
}
