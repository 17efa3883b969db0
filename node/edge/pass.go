package edge

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// pass sends the viewer's own request to the origin. why is for Cache-Status.
func (e *Edge) pass(x *Exchange, why string) {
	x.outcome = outcome{kind: passed, forward: why, notCached: map[string]string{"method": "method", "request": "authorization"}[why]}
	if x.rule.Pass {
		x.outcome.notCached = map[bool]string{false: "rule", true: "key"}[x.isKey]
	}
	in := e.interest(x)
	in.Method, in.Header, in.Body = strings.Clone(x.Method), x.service.extra.Passed(x.Header), bytes.Clone(x.Body)
	if len(x.service.Access.Keys) > 0 {
		in.Header = withoutTokenFields(in.Header)
	}
	answer, err := e.Forwarder.Express(&in)
	if err == nil {
		// What one viewer's credentials bring must not switch off caching for all.
		if why == "bypass" && !x.rule.Pass && !x.Header.Has("Cookie") {
			e.learnSharing(x, answer.Head)
		}
		if httpcache.Invalidates(x.Method, answer.Head.Status) {
			e.invalidate(x, answer.Head.Header)
		}
		err = e.relay(x, answer)
	}
	e.conclude(x, err)
}

// relay sends an unshared answer to the viewer, and closes it.
func (e *Edge) relay(x *Exchange, answer chunk.Answer) error {
	defer answer.Close()
	head := answer.Head
	x.trail, x.outcome.notCached = answer.Trail, cmp.Or(x.outcome.notCached, httpcache.ForbidsSharing(head.Header), "not-shareable")
	var cors ccn.Header
	if len(x.service.CORS) == 0 {
		cors = head.Header.Filter(httpcache.IsCORS)
	}
	x.ownFields = e.appendStatus(e.appendCORS(x.ownFields[:0], x, cors), x, nil, time.Time{})
	x.Begin(head.Status, map[bool]int64{false: head.Length}[x.headOnly], head.Header.Filter(func(name string) bool { return !httpcache.IsCORS(name) }), x.ownFields)
	if x.Method == http.MethodHead || x.headOnly || bodiless(head.Status) {
		return nil
	}
	borrowed := chunk.Borrow(32 << 10)
	defer borrowed.Return()
	scratch := borrowed.Bytes()
	for total := int64(0); ; {
		if err := x.Flush(); err != nil {
			return err
		}
		n, readErr := answer.Stream.Read(scratch)
		total += int64(n)
		ended := errors.Is(readErr, io.EOF)
		if head.Length != ccn.UnknownLength && (total > head.Length || ended && total < head.Length) {
			return &ccn.Return{Reason: ccn.Broken, Detail: "the body does not have its stated length"}
		}
		e.count(x, fromOrigin, n)
		switch _, err := x.Write(scratch[:n]); {
		case err != nil || ended:
			return err
		case readErr != nil:
			return ccn.AsReturn(readErr, ccn.Broken)
		}
	}
}

// learnSharing takes in the response to a request that had no credentials.
func (e *Edge) learnSharing(x *Exchange, head *ccn.Head) {
	if head.Status < http.StatusBadRequest {
		e.unshareable.set(string(x.name), "", httpcache.ForbidsSharing(head.Header) != "")
	}
}

// invalidate forgets what a request may have changed (RFC 9111, section 4.4). The
// nodes on its way have dropped their copies; from the others, this edge now
// takes only newer ones.
func (e *Edge) invalidate(x *Exchange, response ccn.Header) {
	e.invalidated.set(string(x.name), "", true)
	for _, field := range []string{"Location", "Content-Location"} {
		if name, ok := e.related(x, response.Get(field)); ok && response.Has(field) {
			e.invalidated.set(string(name), "", true)
			e.Store.DropAll(name)
		}
	}
}
