package jobsim

import (
	"fmt"
	"math/rand/v2"
)

// A generator makes a paper's workload, and knows the cluster that the paper ran it on.
type generator struct {
	name    string
	cluster Cluster
	jobs    func(*rand.Rand) []job
}

var generators = []generator{
	{"facebook", Cluster{Machines: 100, Slots: 4, Types: 1, Users: 1}, facebook},
	{"yahoo", Cluster{Machines: 20, Slots: 4, Types: 1, Users: 1}, yahoo},
	{"wordcount", Cluster{Machines: 7, Slots: 2, Types: 1, Users: 1}, wordCount},
	{"workflows", Cluster{Machines: 40, Slots: 4, Types: 4, Users: 1}, workflows},
	{"applications", Cluster{Machines: 40, Slots: 4, Types: 10, Users: 1}, applications},
}

// Workloads returns the names of those that can be generated.
func Workloads() (names []string) {
	for _, g := range generators {
		names = append(names, g.name)
	}
	return names
}

func between(random *rand.Rand, bounds [2]int) int {
	return bounds[0] + random.IntN(bounds[1]-bounds[0]+1)
}

// mapReduce returns a job whose maps each read a block, and pass on half of it.
func mapReduce(maps, reduces int) job {
	return job{
		maps: maps, mapWork: float64(maps), reduces: reduces, reduceWork: min(float64(maps)/2, float64(reduces*reduceBlocks)),
		app: anyApp, replicas: 3,
	}
}

// arrive names jobs, and has them come at random with a mean gap.
func arrive(random *rand.Rand, jobs []job, gap float64) []job {
	now := 0.0
	for i := range jobs {
		jobs[i].name, jobs[i].arrival = fmt.Sprint("job", i), now
		now += gap * random.ExpFloat64()
	}
	return jobs
}

// paperGap is the mean time between the jobs of the ViPeeR paper's two workloads.
const paperGap = 14

// facebook is table 2.1 of the ViPeeR paper.
func facebook(random *rand.Rand) (jobs []job) {
	for _, bin := range []struct {
		jobs          int
		maps, reduces [2]int
	}{
		{jobs: 38, maps: [2]int{1, 1}},
		{jobs: 16, maps: [2]int{2, 2}},
		{jobs: 14, maps: [2]int{10, 20}, reduces: [2]int{2, 3}},
		{jobs: 8, maps: [2]int{30, 70}},
		{jobs: 6, maps: [2]int{75, 125}},
		{jobs: 6, maps: [2]int{150, 250}, reduces: [2]int{30, 60}},
		{jobs: 4, maps: [2]int{300, 500}},
		{jobs: 4, maps: [2]int{700, 900}, reduces: [2]int{75, 150}},
		{jobs: 2, maps: [2]int{1500, 2000}, reduces: [2]int{200, 200}},
		{jobs: 2, maps: [2]int{3000, 4000}},
	} {
		for range bin.jobs {
			jobs = append(jobs, mapReduce(between(random, bin.maps), between(random, bin.reduces)))
		}
	}
	random.Shuffle(len(jobs), func(a, b int) { jobs[a], jobs[b] = jobs[b], jobs[a] })
	return arrive(random, jobs, paperGap)
}

// yahoo is table 2.3 of the ViPeeR paper.
func yahoo(random *rand.Rand) (jobs []job) {
	for _, tasks := range [][2]int{
		{48, 45}, {55, 22}, {203, 12}, {101, 60}, {60, 60}, {20, 12}, {93, 1}, {69, 45},
		{20, 2}, {13, 11}, {55, 17}, {30, 26}, {40, 1}, {147, 32}, {48, 13},
	} {
		jobs = append(jobs, mapReduce(tasks[0], tasks[1]))
	}
	return arrive(random, jobs, paperGap)
}

// wordCount is the five jobs of Shuai and others, with blocks of 32 MiB, 15 s apart. They
// come round again and again, so that there is something to learn from.
func wordCount(*rand.Rand) (jobs []job) {
	const rounds, roundSeconds, gap = 40, 300, 15
	for round := range rounds {
		for i, maps := range []int{4, 8, 16, 32, 64} {
			jobs = append(jobs, job{
				name: fmt.Sprint("job", len(jobs)), arrival: float64(round*roundSeconds + i*gap),
				maps: maps, mapWork: float64(maps) / 4, reduces: 1, reduceWork: 0.1,
			})
		}
	}
	return jobs
}

// workflows are random graphs of ten jobs, far enough apart to have the cluster to themselves.
func workflows(random *rand.Rand) (jobs []job) {
	const count, size, apart, apps = 20, 10, 3600, 5
	for w := range count {
		first := len(jobs)
		for i := range size {
			j := mapReduce(between(random, [2]int{2, 20}), between(random, [2]int{1, 4}))
			j.name, j.arrival, j.workflow, j.app = fmt.Sprint("job", len(jobs)), float64(w*apart), w+1, random.IntN(apps)
			j.replicas = everywhere
			for range min(i, between(random, [2]int{1, 2})) {
				j.after = append(j.after, first+random.IntN(i))
			}
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// applications are as many programs as ADSM was tried on, each run a few times, at a load
// that leaves a choice of machines.
func applications(random *rand.Rand) []job {
	const apps, runs, gap = 390, 5, 5
	jobs := make([]job, apps*runs)
	for i := range jobs {
		jobs[i] = mapReduce(between(random, [2]int{1, 4}), 0)
		jobs[i].app, jobs[i].replicas = i%apps, everywhere
	}
	random.Shuffle(len(jobs), func(a, b int) { jobs[a], jobs[b] = jobs[b], jobs[a] })
	return arrive(random, jobs, gap)
}
