package lab

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/sim"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// A script is the part of a trace that a run plays, with only the objects that it
// needs. Its times are from the start of the run. Its Requests are those that belong to no
// session.
type script struct {
	workload.Trace
	Start            float64 // In the whole trace.
	Duration, Warmup time.Duration
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func (c Config) script() (*script, error) {
	if c.Trace == nil {
		return c.defaultScript()
	} else if len(c.Trace.Requests) == 0 {
		return nil, errors.New("the trace has no requests")
	}
	for _, name := range c.Trace.Edges {
		if n := c.Fleet.Node(name); n == nil || !n.Is(fleet.Edge) {
			return nil, fmt.Errorf("the trace has requests at %q, which is no edge of the fleet", name)
		}
	}
	part := busiest(c.Trace.Requests, c.Duration.Seconds())
	s := &script{Edges: c.Trace.Edges, Start: part[0].Time, Duration: c.Duration}
	s.Warmup = seconds(part[int(c.Warmup*float64(len(part)))].Time - s.Start)
	s.takeSessions(c.Trace)
	s.takeRequests(c.Trace, part)
	return s, nil
}

// busiest returns the first of the longest runs of requests that fit in a time.
func busiest(requests []workload.Request, length float64) (best []workload.Request) {
	first := 0
	for last, r := range requests {
		for r.Time-requests[first].Time >= length {
			first++
		}
		if last+1-first > len(best) {
			best = requests[first : last+1]
		}
	}
	return best
}

// takeSessions has a session that is under way at the start join at its next segment.
func (s *script) takeSessions(trace *workload.Trace) {
	titles := map[int32]int32{}
	for _, session := range trace.Sessions {
		t := trace.Titles[session.Title]
		watched := int(max(0, math.Ceil((s.Start-session.Time)/t.Seconds-1e-9)))
		session.Time = max(0, session.Time+float64(watched)*t.Seconds-s.Start)
		session.First, session.Segments = session.First+watched, session.Segments-watched
		if session.Segments <= 0 || session.Time >= s.Duration.Seconds() {
			continue
		}
		if _, taken := titles[session.Title]; !taken {
			titles[session.Title] = int32(len(s.Titles))
			objects := trace.Objects[t.First:t.Object(len(t.Bitrates), 0)]
			t.First = int32(len(s.Objects))
			s.Titles, s.Objects = append(s.Titles, t), append(s.Objects, objects...)
		}
		session.Title = titles[session.Title]
		s.Sessions = append(s.Sessions, session)
	}
	slices.SortStableFunc(s.Sessions, func(a, b workload.Session) int { return cmp.Compare(a.Time, b.Time) })
}

func (s *script) takeRequests(trace *workload.Trace, part []workload.Request) {
	watched := make([]bool, len(trace.Objects))
	for _, t := range trace.Titles {
		for object := t.First; object < t.Object(len(t.Bitrates), 0); object++ {
			watched[object] = len(trace.Sessions) > 0
		}
	}
	objects := map[int32]int32{}
	for _, r := range part {
		if watched[r.Object] {
			continue
		}
		if _, taken := objects[r.Object]; !taken {
			objects[r.Object], s.Objects = int32(len(s.Objects)), append(s.Objects, trace.Objects[r.Object])
		}
		r.Time, r.Object = r.Time-s.Start, objects[r.Object]
		s.Requests = append(s.Requests, r)
	}
}

// defaultScript has a few viewers at each edge start one of a few titles early on,
// and watch to the end of the run.
func (c Config) defaultScript() (*script, error) {
	const perEdge, titles, bitrate = 2, 4, 6e6  // The last is that of all renditions together.
	segments := 2 * int(c.Duration.Seconds()+1) // A title has at least half that, of 2 s each.
	network := workload.Network{Edges: sim.NetworkOf(c.Fleet).Edges, Storage: int64(segments) * 2 * bitrate / 8}
	trace, err := workload.Generate(workload.Spec{Kind: "sessions", Requests: 1, Catalogue: titles, Segments: segments}, network, c.Seed)
	if err != nil {
		return nil, err
	}
	trace.Requests, trace.Sessions = nil, nil
	random, viewers := rand.New(rand.NewPCG(c.Seed, 0)), min(perEdge*len(trace.Edges), c.Viewers)
	for i := range viewers {
		title := random.IntN(len(trace.Titles))
		trace.Sessions = append(trace.Sessions, workload.Session{
			Time: c.Duration.Seconds() / 4 * float64(i) / float64(viewers),
			Edge: int32(i % len(trace.Edges)), Title: int32(title), Segments: trace.Titles[title].Segments,
		})
	}
	return &script{Trace: *trace, Duration: c.Duration, Warmup: seconds(c.Warmup * c.Duration.Seconds())}, nil
}
