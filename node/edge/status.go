package edge

import (
	"math"
	"strconv"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/node/forward"
)

// A kind is how a request ended. Kinds are metric labels.
type kind uint8

const (
	hit kind = iota
	miss
	passed
	redirected
	steered
	refused
	failed
	kinds
)

var kindNames = [kinds]string{"hit", "miss", "pass", "redirect", "steering", "refused", "failed"}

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
	case r.Hit || r.Confirmed || r.Stale && r.Hops == 0:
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
	notCached                    string // For the log: why no copy is kept here.
}

func (o *outcome) describe(r forward.Result) {
	o.confirmed, o.collapsed, o.stored = r.Confirmed, r.Collapsed, r.Stored
	switch from := sourceOf(r); {
	case r.Stale && r.Hit:
		o.kind, o.detail = hit, "stale-while-revalidate"
	case r.Stale:
		o.detail = "stale"
	case r.Hit && o.forward != "partial":
		o.collapsed = true // Another request stored it since we looked.
	case from != fromCache:
		if o.detail = sourceNames[from]; !r.Stored {
			o.notCached = map[bool]string{true: "not-admitted", false: "no-lifetime"}[httpcache.WorthKeeping(r.Head, time.Now())]
		}
	}
}

func statusLine(node string) string {
	if node[0] <= '9' { // A token cannot start with a digit.
		node = strconv.Quote(node)
	}
	return "Cache-Status: " + node
}

// appendStatus appends Alt-Svc, Cache-Status and, for a shared head, Age.
func (e *Edge) appendStatus(fields []byte, x *Exchange, head *ccn.Head, now time.Time) []byte {
	o := &x.outcome
	if x.Secure {
		fields = append(fields, e.altSvcLine...)
	}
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
	if shared && (o.kind == hit || o.detail == "stale") {
		fields = strconv.AppendInt(append(fields, "; ttl="...), int64(math.Floor((head.Lifetime - head.Age(now)).Seconds())), 10)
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
