package schedule

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestKMeansFindsGroupsAndMakesNoEmptyOne(t *testing.T) {
	centres, member := kMeans([][]float64{{0}, {10}, {1}, {21}, {11}, {20}}, 3)
	want(t, "centres", centres, "[[0.5] [20.5] [10.5]]")
	want(t, "members", member, "[0 2 0 1 2 1]")
	centres, _ = kMeans([][]float64{{1}, {1}, {1}}, 3)
	want(t, "centres of equal points", centres, "[[1]]")
}

func TestTheLinearProgramGivesEachClassWhatItIsComparativelyBestAt(t *testing.T) {
	// Both are faster on the first type, but the first class gains more there. It needs
	// only 5/6 of it to keep up with the second: 5/6 = 1/6 / 1 + 1 / 1.5.
	parts := divide(mat.NewDense(2, 2, []float64{1, 8, 1, 1.5}))
	want(t, "parts", fmt.Sprintf("%.4f", parts.RawMatrix().Data), "[0.8333 0.0000 0.1667 1.0000]")
}

func TestCOSHHLearnsWhichMachinesSuitWhichJobs(t *testing.T) {
	r := newRig(t, "coshh", Worker{Name: "cpu", Type: "cpu", Slots: 2}, Worker{Name: "disk", Type: "disk", Slots: 2})
	suited := func(job, worker string) bool { return r.specs[job].Kind == worker }
	r.seconds = func(id TaskID, w Worker) float64 {
		return map[bool]float64{true: 0.25, false: 1}[suited(id.Job, w.Name)]
	}
	for round := range 20 {
		r.log = nil
		r.submit(Job{ID: fmt.Sprint("c", round), Kind: "cpu", Maps: tasks(10)}, 0)
		r.submit(Job{ID: fmt.Sprint("d", round), Kind: "disk", Maps: tasks(10)}, 0)
		r.runFor(10)
	}
	want(t, "tasks of the last round", len(r.log), 20)
	want(t, "those on the wrong machine", slices.DeleteFunc(r.log, func(a Action) bool { return suited(a.Task.Job, a.Worker) }), "[]")
}

func TestTheRegressionLearnsToRunFirstWhatNoOtherWorkerCan(t *testing.T) {
	r := newRig(t, "logistic", alike(2, 1)...)
	var first []int
	for round := range 60 {
		id := fmt.Sprint(round)
		r.idle = []*worker{r.workers["w0"], r.workers["w1"]}
		r.log = nil
		r.submit(Job{ID: id, Maps: slices.Concat(tasks(1, "w0", "w1"), tasks(1, "w0"))}, 1)
		r.await(id)
		first = append(first, r.log[0].Task.Index)
	}
	want(t, "the task that w0 takes before and after learning", []int{first[0], first[59]}, []int{0, 1})
}

func TestAnOverloadedWorkerGetsOneTaskAtATime(t *testing.T) {
	for _, load := range []Load{{CPU: 0.95}, {Memory: 0.95}, {IO: 0.95}} {
		r := newRig(t, "logistic", alike(2, 3)...)
		r.SetLoad("w0", load)
		r.submit(Job{ID: "j", Maps: tasks(9)}, 1)
		r.decide()
		want(t, "tasks", []int{len(r.workers["w0"].running), len(r.workers["w1"].running)}, []int{1, 3})
	}
}

func TestABudgetIsSpentOnTheCriticalPath(t *testing.T) {
	// A second of work costs 1 on the slow type and 2 on the fast one. The workflow has 44.
	for budget, fast := range map[float64]string{1: "[]", 44: "[]", 48: "[last]", 76: "[long]", 80: "[last long]", 1000: "[last long]"} {
		r := newRig(t, "budget:reserve=0", Worker{Name: "slow", Type: "slow", Slots: 9, Price: 1}, Worker{Name: "fast", Type: "fast", Slots: 9, Price: 4, Speed: 2})
		r.submit(Job{ID: "to learn from", Maps: tasks(1)}, 1)
		r.await("to learn from")
		r.log = nil
		add := func(id string, n int, seconds int64, after ...string) {
			r.submit(Job{ID: id, Workflow: "w", Budget: budget, After: after, Maps: slices.Repeat([]Task{{Bytes: (seconds - 1) << 20}}, n)}, float64(seconds))
		}
		add("long", 1, 32)
		add("beside", 1, 8)
		add("last", 2, 2, "long", "beside")
		r.await("last")
		onFast := []string{}
		for _, a := range r.log {
			if a.Worker == "fast" {
				onFast = append(onFast, a.Task.Job)
			}
		}
		slices.Sort(onFast)
		want(t, fmt.Sprint("jobs on the fast type with ", budget), slices.Compact(onFast), fast)
	}
}

func TestTwoCellsOfARowPredictTheRestOfALowRankMatrix(t *testing.T) {
	const rows, columns, whole = 200, 10, 20
	random, known, truth := rand.New(rand.NewPCG(1, 0)), []cell{}, mat.NewDense(rows, columns, nil)
	for row := range rows {
		length, taste := random.NormFloat64(), 0.3*random.NormFloat64()
		for i, column := range random.Perm(columns) {
			truth.Set(row, column, length+0.02*float64(column)+taste*2*math.Cos(float64(column)))
			if row < whole || i < 2 {
				known = append(known, cell{row, column, truth.At(row, column)})
			}
		}
	}
	predicted := complete(known, rows, columns, 2)
	_, ofColumn := offsets(known, known, rows, columns)
	var lost, lostByMeans float64
	for row := whole; row < rows; row++ {
		times := truth.RawRowView(row)
		lost += times[floats.MinIdx(predicted.RawRowView(row))] - floats.Min(times)
		lostByMeans += times[floats.MinIdx(ofColumn)] - floats.Min(times)
	}
	if lost > lostByMeans/5 {
		t.Errorf("the recommended columns are %.1f off the best, and the one that is best on average %.1f", lost, lostByMeans)
	}
}

func TestADSMTimesANewProgramOnTwoTypesAndPredictsABetterThird(t *testing.T) {
	var workers []Worker
	for i := range 8 {
		workers = append(workers, Worker{Name: fmt.Sprint(i), Type: fmt.Sprint(i), Slots: 1})
	}
	r := newRig(t, "adsm:training=4", workers...)
	r.seconds = func(id TaskID, w Worker) float64 { // Programs like the low types or the high ones.
		place := float64(w.Name[0] - '0')
		if r.specs[id.Job].Kind[0] == 'h' {
			place = 7 - place
		}
		return math.Exp2(place / 2)
	}
	typesOf := func(kind string, runs int) (types []string) {
		r.log = nil
		for i := range runs {
			r.submit(Job{ID: fmt.Sprint(kind, "/", i), Kind: kind, Maps: tasks(1)}, 0)
			r.await(fmt.Sprint(kind, "/", i))
			types = append(types, r.log[i].Worker)
		}
		return types
	}
	for _, kind := range []string{"low1", "high1", "low2", "high2"} {
		want(t, "the types of a training program", slices.Sorted(slices.Values(typesOf(kind, 8))), "[0 1 2 3 4 5 6 7]")
	}
	right := 0
	for i := range 20 {
		kind, best := []string{"low", "high"}[i%2], []string{"0", "7"}[i%2]
		if typesOf(fmt.Sprint(kind, " new ", i), 3)[2] == best {
			right++
		}
	}
	// With no prediction, half would be right at most.
	if right < 18 {
		t.Errorf("%d of 20 new programs went to their best type after two tasks", right)
	}
}
