package edge

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/node/forward"
)

// deliver answers with the origin's response, shared if it can be.
func (e *Edge) deliver(x *Exchange) {
	switch {
	case x.rule.Pass:
		e.pass(x, "bypass")
		return
	case !x.reads() || len(x.Body) > 0:
		e.pass(x, "method")
		return
	case x.authorized:
		e.pass(x, "request")
		return
	}
	e.readAhead(x, x.began)
	// A version can vanish between its head and its first byte. Nothing has been
	// promised to the viewer by then, so it can start over.
	const starts = 2
	var err error
	for now, i := x.began, 0; i < starts; now, i = time.Now(), i+1 {
		if err = e.share(x, now); ccn.ReasonOf(err) != ccn.VersionGone || x.Started() {
			break
		}
	}
	if reason := ccn.ReasonOf(err); !x.Started() && (reason == ccn.Unshareable || reason == ccn.VersionGone) {
		e.pass(x, "bypass")
		return
	}
	e.conclude(x, err)
}

// share answers from the store, or by a shared fetch.
func (e *Edge) share(x *Exchange, now time.Time) error {
	object, vary := e.Store.Find(x.name, x.Header)
	x.outcome = outcome{kind: miss, forward: "uri-miss"}
	switch {
	case object == nil && vary != nil:
		x.outcome.forward = "vary-miss"
	case object == nil:
	case !object.Head.Fresh(now) || e.predatesChange(x, object.Head, now):
		x.outcome.forward = "stale"
	default:
		status, parts := x.query.Select(object.Head, x.parts[:0])
		first, until := chunksOf(parts)
		if x.Method == http.MethodHead || object.Holds(first, until) {
			x.outcome = outcome{kind: hit}
			b := body{edge: e, x: x, head: object.Head, object: object, vary: vary}
			return b.respond(status, parts, now)
		}
		x.outcome.forward = "partial"
	}
	if e.unshareable.has(string(x.name), "", now) {
		return &ccn.Return{Reason: ccn.Unshareable}
	}
	return e.fetch(x, vary)
}

// chunksOf returns the chunks that span all the parts.
func chunksOf(parts []httpcache.Range) (first, until int64) {
	first = ccn.ToEnd
	for _, part := range parts {
		first, until = min(first, part.Start/ccn.ChunkSize), max(until, ccn.Chunks(part.End))
	}
	return min(first, until), until
}

// predatesChange reports whether a head is older than a change to its object that
// went through this edge.
func (e *Edge) predatesChange(x *Exchange, head *ccn.Head, now time.Time) bool {
	ago, changed := e.invalidated.since(string(x.name), "", now)
	return changed && head.Age(now) > ago
}

// isLive reports whether the service says so, or a manifest in the request's
// folder or in the one above.
func (e *Edge) isLive(x *Exchange, now time.Time) bool {
	folder := x.name.Folder()
	above := ccn.Name(folder[:len(folder)-1]).Folder()
	return slices.ContainsFunc(x.service.live, func(prefix string) bool { return strings.HasPrefix(folder, prefix) }) ||
		e.live.has(folder, "", now) || len(above) > len(x.service.prefix) && e.live.has(above, "", now)
}

// interest returns a viewer's Interest, which shares no memory with the request.
func (e *Edge) interest(x *Exchange) ccn.Interest {
	now := time.Now()
	in := ccn.Interest{
		Name: ccn.Name(strings.Clone(string(x.name))), Query: x.forwarded(), RequestID: x.id, Brief: e.isLive(x, now),
		HopLimit: ccn.DefaultHopLimit, Lifetime: ccn.DefaultLifetime,
	}
	if ago, changed := e.invalidated.since(string(x.name), "", now); changed {
		in.MaxAge = max(ago, 1)
	}
	return in
}

