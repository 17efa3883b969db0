package ccn

import (
	"errors"
	"time"
)

const (
	// Protocol is the ALPN name of this version of the wire format.
	Protocol = "vipeer/1"
	// DefaultHopLimit is the number of links that an Interest may cross.
	DefaultHopLimit = 255
	// DefaultLifetime is how long a viewer's Interest waits for a head.
	DefaultLifetime = 30 * time.Second
	// MaxLifetime caps the lifetime that an Interest can ask for.
	MaxLifetime = 2 * time.Minute
	// MaxPassBody limits the body of a request that is passed to an origin.
	MaxPassBody = 1 << 20
	// ToEnd is the Until of an Interest whose asker wants all that follows.
	ToEnd = MaxObjectSize / ChunkSize
)

// A Leg is one stage of an Interest's journey. Legs only advance.
type Leg uint8

// The legs, in the order in which they are travelled.
const (
	LegNone   Leg = iota // The Interest has not left the node that made it.
	LegHolder            // To a node that a plan placed the object on.
	LegHome              // To the object's home.
	LegPoP               // To a PoP, and from there to the origin.
	LegPass              // Straight to a PoP, for one viewer alone.
	Legs
)

func (l Leg) String() string { return [...]string{"none", "holder", "home", "pop", "pass"}[l] }

// A Field is numbers that belong to the replication strategy.
type Field [4]float32

// An Interest asks for one chunk and the head of its object.
type Interest struct {
	Name  Name
	Chunk int64
	// Until is one past the last chunk that the asker expects to want. It lets a
	// PoP serve the Interests that follow from one origin request.
	Until int64
	// Version is zero in a first Interest, which gets whatever is current. Later
	// ones get this version, however old, or VersionGone.
	Version Version
	// Held is the head of a copy that the asker has. If its version is current,
	// the answer is Unchanged and has no bytes.
	Held *Head
	// MaxAge, unless zero, is the oldest stored head that the asker accepts.
	MaxAge time.Duration
	Purge  uint64 // The last purge that the asker knows of.

	Header Header   // The viewer's fields that may go to the origin.
	Vary   []string // The fields that the object is known to vary by.
	Query  string   // Parameters that go to the origin, but are no part of the name.

	// Method is set on a pass, which is never collapsed or stored.
	Method string
	Body   []byte

	Leg      Leg
	Route    []string // The nodes of this leg that follow the receiver.
	Detour   bool     // The home is off the asker's way to the PoP, and may decline.
	HopLimit int
	Lifetime time.Duration

	// Brief says that others will ask within moments, and then nobody, as for live
	// content. The Interest skips the home, and each hop holds the chunk for a while.
	Brief bool

	// Keep has the node that makes the Interest store the chunk, even if it is full.
	Keep bool
	// PeersOnly has a PoP decline, where it would ask the origin.
	PeersOnly bool

	RequestID uint64 // Ties together the log lines of all hops.
	Field     Field
}

// IsPass reports whether the Interest is for one viewer alone.
func (in *Interest) IsPass() bool { return in.Method != "" }

// Holds reports whether the asker already has this version of the chunk.
func (in *Interest) Holds(v Version) bool { return in.Held != nil && in.Held.Version == v }

// Accepts reports whether a head that was obtained earlier answers the Interest.
func (in *Interest) Accepts(h *Head, now time.Time) bool {
	if !in.Version.IsZero() {
		return in.Version == h.Version
	}
	return h.Fresh(now) && (in.MaxAge == 0 || h.Age(now) <= in.MaxAge) && h.Selects(in.Header)
}

// Joins reports whether the Interest can take a response that is still arriving.
// One whose end the origin has yet to make is current, whatever its lifetime.
func (in *Interest) Joins(h *Head, now time.Time) bool {
	return in.Accepts(h, now) || in.Version.IsZero() && in.MaxAge == 0 && h.Length == UnknownLength && h.Selects(in.Header)
}

// Data answers an Interest. Unless it is Unchanged, bytes and an end mark follow.
type Data struct {
	Head *Head
	// Unchanged says that the asker's copy is current; Head renews it.
	Unchanged bool
	// Unshared says that the response is for the one request that caused it. Its
	// whole body follows in place of a chunk.
	Unshared bool
	// RepProb is the chance that the next node tries to keep a copy.
	RepProb    float32
	FromOrigin bool // The bytes crossed the transit link for this answer.
	Hops       int  // The links between nodes that it has crossed.
	Field      Field
	// Stale says that the head is past its lifetime, and was allowed all the same.
	Stale bool
	Trail []Hop // The nodes that have answered, the furthest first.
}

// A Hop is one node's part in an answer.
type Hop struct {
	Node    string        `json:"node"`
	Outcome string        `json:"outcome"`
	Took    time.Duration `json:"took_ns"` // From the Interest to the head.
}

// A Reason says why an Interest came back. Reasons are also metric labels.
type Reason uint8

// The reasons. Their numbers are part of the protocol.
const (
	NoReason     Reason = iota
	NoRoute             // No way leads to a PoP, or the next hop is down.
	HopLimit            // The Interest crossed too many links.
	Expired             // Its lifetime ran out.
	Congested           // A limit was reached.
	VersionGone         // The version that it names cannot be had any more.
	Declined            // The home would not keep the object: go to the PoP.
	Unshareable         // The response is not for sharing: send a pass.
	OriginFailed        // The origin could not be reached, or broke off.
	Malformed           // A packet made no sense.
	Broken              // The transfer ended without its end mark.
	ShuttingDown        // The node takes no new work.
	Looped              // The origin leads back into the fleet.
	reasons
)

func (r Reason) String() string {
	if r >= reasons {
		return "unknown"
	}
	return [...]string{
		"none", "no-route", "hop-limit", "expired", "congested", "version-gone",
		"declined", "unshareable", "origin-failed", "malformed", "broken", "shutting-down", "looped",
	}[r]
}

// A Return is an Interest Return: the answer when there is no Data, or the end
// of a body that cannot be finished.
type Return struct {
	Reason Reason
	At     string // The node that gave up.
	Detail string // For operators' logs, never for viewers.
}

func (r *Return) Error() string {
	text := r.Reason.String()
	if r.At != "" {
		text += " at " + r.At
	}
	if r.Detail != "" {
		text += ": " + r.Detail
	}
	return text
}

// AsReturn returns the Return in err. Any other error becomes one that has the
// given reason.
func AsReturn(err error, otherwise Reason) *Return {
	if r, ok := errors.AsType[*Return](err); ok {
		return r
	}
	return &Return{Reason: otherwise, Detail: err.Error()}
}

// ReasonOf returns the reason for an error, or NoReason for nil.
func ReasonOf(err error) Reason {
	if err == nil {
		return NoReason
	}
	return AsReturn(err, Broken).Reason
}
