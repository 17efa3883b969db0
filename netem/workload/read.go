package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/table"
)

// A Source is a file of requests: a trace, or a viewing log.
type Source struct {
	File    string   `json:"file" yaml:"file"` // "-" is stdin.
	Columns []string `json:"columns,omitempty" yaml:"columns,omitempty,flow"`

	// The rest give sizes to the titles of a viewing log.
	Size      fleet.Size `json:"size,omitempty" yaml:"size,omitempty"`             // Of a title, or the largest.
	SizeRange float64    `json:"size_range,omitempty" yaml:"size_range,omitempty"` // The largest over the smallest.
	// Catalogue is the size of all titles, in multiples of the fleet's storage. It is
	// 10 where there is no Size.
	Catalogue float64 `json:"catalogue,omitempty" yaml:"catalogue,omitempty"`
}

// The columns of a trace.
const (
	edgeColumn = table.Time + 1 + iota
	objectColumn
	bytesColumn
	liveColumn
	releaseColumn
)

const sizeNames = "bytes size bytessent objectsize objsize contentlength filesize"

func traceLayout(edges *edgeIndex) *table.Layout {
	return &table.Layout{
		Columns: []table.Column{
			table.Time:    table.TimeColumn(),
			edgeColumn:    table.Named("edge edgename edgeid edgenode node nodename nodeid cache server site"),
			objectColumn:  table.Named("object objectid objectname obj objid path url uri key segment file item itemid content contentid name"),
			bytesColumn:   table.SizeColumn(sizeNames),
			liveColumn:    table.Optional("live islive"),
			releaseColumn: table.Optional("release isrelease"),
		},
		Unnamed: func(row [][]byte) []string {
			if len(row) != 4 || edges.find(row[edgeColumn]) < 0 {
				return nil
			}
			return []string{"time", "edge", "object", "bytes"}
		},
	}
}

// A loader fills a Trace from rows.
type loader struct {
	Trace
	rows    *table.Reader
	edges   *edgeIndex
	objects map[string]int32 // By their text in the file.
}

// Read returns the requests of a file, in the order of their times, which start at 0.
// The seed matters only to a viewing log.
func Read(source Source, network Network, seed uint64) (*Trace, error) {
	if len(network.Edges) == 0 {
		return nil, errors.New("requests need somewhere to arrive; give a node the role edge")
	} else if err := source.checkSizes(); err != nil {
		return nil, err
	}
	l := &loader{Edges: network.Edges, edges: newEdgeIndex(network.Edges), objects: map[string]int32{}}
	trace := traceLayout(l.edges)
	rows, err := table.Open(source.File, source.Columns, trace, viewsLayout())
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	switch l.rows = rows; {
	case rows.Layout() != trace && !rows.Has(viewBytesColumn):
		l.readViews(seed)
		l.giveSizes(source, network.Storage, seed)
	case source.Size != 0 || source.SizeRange != 0 || source.Catalogue != 0:
		return nil, fmt.Errorf("%s has its own sizes; leave out size, size_range and catalogue", rows.Name())
	case rows.Layout() != trace:
		l.readViews(seed)
	default:
		l.readTrace()
	}
	if err := rows.Err(); err != nil {
		return nil, err
	} else if len(l.Requests) == 0 {
		return nil, fmt.Errorf("%s has no requests; add a row for each below the header", rows.Name())
	}
	return &Trace{Edges: l.Edges, Objects: l.Objects, Requests: fromZero(inOrder(l.Requests)), Notes: l.Notes}, nil
}

func (l *loader) readTrace() {
	for l.rows.Next() {
		edge := l.edges.find(l.rows.Text(edgeColumn))
		if edge < 0 {
			l.rows.Fail("the fleet has no edge %.80q; its edges are %s", l.rows.Text(edgeColumn), l.edges)
		}
		o := l.request(edge, l.rows.Text(objectColumn), l.rows.Size(bytesColumn), pathOf)
		o.Live, o.Release = l.rows.Flag(liveColumn) || o.Live, l.rows.Flag(releaseColumn) || o.Release
	}
}

