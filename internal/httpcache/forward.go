// Package httpcache holds the rules of HTTP caching: which fields travel, what
// may be shared and for how long, and how ranges and conditions are answered.
// It does no I/O.
package httpcache

import (
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

var (
	// safe is what a shared fetch carries of any viewer's request.
	safe = []string{"Accept", "Accept-Language", "CDN-Loop", "Origin", "User-Agent"}

	// hopByHop fields describe one connection (RFC 9110, section 7.6.1).
	hopByHop = []string{
		"Connection", "Content-Length", "Expect", "Host", "Keep-Alive", "Proxy-Authenticate",
		"Proxy-Authentication-Info", "Proxy-Authorization", "Proxy-Connection", "TE", "Trailer",
		"Transfer-Encoding", "Upgrade",
	}

	// perRequest fields are answered by the edge, from the shared object.
	perRequest = []string{
		"Authorization", "Range", "If-Match", "If-None-Match", "If-Modified-Since",
		"If-Unmodified-Since", "If-Range",
	}

	// forwarding fields are ones that origins trust a proxy to have written, so a
	// viewer's are passed on only where a service names them.
	forwarding = []string{
		"Forwarded", "X-Real-IP", "True-Client-IP", "X-Original-URL", "X-Rewrite-URL",
		"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override",
	}
)

// Extra is the request fields that a service passes on beyond the safe list:
// names, or "*".
type Extra []string

// Carries reports whether a shared fetch of an object that varies by the given
// fields has this field of the viewer's.
func (e Extra) Carries(name string, vary []string) bool {
	switch {
	case e.withholds(name):
		return false
	case ccn.HasName(safe, name) || ccn.HasName(e, name) || slices.Contains(e, "*"):
		return true
	default:
		return ccn.HasName(vary, name) && !ccn.SameName(name, "Cookie")
	}
}

// withholds reports whether a field never reaches the origin in a shared fetch,
// and so cannot select a variant.
func (e Extra) withholds(name string) bool {
	switch {
	case ccn.HasName(hopByHop, name) || ccn.HasName(perRequest, name):
		return true
	case ccn.SameName(name, "Accept-Encoding"):
		// Media gains nothing from compression, and one copy then serves all.
		return !ccn.HasName(e, name) && !slices.Contains(e, "*")
	default:
		return e.untrusted(name)
	}
}

func (e Extra) untrusted(name string) bool {
	const family = "X-Forwarded-"
	claimsProxy := ccn.HasName(forwarding, name) || len(name) > len(family) && ccn.SameName(name[:len(family)], family)
	return claimsProxy && !ccn.HasName(e, name)
}

// Shared returns the fields of a viewer's request that a shared fetch carries.
func (e Extra) Shared(request ccn.Header, vary []string) ccn.Header {
	return request.Filter(func(name string) bool { return e.Carries(name, vary) })
}

// Passed returns the fields of a viewer's request that a pass carries.
func (e Extra) Passed(request ccn.Header) ccn.Header {
	return EndToEnd(request).Filter(func(name string) bool { return !e.untrusted(name) })
}

// EndToEnd returns h without the fields that belong to one connection.
func EndToEnd(h ccn.Header) ccn.Header {
	named := List(h.Get("Connection"))
	return h.Filter(func(name string) bool { return !ccn.HasName(hopByHop, name) && !ccn.HasName(named, name) })
}

// List splits a field value at the commas that lie outside quoted strings.
func List(value string) []string {
	var items []string
	for value != "" {
		var item string
		if item, value = nextItem(value); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func nextItem(list string) (item, rest string) {
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return strings.TrimSpace(list[:i]), list[i+1:]
		}
	}
	return strings.TrimSpace(list), ""
}