// fetch sends the first Interest of a response, and answers with what it brings.
func (e *Edge) fetch(x *Exchange, vary []string) error {
	in := e.interest(x)
	wanted := x.query.Guess()
	if x.Method == http.MethodHead {
		wanted = httpcache.Range{End: 1}
	}
	in.Chunk, in.Until = chunksOf([]httpcache.Range{wanted})

	// Only the response shows which of the viewer's fields matter.
	const variants = 3
	for range variants {
		if ccn.HasName(vary, "Cookie") && x.withholdsCookie(vary) {
			break
		}
		in.Header, in.Vary = x.sharedFields(vary), vary
		result, err := e.Forwarder.Resolve(&in)
		switch {
		case err != nil:
			return err
		case result.Unshared:
			e.learnSharing(x, result.Head)
			if x.missedItsCookie(result.Head.Status, vary) {
				result.Close()
				return &ccn.Return{Reason: ccn.Unshareable}
			}
			x.outcome.kind = passed
			return e.relay(x, result.Answer)
		case result.Head.Selects(x.Header):
			return e.respondWith(x, in, result)
		}
		result.Close()
		vary = result.Head.Vary
	}
	return &ccn.Return{Reason: ccn.Unshareable}
}

// missedItsCookie reports whether an answer for one viewer was made without that
// viewer's cookie. An origin that is failing is not asked twice.
func (x *Exchange) missedItsCookie(status int, vary []string) bool {
	return status < http.StatusInternalServerError && status != http.StatusTooManyRequests && x.withholdsCookie(vary)
}

func (x *Exchange) withholdsCookie(vary []string) bool {
	return x.Header.Has("Cookie") && !x.service.extra.Carries("Cookie", vary)
}

func (e *Edge) respondWith(x *Exchange, first ccn.Interest, result forward.Result) error {
	x.outcome.describe(result)
	x.trail = result.Trail
	head := result.Head
	if e.learnCORS(x, head.CORS); head.Live > 0 {
		e.live.set(x.name.Folder(), "", true)
	}
	b := body{edge: e, x: x, head: head, vary: first.Vary, asking: &asking{template: first}}
	b.hold(first.Chunk, result.Chunk, sourceOf(result))
	b.oneFetch = b.source == fromOrigin && !head.Version.Resumable()
	if status, _ := x.query.Select(head, nil); head.Length == ccn.UnknownLength && status == http.StatusOK &&
		x.query.Range != "" && x.query.Range != "bytes=0-" && x.Method != http.MethodHead {
		return b.respondWithPartOfArriving()
	}
	status, parts := x.query.Select(head, x.parts[:0])
	return b.respond(status, parts, time.Now())
}

// conclude ends a response, by whatever means are left if it has failed.
func (e *Edge) conclude(x *Exchange, err error) {
	if err == nil {
		x.End()
		return
	}
	cause := ccn.AsReturn(err, ccn.NoReason)
	x.failure = "viewer-left"
	if cause.Reason != ccn.NoReason { // Otherwise the viewer has left.
		e.complain(x, cause)
		x.outcome.kind, x.failure = failed, cause.Error()
	}
	if cause.Reason == ccn.VersionGone { // Its first chunk may linger elsewhere, and would fail the player's next try too.
		e.invalidated.set(string(x.name), "", true)
	}
	if x.Started() {
		x.Abort()
		return
	}
	// 503 and not 502 or 504, because that is what makes players try elsewhere.
	x.ownFields = append(append(append(x.ownFields[:0], e.statusLine...), "; fwd=miss; detail="...), cause.Reason.String()+"\r\n"...)
	status := http.StatusServiceUnavailable
	if cause.Reason == ccn.Looped {
		status = http.StatusLoopDetected
	}
	e.refuse(x, status, "the content cannot be fetched now ("+cause.Reason.String()+")", x.ownFields)
	x.outcome.kind = failed
}

// refuse answers with a message of our own.
func (e *Edge) refuse(x *Exchange, status int, message string, own []byte) {
	x.outcome.kind, x.failure = refused, cmp.Or(x.failure, message)
	Refuse(x, status, message, e.appendCORS(own, x, e.corsOfErrors(x)))
}

// Refuse writes a whole response that holds a message.
func Refuse(w Responder, status int, message string, own []byte) {
	const fields = "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n"
	w.Begin(status, int64(len(message))+1, dated(fields), own)
	_, _ = w.Write([]byte(message + "\n"))
	w.End()
}

func dated(fields ccn.Header) ccn.Header {
	return fields.With("Date", time.Now().UTC().Format(http.TimeFormat))
}
