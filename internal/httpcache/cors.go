package httpcache

import (
	"net/http"
	"strconv"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// An object's CORS fields are what the origin told one site, so they are kept
// apart from its header. For another site the origin is asked again, by a probe,
// which costs no body: see ccn.Probe.

const (
	preflightGuess   = time.Minute
	longestPreflight = 2 * time.Hour
)

var preflightFields = []string{"access-control-request-headers", "access-control-request-method", "origin"}

// IsCORS reports whether a response's field is one of CORS.
func IsCORS(name string) bool {
	const family = "Access-Control-"
	return len(name) > len(family) && ccn.SameName(name[:len(family)], family) || ccn.SameName(name, "Timing-Allow-Origin")
}

// ProbeFields returns the viewer's fields that a probe carries and varies by.
func ProbeFields(kind ccn.Probe) []string {
	if kind == ccn.PreflightProbe {
		return preflightFields
	}
	return preflightFields[2:]
}

// AppliesTo reports whether a head, CORS fields and all, is known to be what the
// origin would send to a site. A request that names none has the site "".
func AppliesTo(h *ccn.Head, site string) bool {
	switch {
	case site == h.Site:
		return true
	case h.BySite:
		return false
	}
	return site == "" || h.CORS.Get("Access-Control-Allow-Origin") == "*"
}

// SameBody reports whether a probe shows another site to get the bytes of a head.
func SameBody(h, probe *ccn.Head) bool {
	return !h.BySite || probe.Status == h.Status && probe.Header.Get("ETag") == h.Header.Get("ETag")
}

// ProbeHead is Head for the response to a probe, of which only the header is kept.
func (x Exchange) ProbeHead(kind ccn.Probe) (*ccn.Head, bool) {
	header := EndToEnd(x.Response).Without("Content-Type", "Content-Encoding")
	if kind == ccn.PreflightProbe && x.Status < http.StatusInternalServerError && ForbidsSharing(header) == "" {
		lifetime := preflightGuess
		if stated, ok := header.Lookup("Access-Control-Max-Age"); ok {
			lifetime = min(seconds(stated), longestPreflight)
		}
		header = header.Without("Expires").With("CDN-Cache-Control", "max-age="+strconv.Itoa(int(lifetime.Seconds())))
	} else {
		header = EndToEnd(x.Response)
	}
	x.probe = ProbeFields(kind)
	h, ok := x.describe(x.Status, header)
	if ok {
		h.Version, h.Header = ccn.NewVersion(x.Random, false), h.Header.Without("CDN-Cache-Control")
	}
	return h, ok
}
