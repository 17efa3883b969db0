package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var variants = []string{
	"hfsp:preempt=wait", "hfsp:shortcut=0:probe=0:training=1", "fifo:delay=1s", "fair:min.u0=0.7:weight.u1=3:reclaim=200ms",
	"capacity:share.u0=0.6:share.u1=0.4:user=0.3:reclaim=200ms", "acoshh:min.u1=0.5:burst=1s", "logistic:delay=1s", "adsm:training=1",
}

// stir runs a random story of jobs, failures, cancellations and workers that come and go.
// The rig checks every action.
func stir(t *testing.T, choice string, seed uint64) []Action {
	random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t, choice)
	r.reports = seed%2 == 0
	anyWorker := func() string { return fmt.Sprint("w", random.IntN(5)) }
	join := func(name string) {
		kind := float64(1 + random.IntN(3))
		if _, present := r.machines[name]; !present {
			r.join(Worker{Name: name, Slots: 1 + random.IntN(2), Type: fmt.Sprint(kind), Speed: kind, Price: kind * kind})
		}
	}
	var ids []string
	for range 60 {
		switch event := random.IntN(12); {
		case event < 5:
			j := Job{
				ID: fmt.Sprint("j", len(ids)), Kind: fmt.Sprint(random.IntN(4)), User: fmt.Sprint("u", random.IntN(3)),
				Priority: random.IntN(3) - 1, Weight: float64(random.IntN(3)), Reduces: tasks(random.IntN(3)),
				Workflow: []string{"", "a", "b"}[random.IntN(3)], Budget: float64(random.IntN(3) * 20),
			}
			for range 1 + random.IntN(9) {
				j.Maps = append(j.Maps, Task{Bytes: random.Int64N(1 << 22), Holders: []string{anyWorker(), anyWorker()}[:random.IntN(3)]})
			}
			if len(ids) > 0 && random.IntN(3) == 0 {
				j.After = []string{ids[random.IntN(len(ids))], ids[len(ids)-1]}
			}
			r.submit(j, 0.1+random.ExpFloat64())
			ids = append(ids, j.ID)
		case event < 8:
			join(anyWorker())
		case event == 8:
			r.leave(anyWorker())
		case event == 9 && len(ids) > 0:
			for _, id := range r.Cancel(r.time, ids[random.IntN(len(ids))]) {
				r.ended[id] = r.time
			}
		case event == 10 && len(r.attempts) > 0:
			id := r.started()[random.IntN(len(r.attempts))]
			r.Fail(r.time, id, r.attempts[id].worker)
			delete(r.attempts, id)
		default:
			r.SetLoad(anyWorker(), Load{CPU: 1.2 * random.Float64()})
		}
		r.runFor(float64(random.IntN(3)) * random.Float64())
	}
	join("w0")
	for _, id := range ids {
		r.await(id)
	}
	want(t, "tasks left on workers", len(r.attempts), 0)
	want(t, "what the Cluster still counts", []int{len(r.jobs), len(r.stages), r.waiting, len(r.pools), len(r.users), len(r.workflows)}, make([]int, 6))
	return r.log
}

func TestEveryJobEndsAndNoSlotIsOverbooked(t *testing.T) {
	for _, choice := range append(Names(), variants...) {
		for seed := range uint64(20) {
			t.Run(fmt.Sprint(choice, "/seed", seed), func(t *testing.T) { stir(t, choice, seed) })
		}
	}
}

func TestTheSameEventsGiveTheSameActions(t *testing.T) {
	for _, choice := range append(Names(), variants...) {
		if !slices.Equal(stir(t, choice, 100), stir(t, choice, 100)) {
			t.Errorf("two runs of %s differ", choice)
		}
	}
}
