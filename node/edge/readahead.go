package edge

import (
	"cmp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/cmcd"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/node/forward"
)

// Players name their next segment in CMCD. Anybody can, so what that makes a node
// fetch is limited.
const (
	defaultReadAhead = 50 // Segments a second, for each service.
	mostReadAheads   = 64
	mostChunksAhead  = 8
)

func newReadAheadLimit(perSecond *int) *rate.Limiter {
	if perSecond == nil {
		perSecond = new(defaultReadAhead)
	}
	return rate.NewLimiter(rate.Limit(*perSecond), *perSecond)
}

// hintIn returns the text of nor and nrr, undecoded. It allocates nothing.
func hintIn(data string) string {
	start := strings.Index(data, "nor")
	if start < 0 {
		if start = strings.Index(data, "nrr"); start < 0 {
			return ""
		}
	}
	// Keys are sorted, and these are the ones that follow in practice.
	for _, next := range []string{",ot=", "%2Cot%3D", ",su", "%2Csu"} {
		if end := strings.Index(data[start:], next); end >= 0 {
			return data[start : start+end]
		}
	}
	return data[start:]
}

// readAhead starts to fetch what the request says will be asked for next.
func (e *Edge) readAhead(x *Exchange, now time.Time) {
	hint := cmp.Or(hintIn(x.cmcd), hintIn(x.cmcdRequest))
	// The next segment of a live stream may not exist yet.
	if hint == "" || x.service.readAhead.Limit() == 0 || e.hinted.has(string(x.name), hint, now) || e.isLive(x, now) {
		return
	}
	e.hinted.set(string(x.name), hint, true)
	for _, next := range cmcd.Parse(x.cmcd, x.Header).Next() {
		e.metrics.readAheads.WithLabelValues(e.follow(x, next, now)).Inc()
	}
}

// follow returns what became of a hint.
func (e *Edge) follow(x *Exchange, next cmcd.Hint, now time.Time) string {
	name, ok := e.related(x, next.Reference)
	// Only the request's own folder is known to be one that the viewer may watch.
	if !ok || x.service.Access.Judges() && name.Folder() != x.name.Folder() || e.unshareable.has(string(name), "", now) {
		return "refused"
	}
	var query httpcache.Query
	if next.Range != "" {
		query.Range = "bytes=" + next.Range
	}
	in := e.interest(x)
	in.Name = name
	in.Chunk, in.Until = chunksOf([]httpcache.Range{query.Guess()})
	last := min(in.Until, in.Chunk+mostChunksAhead)
	object, vary := e.Store.Find(name, x.Header)
	if object != nil && object.Head.Fresh(now) && object.Holds(in.Chunk, last) {
		return "stored"
	}
	if e.readAheads.Add(1) > mostReadAheads || !e.Pool.Roomy(ccn.NewVersion([16]byte{}, true)) || !x.service.readAhead.AllowN(now, 1) {
		e.readAheads.Add(-1)
		return "limited"
	}
	in.Header, in.Vary = x.sharedFields(vary), vary
	go func() { // Ends within the lifetimes of its Interests.
		defer e.readAheads.Add(-1)
		_ = e.Forwarder.Walk(in, func(number int64, _ int, _ forward.Result) bool { return number+1 < last })
	}()
	return "fetched"
}