// request adds the request of the current row, and returns its object.
func (l *loader) request(edge int32, name []byte, size int64, path func(string) string) *Object {
	if size > ccn.MaxObjectSize {
		l.rows.Fail("%d bytes are more than an object can have; the limit is %s", size, fleet.Size(ccn.MaxObjectSize))
	}
	object, known := l.objects[string(name)]
	if !known {
		if len(name) > longestName {
			l.rows.Fail("the name %.40q... has %d bytes; the limit is %d", name, len(name), longestName)
		} else if len(l.Objects) == mostObjects {
			l.rows.Fail("the file names more than %d objects, which is the limit; take a part of it", mostObjects)
		}
		text := string(name)
		object = int32(len(l.Objects))
		l.objects[text], l.Objects = object, append(l.Objects, Object{Path: path(text)})
	}
	if n := len(l.Requests); n == MostRequests {
		l.rows.Fail("the file has more than %d requests, which is the limit; take a part of it", MostRequests)
	} else if n == cap(l.Requests) { // Append grows by quarters, and would copy each request five times.
		l.Requests = slices.Grow(l.Requests, min(n, MostRequests-n))
	}
	l.Requests = append(l.Requests, Request{l.rows.Time(), size, edge, object})
	l.Objects[object].Bytes = max(l.Objects[object].Bytes, size)
	return &l.Objects[object]
}

// inOrder sorts stably. Sorting keys takes a fraction of the time of slices.SortStableFunc.
func inOrder(requests []Request) []Request {
	if slices.IsSortedFunc(requests, func(a, b Request) int { return cmp.Compare(a.Time, b.Time) }) {
		return requests
	}
	type key struct {
		time float64
		row  int
	}
	keys := make([]key, len(requests))
	for i, r := range requests {
		keys[i] = key{r.Time, i}
	}
	slices.SortFunc(keys, func(a, b key) int {
		if a.time == b.time {
			return a.row - b.row
		}
		return cmp.Compare(a.time, b.time)
	})
	sorted := make([]Request, len(requests))
	for i, k := range keys {
		sorted[i] = requests[k.row]
	}
	return sorted
}

func fromZero(requests []Request) []Request {
	start := requests[0].Time
	for i := range requests {
		// A float64 holds a Unix time to the microsecond. What lies below is noise.
		if r := &requests[i]; start > 1e8 {
			r.Time = math.Round((r.Time-start)*1e6) / 1e6
		} else {
			r.Time -= start
		}
	}
	return requests
}

// An edgeIndex finds edges by their names, in any letter case and with any accents.
type edgeIndex struct {
	names          []string
	bySlug, byText map[string]int32
}

func newEdgeIndex(names []string) *edgeIndex {
	e := &edgeIndex{names, map[string]int32{"": -1}, map[string]int32{"": -1}}
	for i, name := range names {
		slug := table.Slug(name)
		_, shared := e.bySlug[slug]
		if e.byText[name], e.bySlug[slug] = int32(i), int32(i); shared {
			e.bySlug[slug] = -1
		}
	}
	return e
}

// find returns -1 for text that names no edge.
func (e *edgeIndex) find(text []byte) int32 {
	const mostRemembered, longestRemembered = 100_000, 256
	edge, known := e.byText[string(text)]
	if known {
		return edge
	}
	if edge, known = e.bySlug[table.Slug(string(text))]; !known {
		edge = -1
	}
	if len(e.byText) < mostRemembered && len(text) <= longestRemembered {
		e.byText[string(text)] = edge
	}
	return edge
}

func (e *edgeIndex) String() string {
	const mostListed = 100
	if more := len(e.names) - mostListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(e.names[:mostListed], ", "), more)
	}
	return strings.Join(e.names, ", ")
}
