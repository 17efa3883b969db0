package ccn

import (
	"strings"
	"time"
)

// UnknownLength is the Length of a body whose end has not been seen.
const UnknownLength = -1

// A Head is all of an object but its body. A Head is never changed once it is
// shared; revalidation makes a new one with the same Version.
type Head struct {
	Status  int
	Header  Header // End-to-end fields, without Age, CORS and the framing.
	Version Version
	Length  int64 // Of the whole body, or UnknownLength.

	Born     time.Time     // When, by this node's clock, its age was zero.
	Lifetime time.Duration // It is fresh until it reaches this age.

	// For this long after that it may still be used (RFC 5861).
	StaleWhileRevalidate, StaleIfError time.Duration
	// Live is the longest that a live manifest may be kept, and 0 for all else.
	Live time.Duration

	CORS   Header // What the origin allows Site, which is the Origin that the fetch carried.
	Site   string
	BySite bool // Another site may get another body.

	Vary    []string // The request fields that select this variant,
	Variant Header   // and those of them that the fetch carried.

	Source uint64 // A hash of the origin that gave or last confirmed it.
	Purge  uint64 // It is clear of the purges up to this one: at first, those known when its fetch began.
}

// Age returns the time since the origin made or last confirmed the response.
func (h *Head) Age(now time.Time) time.Duration { return max(0, now.Sub(h.Born)) }

// Fresh reports whether the response can be used without asking the origin.
func (h *Head) Fresh(now time.Time) bool { return h.FreshWithin(0, now) }

// FreshWithin reports whether it is fresh, or has been stale for less than a while.
func (h *Head) FreshWithin(while time.Duration, now time.Time) bool {
	return h.Age(now) < h.Lifetime+while
}

// Selects reports whether this is the variant for a request with these fields.
func (h *Head) Selects(request Header) bool {
	for _, name := range h.Vary {
		want, asked := request.Lookup(name)
		have, carried := h.Variant.Lookup(name)
		if asked != carried || want != have && !samePreference(name, want, have) {
			return false
		}
	}
	return true
}

// samePreference compares two values of a field in which case and spaces mean nothing.
func samePreference(name, a, b string) bool {
	return (SameName(name, "Accept-Language") || SameName(name, "Accept-Encoding")) &&
		strings.EqualFold(strings.ReplaceAll(a, " ", ""), strings.ReplaceAll(b, " ", ""))
}

// ChunkLength returns the size of a chunk, which is 0 past the end of the body,
// or UnknownLength.
func (h *Head) ChunkLength(index int64) int {
	if h.Length == UnknownLength {
		return UnknownLength
	}
	return int(min(max(h.Length-index*ChunkSize, 0), ChunkSize))
}

// Chunks returns how many chunks hold a body of this length. An empty body has
// one, which is empty.
func Chunks(length int64) int64 { return max(1, (length+ChunkSize-1)/ChunkSize) }

// EndsBefore reports whether the body is known to have no chunk with this number.
func (h *Head) EndsBefore(number int64) bool {
	return h.Length != UnknownLength && number >= Chunks(h.Length)
}
