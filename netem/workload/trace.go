// Package workload makes, reads and writes the requests that a simulator or a lab replays.
package workload

// MostRequests limits a trace, which is held in memory at 24 bytes a request.
const MostRequests = 200_000_000

// A Trace is requests in the order of their times.
type Trace struct {
	Edges    []string
	Objects  []Object
	Requests []Request

	// Titles and Sessions are there if the requests are those of viewers who watch
	// titles. A lab can have real adaptive players watch them instead.
	Titles   []Title
	Sessions []Session

	Notes []string // What was made up in reading it.
}

// An Object is what can be asked for.
type Object struct {
	// Path is below a service: no "/" at its start, and nothing that a URL cannot hold.
	Path  string
	Bytes int64
	Live  bool
	// Release marks the objects of a title that comes out during the trace.
	Release bool
}

// A Request asks an edge for the first Bytes of an object.
type Request struct {
	Time         float64 // In seconds from the start.
	Bytes        int64
	Edge, Object int32 // Indexes.
}

// A Title has one object for each segment of each rendition.
type Title struct {
	Path     string  // Its folder, with the final "/".
	First    int32   // Its first object. The rest follow, rendition by rendition.
	Segments int     // Of each rendition.
	Seconds  float64 // Of each segment.
	Bitrates []int64 // Of the renditions, in bits a second, lowest first.
	Live     bool    // Segment n appears at n times Seconds.
	Released float64 // When it comes out, or 0.
}

// Object returns the index of a segment.
func (t Title) Object(rendition, segment int) int32 {
	return t.First + int32(rendition*t.Segments+segment)
}

// A Session is one viewer's watching of some segments of a title.
type Session struct {
	Time            float64
	Edge, Title     int32
	First, Segments int
}

// A Network is what a workload needs to know of a fleet.
type Network struct {
	Edges   []string
	Storage int64 // Of all nodes.
}
