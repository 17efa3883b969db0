package jobsim

import (
	"cmp"
	"math"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

// FluidSchedulers are the disciplines of the fluid model.
var FluidSchedulers = []string{"hfsp", "fair", "fifo", "srpt"}

// A fluidJob needs the whole server for its size, and can use up to a share of it.
type fluidJob struct {
	arrival, size, demand float64
	estimate              float64 // The size that the scheduler is told.
}

// inService is a fluidJob that has arrived.
type inService struct {
	index                  int
	left, believed, demand float64
	virtual                *schedule.VirtualJob
	rank, rate             float64
}

// A server is the fluid model: one server, whose time can be divided in any way.
type server struct {
	discipline string
	now        float64
	present    []*inService
	virtual    schedule.Virtual
}

// runFluid returns when each job ends. They are in the order of their arrivals.
func runFluid(discipline string, jobs []fluidJob) (ends []float64, err error) {
	s, ends := &server{discipline: discipline}, make([]float64, len(jobs))
	s.virtual.SetSlots(0, 1)
	for next := 0; next < len(jobs) || len(s.present) > 0; {
		for ; next < len(jobs) && jobs[next].arrival <= s.now; next++ {
			s.admit(next, jobs[next])
		}
		if len(s.present) > schedule.MostJobs && discipline != "fifo" {
			return nil, errBacklog
		}
		sharing, until := s.rank()
		served := s.divide(sharing)
		if next < len(jobs) {
			until = min(until, jobs[next].arrival)
		}
		for _, j := range served {
			until = min(until, j.end(s.now))
		}
		kept := len(served)
		for _, j := range slices.Backward(served) {
			if j.end(s.now) <= until {
				ends[j.index] = until
				continue
			}
			j.left -= j.rate * (until - s.now)
			j.believed -= j.rate * (until - s.now)
			kept--
			s.present[kept] = j
		}
		s.now, s.present = until, s.present[kept:]
	}
	return ends, nil
}

func (j *inService) end(now float64) float64 { return now + max(j.left, 0)/j.rate }

func (s *server) admit(index int, j fluidJob) {
	in := &inService{index: index, left: j.size, believed: j.estimate, demand: j.demand}
	if s.discipline == "hfsp" {
		in.virtual = s.virtual.Add(s.now, j.estimate, 1, j.demand)
	}
	s.present = append(s.present, in)
}

// rank puts the jobs in order. It returns how many of the first share the server, and
// when that may change with no job coming or going.
func (s *server) rank() (sharing int, until float64) {
	switch s.discipline {
	case "fifo":
		return 0, math.Inf(1)
	case "fair":
		return len(s.present), math.Inf(1)
	}
	until = math.Inf(1)
	for _, j := range s.present {
		if j.virtual == nil {
			j.rank = j.believed
		} else if j.rank = s.virtual.Finish(j.virtual); j.rank <= s.now {
			sharing++ // It has outlived its estimate.
		} else {
			until = min(until, j.rank)
		}
	}
	slices.SortStableFunc(s.present, func(a, b *inService) int { return cmp.Compare(a.rank, b.rank) })
	return sharing, until
}

// divide gives the first jobs max-min shares, and what is left to the others in turn. It
// returns those that get any, which come first.
func (s *server) divide(sharing int) (served []*inService) {
	slices.SortStableFunc(s.present[:sharing], func(a, b *inService) int { return cmp.Compare(a.demand, b.demand) })
	free := 1.0
	for i, j := range s.present {
		if i >= sharing && free < 1e-12 {
			return s.present[:i]
		}
		j.rate = min(j.demand, free/float64(max(sharing-i, 1)))
		free -= j.rate
	}
	return s.present
}
