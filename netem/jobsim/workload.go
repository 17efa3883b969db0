// Package jobsim runs the schedulers of planner/schedule on simulated machines, or on one
// server whose time can be divided freely. The same options and seed give the same result.
package jobsim

import (
	"math"
	"math/rand/v2"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// The model of a task on a machine of speed 1.
const (
	blockBytes   = 128 << 20 // The input of a full map task.
	blockSeconds = 60        // What a block takes.
	startSeconds = 1         // What every task takes besides.
	remoteFactor = 1.5       // How much longer a map task takes away from its input.
	taskNoise    = 0.1       // The sigma of a task's log-normal variation.
	// A reduce task works on up to so many blocks.
	reduceBlocks = 4
)

// A job is a job of a workload. Its work is counted in blocks.
type job struct {
	name                string
	arrival             float64
	maps, reduces       int
	mapWork, reduceWork float64 // Of all the tasks together.
	app                 int     // Or anyApp.
	replicas            int     // Of each block, or 0 for from one to three.
	workflow            int     // From 1, or 0 for none.
	after               []int   // Earlier jobs of the same workflow.
}

const (
	anyApp     = -1
	everywhere = -1 // As replicas: the job reads no stored input.
)

// seconds returns the slot-seconds that a job takes with all its input local.
func (j *job) seconds() float64 {
	return (j.mapWork+j.reduceWork)*blockSeconds + float64(j.maps+j.reduces)*startSeconds
}

// Streams of random numbers, so that drawing more from one leaves the others as they were.
const (
	forWorkload = iota
	forMachines
	forScheduler
	forErrors
	forJobs // And up.
)

func stream(seed uint64, purpose int) *rand.Rand {
	// Neighbouring seeds of a PCG start alike, so they are spread first.
	const spread = 0x9e3779b97f4a7c15
	return rand.New(rand.NewPCG(seed*spread, uint64(purpose+1)*spread))
}

func logNormal(random *rand.Rand, sigma float64) float64 {
	return math.Exp(sigma * random.NormFloat64())
}

// tasksFor returns how many tasks share some work.
func tasksFor(work, each float64) int {
	return int(min(math.Ceil(work/each), schedule.MostTasks+1))
}
