package httpcache

import (
	"strconv"
	"strings"
)

// MaxRanges limits the ranges of one request. A request with more gets the whole body.
const MaxRanges = 16

// A Range is the bytes from Start up to, and without, End.
type Range struct{ Start, End int64 }

// Length returns the number of bytes.
func (r Range) Length() int64 { return r.End - r.Start }

type rangeFault uint8

const (
	noFault rangeFault = iota
	invalid
	outside
)

// appendRanges resolves a Range field against a body's length.
func appendRanges(ranges []Range, field string, length int64) ([]Range, rangeFault) {
	specs, ok := strings.CutPrefix(field, "bytes=")
	if !ok {
		return nil, invalid
	}
	missed := false
	for spec := range strings.SplitSeq(specs, ",") {
		if spec = strings.TrimSpace(spec); spec == "" {
			continue
		}
		r, fault := resolve(spec, length)
		switch {
		case fault == invalid:
			return nil, invalid
		case fault == outside:
			missed = true
		case len(ranges) == MaxRanges:
			return nil, noFault
		default:
			ranges = append(ranges, r)
		}
	}
	if missed && len(ranges) == 0 {
		return nil, outside
	}
	return ranges, noFault
}

func resolve(spec string, length int64) (Range, rangeFault) {
	first, last, ok := strings.Cut(spec, "-")
	first, last = strings.TrimSpace(first), strings.TrimSpace(last)
	if !ok {
		return Range{}, invalid
	}
	if first == "" {
		n, ok := position(last)
		switch {
		case !ok:
			return Range{}, invalid
		case n == 0 || length == 0:
			return Range{}, outside
		}
		return Range{length - min(n, length), length}, noFault
	}
	start, ok := position(first)
	switch {
	case !ok:
		return Range{}, invalid
	case start >= length:
		return Range{}, outside
	case last == "":
		return Range{start, length}, noFault
	}
	end, ok := position(last)
	if !ok || end < start {
		return Range{}, invalid
	}
	return Range{start, min(end, length-1) + 1}, noFault
}

func position(text string) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return int64(n), err == nil
}

// ParseContentRange reads "bytes FIRST-LAST/LENGTH", with the length known.
func ParseContentRange(field string) (r Range, length int64, ok bool) {
	rest, isBytes := strings.CutPrefix(field, "bytes ")
	span, total, _ := strings.Cut(rest, "/")
	first, last, _ := strings.Cut(span, "-")
	start, startOK := position(first)
	end, endOK := position(last)
	length, lengthOK := position(total)
	return Range{start, end + 1}, length, isBytes && startOK && endOK && lengthOK && start <= end && end < length
}

// AppendContentRange appends the value of a Content-Range field.
func AppendContentRange(dst []byte, r Range, length int64) []byte {
	dst = strconv.AppendInt(append(dst, "bytes "...), r.Start, 10)
	dst = strconv.AppendInt(append(dst, '-'), r.End-1, 10)
	if length < 0 {
		return append(dst, "/*"...)
	}
	return strconv.AppendInt(append(dst, '/'), length, 10)
}
