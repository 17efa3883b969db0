package schedule

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"
)

// A classifier is COSHH's queuing process. It groups recent stages by how well each
// machine type suits them, and keeps each stage's class in its mark.
type classifier struct {
	*Cluster
	most int

	recent  []demand
	since   int  // Stages admitted since the classes were made.
	misfit  bool // One of them fits none.
	made    int  // Cluster.changes at that time.
	columns []*machineType
	classes []class
}

// A demand is what is remembered of a stage.
type demand struct {
	profile *profile
	work    float64
}

type class struct {
	centre    []float64
	radius    float64
	suggested []*machineType
}

// The classes are made from so many stages, and again after so many more, as the
// predictions improve.
const remembered, reclassifyAfter = 256, 32

func (k *classifier) admit(s *stage) {
	k.recent = append(k.recent[max(0, len(k.recent)+1-remembered):], demand{s.profile, s.pendingWork})
	k.since++
	k.misfit = !k.place(s) || k.misfit
}

// place puts a stage in the nearest class, and reports whether it lies within it.
func (k *classifier) place(s *stage) bool {
	const slack = 0.1 // Predictions drift by so much with the noise of tasks.
	if len(k.classes) == 0 {
		return false
	}
	point := k.features(s.profile)
	s.mark = nearestOf(len(k.classes), func(i int) float64 { return floats.Distance(k.classes[i].centre, point, 2) })
	return floats.Distance(k.classes[s.mark].centre, point, 2) <= k.classes[s.mark].radius+slack
}

// features are the logarithms of a program's predicted times on each machine type, less
// their mean. Programs that differ only in length want the same machines.
func (k *classifier) features(p *profile) []float64 {
	point := make([]float64, len(k.columns))
	for i, m := range k.columns {
		point[i] = math.Log(k.history.paceOn(p, m))
	}
	floats.AddConst(-floats.Sum(point)/float64(len(point)), point)
	return point
}

func (k *classifier) suggests(s *stage, m *machineType) bool {
	return len(k.classes) == 0 || slices.Contains(k.classes[s.mark].suggested, m)
}

// refresh makes the classes again if that is due.
func (k *classifier) refresh() {
	if !k.misfit && k.since < reclassifyAfter && k.made == k.changes {
		return
	}
	k.misfit, k.since, k.made, k.columns, k.classes = false, 0, k.changes, k.presentTypes(), nil
	if len(k.columns) < 2 || len(k.recent) == 0 {
		return
	}
	points := make([][]float64, len(k.recent))
	for i, d := range k.recent {
		points[i] = k.features(d.profile)
	}
	centres, member := kMeans(points, k.most)
	k.classes = make([]class, len(centres))
	alone := mat.NewDense(len(centres), len(k.columns), nil)
	for i, d := range k.recent {
		c := &k.classes[member[i]]
		c.centre, c.radius = centres[member[i]], max(c.radius, floats.Distance(centres[member[i]], points[i], 2))
		for j, m := range k.columns {
			alone.RawRowView(member[i])[j] += d.work * k.history.paceOn(d.profile, m) / float64(m.slots)
		}
	}
	parts := divide(alone)
	for i := range k.classes {
		for j, m := range k.columns {
			if parts == nil || parts.At(i, j) > 1e-6 {
				k.classes[i].suggested = append(k.classes[i].suggested, m)
			}
		}
	}
	for _, s := range k.stages {
		k.place(s)
	}
}

// divide returns the part δ of each machine type (a column) to give each class (a row) so
// that the cluster bears the highest multiple λ of the recent load, or nil if the solver
// fails. Alone has the time that each class's load would take on each type alone.
//
//	maximise λ  where  Σj δij/aloneij ≥ λ for each class,  Σi δij ≤ 1 for each type
func divide(alone *mat.Dense) *mat.Dense {
	classes, types := alone.Dims()
	lambda, rows := classes*types, classes+types
	a := mat.NewDense(rows, lambda+1+rows, nil)
	b, cost, slacks := make([]float64, rows), make([]float64, lambda+1+rows), make([]int, rows)
	cost[lambda] = -1
	longest := mat.Max(alone)
	for i := range classes {
		// Each row is scaled to about 1, and no class counts as too small to matter.
		scale := mat.Max(alone.RowView(i))
		a.Set(i, lambda, max(scale/longest, 1e-4))
		for j := range types {
			a.Set(i, i*types+j, -scale/alone.At(i, j))
			a.Set(classes+j, i*types+j, 1)
			b[classes+j] = 1
		}
		b[i] = 1e-9 * float64(i+1) // At a corner where several bounds meet, the simplex method can go in circles.
	}
	for row := range rows {
		slacks[row] = lambda + 1 + row
		a.Set(row, slacks[row], 1)
	}
	_, x, err := lp.Simplex(cost, a, b, 1e-9, slacks)
	if err != nil {
		return nil
	}
	return mat.NewDense(classes, types, x[:lambda])
}
