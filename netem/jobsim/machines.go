package jobsim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// A Cluster is the simulated machines and who uses them.
type Cluster struct {
	Machines int `json:"machines"`
	Slots    int `json:"slots"` // Of each machine.
	Types    int `json:"types"`
	Users    int `json:"users"`
}

// usualApps is how many programs the jobs are drawn from, where a workload names none.
const usualApps = 12

// hardware is the truth about the machines, which only the oracle is told.
//
// The types range from speed 1 to 2. A type costs the square of its speed, so the same work
// is dearer on a faster one. Each type is also better or worse at a few traits, such as
// memory and disk, on which each program depends to its own degree.
type hardware struct {
	workers []schedule.Worker
	typeOf  []int       // By worker.
	speeds  [][]float64 // By program and type.
}

func newHardware(c Cluster, apps int, random *rand.Rand) *hardware {
	const traits, suitSigma = 2, 0.15
	h := &hardware{}
	draw := func() (t [traits]float64) {
		for i := range t {
			t[i] = random.NormFloat64()
		}
		return t
	}
	nominal := func(t int) float64 { return math.Exp2(float64(t) / float64(max(c.Types-1, 1))) }
	for i := range c.Machines {
		t := i % c.Types
		h.typeOf, h.workers = append(h.typeOf, t), append(h.workers, schedule.Worker{
			Name: fmt.Sprint("m", i), Slots: c.Slots, Type: typeName(t), Speed: nominal(t), Price: nominal(t) * nominal(t),
		})
	}
	offers := make([][traits]float64, c.Types)
	for t := 1; t < c.Types; t++ { // The first type is the measure of the others.
		offers[t] = draw()
	}
	for range apps {
		needs, speeds := draw(), make([]float64, c.Types)
		for t := range speeds {
			suit := 0.0
			for i := range needs {
				suit += needs[i] * offers[t][i]
			}
			speeds[t] = nominal(t) * math.Exp(suitSigma*suit)
		}
		h.speeds = append(h.speeds, speeds)
	}
	return h
}

func typeName(t int) string  { return fmt.Sprint("type", t+1) }
func appName(app int) string { return fmt.Sprint("app", app+1) }

// speedByName is the oracle's knowledge.
func (h *hardware) speedByName() func(kind, machineType string) float64 {
	known := map[[2]string]float64{}
	for app, speeds := range h.speeds {
		for t, speed := range speeds {
			known[[2]string{appName(app), typeName(t)}] = speed
		}
	}
	return func(kind, machineType string) float64 { return known[[2]string{kind, machineType}] }
}

// holders picks different machines for the copies of a block.
func (h *hardware) holders(random *rand.Rand, replicas int) (names []string) {
	if replicas == 0 {
		replicas = 1 + random.IntN(3)
	}
	for len(names) < min(replicas, len(h.workers)) {
		if name := h.workers[random.IntN(len(h.workers))].Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
