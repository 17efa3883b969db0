package edge

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/cmcd"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// Which sites may read a response is decided by the service's own list if it has
// one, and else by the origin. Pages from a tracker may read everything: they are
// on another site than their media only because the tracker sent them to an edge.

const allowOrigin = "Access-Control-Allow-Origin"

// granted returns the site that the fleet itself allows for a request, or "".
func (e *Edge) granted(x *Exchange) string {
	switch {
	case x.service != nil && slices.Contains(x.service.CORS, "*"):
		return "*"
	case x.service != nil && slices.Contains(x.service.CORS, x.site) || slices.Contains(e.ownSites, x.site):
		return x.site
	}
	return ""
}

// originsCORS returns what the origin allows the request's site for an object. It
// is Unshareable if that site would get another body.
func (e *Edge) originsCORS(x *Exchange, head *ccn.Head) (ccn.Header, error) {
	switch {
	case len(x.service.CORS) > 0:
		return "", nil
	case httpcache.AppliesTo(head, x.site):
		if x.site != head.Site && head.CORS.Get(allowOrigin) != "*" {
			return "", nil
		}
		return head.CORS, nil
	case !head.BySite && e.granted(x) != "":
		return "", nil
	}
	probe, err := e.probe(x, ccn.HeadProbe, head.Vary)
	switch {
	case err == nil && httpcache.SameBody(head, probe) && probe.Status == head.Status:
		return probe.CORS, nil
	case err == nil || ccn.ReasonOf(err) == ccn.Unshareable:
		return "", &ccn.Return{Reason: ccn.Unshareable}
	case head.BySite:
		return "", err
	}
	return "", nil // The origin cannot be asked, so the site is not let in.
}

// probe returns the head of a probe for the request, which is stored like any other.
func (e *Edge) probe(x *Exchange, kind ccn.Probe, vary []string) (*ccn.Head, error) {
	x.probeBuffer = x.name.AppendProbing(x.probeBuffer[:0], kind)
	if o, _ := e.Store.Find(ccn.Name(view(x.probeBuffer)), x.Header); kind == ccn.HeadProbe && o != nil && o.Head.Fresh(x.began) {
		if counted := o.Open(0, &x.stored); counted != nil {
			counted.Release()
			return o.Head, nil
		}
	}
	in := e.interest(x)
	in.Name, in.Until, in.Vary = ccn.Name(x.probeBuffer), 1, slices.Concat(vary, httpcache.ProbeFields(kind))
	if len(in.Vary) > ccn.MaxVary || len(in.Name) > ccn.MaxNameSize {
		return nil, &ccn.Return{Reason: ccn.Unshareable}
	}
	in.Header = x.sharedFields(in.Vary)
	result, err := e.Forwarder.Resolve(&in)
	if err != nil {
		return nil, err
	}
	if result.Close(); result.Unshared || !result.Head.Selects(x.Header) {
		return nil, &ccn.Return{Reason: ccn.Unshareable}
	}
	if kind == ccn.PreflightProbe {
		if x.outcome = (outcome{kind: miss, forward: "uri-miss"}); result.Hit {
			x.outcome.kind = hit
		}
	}
	e.learnCORS(x, result.Head.CORS)
	return result.Head, nil
}

// learnCORS remembers that an origin lets a site in, for when the origin is down.
func (e *Edge) learnCORS(x *Exchange, cors ccn.Header) {
	if allowed := cors.Get(allowOrigin); allowed == "*" || allowed == x.site && allowed != "" {
		e.welcome.set(x.service.Name, allowed, true)
	}
}

// corsOfErrors returns the CORS fields for a message of our own, so that a player
// can see its status and try elsewhere.
func (e *Edge) corsOfErrors(x *Exchange) (cors ccn.Header) {
	if x.service != nil && x.site != "" && (e.welcome.has(x.service.Name, x.site, time.Now()) || e.welcome.has(x.service.Name, "*", time.Now())) {
		return cors.With(allowOrigin, x.site)
	}
	return ""
}

// appendCORS appends the origin's fields or the fleet's, and lets a page that may
// read the response read our fields too.
func (e *Edge) appendCORS(fields []byte, x *Exchange, origins ccn.Header) []byte {
	if origins == "" && x.site == "" && (x.service == nil || len(x.service.CORS) == 0) {
		return fields
	}
	allowed, said := origins.Lookup(allowOrigin)
	if fields = append(fields, origins...); !said {
		if allowed = e.granted(x); allowed != "" {
			fields = append(append(append(fields, allowOrigin+": "...), allowed...), "\r\n"...)
		}
		if allowed != "" && allowed != "*" {
			fields = append(fields, "Access-Control-Allow-Credentials: true\r\n"...)
		}
	}
	if allowed != "*" {
		fields = append(fields, "Vary: Origin\r\n"...)
	}
	if allowed != "" && x.site != "" {
		fields = append(fields, "Access-Control-Expose-Headers: Age, Cache-Status, Content-Range, Date\r\n"...)
	}
	return fields
}

func (x *Exchange) isPreflight() bool {
	return x.Method == http.MethodOptions && x.site != "" && x.Header.Has("Access-Control-Request-Method")
}

// preflight answers for the fleet, or with the origin's stored answer.
func (e *Edge) preflight(x *Exchange) {
	if len(x.service.CORS) > 0 || e.granted(x) != "" {
		var fields ccn.Header
		if method := x.Header.Get("Access-Control-Request-Method"); e.granted(x) != "" && x.allows(method) {
			fields = fields.With("Access-Control-Allow-Methods", method).With("Access-Control-Max-Age", "7200").
				With("Access-Control-Allow-Headers", x.Header.Get("Access-Control-Request-Headers"))
		}
		x.outcome.kind = hit
		x.Begin(http.StatusNoContent, 0, dated(fields), e.appendCORS(x.ownFields[:0], x, ""))
		x.End()
		return
	}
	head, err := (*ccn.Head)(nil), error(&ccn.Return{Reason: ccn.Unshareable})
	if !x.rule.Pass {
		head, err = e.probe(x, ccn.PreflightProbe, nil)
	}
	if ccn.ReasonOf(err) == ccn.Unshareable {
		x.headOnly = x.service.Access.Judges() // Nobody has vouched for it, and some origins answer OPTIONS as they do GET.
		e.pass(x, "method")
		return
	}
	if err == nil {
		cors := head.CORS
		// CMCD goes no further than the edge, so it is ours to allow, where reading is.
		if asked := httpcache.List(x.Header.Get("Access-Control-Request-Headers")); cors.Has(allowOrigin) {
			if ours := slices.DeleteFunc(asked, func(name string) bool { return !cmcd.IsField(name) }); len(ours) > 0 {
				cors = cors.With("Access-Control-Allow-Headers", strings.Join(ours, ", "))
			}
		}
		x.Begin(head.Status, 0, head.Header, e.appendStatus(e.appendCORS(x.ownFields[:0], x, cors), x, head, time.Now()))
	}
	e.conclude(x, err)
}
