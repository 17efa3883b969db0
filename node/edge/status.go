package edge

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/forward"
)

// A kind is how a request ended. Kinds are metric labels.
type kind uint8

const (
	hit kind = iota
	miss
	passed
	redirected
	refused
	failed
	kinds
)

var kindNames = [kinds]string{"hit", "miss", "pass", "redirect", "refused", "failed"}

// A source is where bytes came from. Sources are metric labels.
type source uint8

const (
	fromCache source = iota
	fromPeer
	fromOrigin
	sources
)

var sourceNames = [sources]string{"cache", "peer", "origin"}

func sourceOf(r forward.Result) source {
	switch {
	case r.Hit || r.Confirmed:
		return fromCache
	case r.FromOrigin:
		return fromOrigin
	}
	return fromPeer
}

// An outcome is what Cache-Status says of a request (RFC 9211).
type outcome struct {
	kind                         kind
	forward                      string // Why it was no hit.
	confirmed, collapsed, stored bool
	detail                       string
}

func (o *outcome) describe(r forward.Result) {
	o.confirmed, o.collapsed, o.stored = r.Confirmed, r.Collapsed, r.Stored
	if r.Hit && o.forward != "partial" {
		o.collapsed = true // Another request stored it since we looked.
	}
	if from := sourceOf(r); from != fromCache {
		o.detail = sourceNames[from]
	}
}

func statusLine(node string) string {
	if node[0] <= '9' { // A token cannot start with a digit.
		node = strconv.Quote(node)
	}
	return "Cache-Status: " + node
}

// appendStatus appends Cache-Status and, for a shared head, Age.
func (e *Edge) appendStatus(fields []byte, o outcome, head *ccn.Head, now time.Time) []byte {
	shared := head != nil && !head.Version.IsZero()
	fields = append(fields, e.statusLine...)
	if o.kind == hit {
		fields = append(fields, "; hit"...)
	} else {
		fields = append(append(fields, "; fwd="...), o.forward...)
	}
	if o.confirmed {
		fields = append(fields, "; fwd-status=304"...)
	}
	if o.kind == hit && shared {
		fields = strconv.AppendInt(append(fields, "; ttl="...), int64((head.Lifetime-head.Age(now))/time.Second), 10)
	}
	if o.collapsed {
		fields = append(fields, "; collapsed"...)
	}
	if o.stored {
		fields = append(fields, "; stored"...)
	}
	if o.detail != "" {
		fields = append(append(fields, "; detail="...), o.detail...)
	}
	if shared {
		fields = strconv.AppendInt(append(fields, "\r\nAge: "...), int64(head.Age(now)/time.Second), 10)
	}
	return append(fields, "\r\n"...)
}

func trackerSites(f *fleet.Fleet) (sites []string) {
	for _, n := range f.With(fleet.Tracker) {
		if u, err := url.Parse(n.PlayerURL()); err == nil {
			sites = append(sites, u.Scheme+"://"+strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme]))
		}
	}
	return sites
}

// appendCORS lets a page that may read a response read our fields too. A page
// that came from a tracker may read everything: it is on another site than its
// media only because the tracker sent it to an edge.
func (e *Edge) appendCORS(fields []byte, x *Exchange, response ccn.Header) []byte {
	switch {
	case x.origin == "":
		return fields
	case response.Has("Access-Control-Allow-Origin"):
	case slices.Contains(e.ownSites, x.origin):
		fields = append(append(append(fields, "Access-Control-Allow-Origin: "...), x.origin...), "\r\nVary: Origin\r\n"...)
	default:
		return fields
	}
	return append(fields, "Access-Control-Expose-Headers: Age, Cache-Status, Content-Range, Date\r\n"...)
}
