package httpcache

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A Query is the fields by which a request chooses a part of a response, or none.
type Query struct {
	Range, IfRange                     string
	IfMatch, IfNoneMatch               string
	IfModifiedSince, IfUnmodifiedSince string
}

// Note records a request field, if it is one of the Query's.
func (q *Query) Note(name, value string) {
	var field *string
	switch {
	case ccn.SameName(name, "Range"):
		field = &q.Range
	case len(name) < 3 || name[2] != '-':
		return
	case ccn.SameName(name, "If-Range"):
		field = &q.IfRange
	case ccn.SameName(name, "If-Match"):
		field = &q.IfMatch
	case ccn.SameName(name, "If-None-Match"):
		field = &q.IfNoneMatch
	case ccn.SameName(name, "If-Modified-Since"):
		field = &q.IfModifiedSince
	case ccn.SameName(name, "If-Unmodified-Since"):
		field = &q.IfUnmodifiedSince
	default:
		return
	}
	if *field != "" {
		value = *field + ", " + value
	}
	*field = value
}

// Guess returns the bytes that the request will probably want first, before the
// body's length is known. Where the length decides, that is the first byte.
func (q *Query) Guess() Range {
	if q.Range == "" {
		return Range{0, ccn.MaxObjectSize}
	}
	var room [MaxRanges]Range
	ranges, _ := appendRanges(room[:0], q.Range, ccn.MaxObjectSize)
	if len(ranges) == 0 || strings.HasPrefix(strings.TrimSpace(q.Range[len("bytes="):]), "-") {
		return Range{0, 1}
	}
	return ranges[0]
}

// Bounded returns the request's range, if it has just one and gives both its ends.
// Such a range can be answered before the body's length is known.
func (q *Query) Bounded(h ccn.Header) (Range, bool) {
	ranges, _ := appendRanges(nil, q.Range, ccn.MaxObjectSize)
	if len(ranges) != 1 || ranges[0].End == ccn.MaxObjectSize || !q.rangeApplies(h) {
		return Range{}, false
	}
	return ranges[0], true
}

// Select evaluates the request against a head (RFC 9110, section 13.2.2). It
// returns the status to answer with, and appends the parts of the body to send.
// A whole body of unknown length is the range up to ccn.MaxObjectSize.
func (q *Query) Select(h *ccn.Head, parts []Range) (int, []Range) {
	whole := Range{0, h.Length}
	if h.Length == ccn.UnknownLength {
		whole.End = ccn.MaxObjectSize
	}
	if h.Status != http.StatusOK || *q == (Query{}) {
		return h.Status, append(parts, whole)
	}
	if status := q.preconditions(h.Header); status != 0 {
		return status, parts
	}
	if q.Range == "" || h.Length == ccn.UnknownLength || !q.rangeApplies(h.Header) {
		return h.Status, append(parts, whole)
	}
	ranges, fault := appendRanges(parts, q.Range, h.Length)
	if fault == invalid || fault == outside && h.Length > 0 {
		return http.StatusRequestedRangeNotSatisfiable, parts
	}
	var total int64
	for _, r := range ranges {
		total += r.Length()
	}
	if len(ranges) == 0 || total > h.Length {
		return h.Status, append(parts, whole) // Overlapping ranges would multiply the body.
	}
	return http.StatusPartialContent, ranges
}

func (q *Query) preconditions(h ccn.Header) int {
	switch {
	case q.IfMatch != "" && !tagListed(q.IfMatch, h.Get("ETag"), true):
		return http.StatusPreconditionFailed
	case q.IfMatch == "" && modifiedSince(h, q.IfUnmodifiedSince) > 0:
		return http.StatusPreconditionFailed
	case q.IfNoneMatch != "" && tagListed(q.IfNoneMatch, h.Get("ETag"), false):
		return http.StatusNotModified
	case q.IfNoneMatch == "" && modifiedSince(h, q.IfModifiedSince) < 0:
		return http.StatusNotModified
	}
	return 0
}

func (q *Query) rangeApplies(h ccn.Header) bool {
	switch {
	case q.IfRange == "":
		return true
	case strings.HasPrefix(q.IfRange, `"`):
		return q.IfRange == h.Get("ETag")
	}
	return q.IfRange == h.Get("Last-Modified")
}

func tagListed(list, tag string, strong bool) bool {
	opaque, weak := strings.CutPrefix(tag, "W/")
	for list != "" {
		var item string
		item, list = nextItem(list)
		other, otherWeak := strings.CutPrefix(item, "W/")
		if item == "*" || tag != "" && other == opaque && (!strong || !weak && !otherWeak) {
			return true
		}
	}
	return false
}

// modifiedSince is 1 if the response changed after a date, -1 if it did not, and
// 0 if that cannot be told.
func modifiedSince(h ccn.Header, date string) int {
	if date == "" {
		return 0
	}
	since, ok := parseDate(date)
	// A cache goes by Date where there is nothing better (RFC 9111, section 4.3.2).
	modified, known := parseDate(cmp.Or(h.Get("Last-Modified"), h.Get("Date")))
	switch {
	case !ok || !known:
		return 0
	case modified.After(since):
		return 1
	}
	return -1
}
