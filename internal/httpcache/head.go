package httpcache

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// An Exchange is a shared fetch and the start of the origin's response.
type Exchange struct {
	Name    ccn.Name
	Extra   Extra
	Wanted  ccn.Version // If the fetch is for the rest of one.
	Request ccn.Header  // The viewer's fields that were sent.

	Status   int        // 200 where the origin sent a part as 206.
	Response ccn.Header // As received.
	Length   int64      // Of the whole body, or ccn.UnknownLength.

	Sent, Received time.Time
	Random         [16]byte // The version, if the response has no strong validator.
}

// Head returns the head of the object, or false if it is not for sharing.
func (x Exchange) Head() (*ccn.Head, bool) {
	h, ok := x.describe(x.Status, EndToEnd(x.Response))
	if !ok || x.Length > ccn.MaxObjectSize {
		return nil, false
	}
	h.Length, h.Version = x.Length, ccn.NewVersion(x.Random, false)
	if validator := strongValidator(h.Header); validator != "" && h.Status == http.StatusOK {
		// A body that was first sent without a length keeps the version it got then.
		if h.Version = version(validator, h, ccn.UnknownLength); h.Version != x.Wanted {
			h.Version = version(validator, h, h.Length)
		}
	}
	return h, true
}

// version hashes the length too, because some origins keep an ETag across changes.
func version(validator string, h *ccn.Head, length int64) ccn.Version {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", validator, h.Variant, h.Header.Get("Content-Encoding"), length))
	return ccn.NewVersion([16]byte(sum[:]), true)
}

// Renew returns the head that a 304 response makes of a held one (RFC 9111,
// section 3.2), or false if the object is no longer for sharing.
func (x Exchange) Renew(held *ccn.Head) (*ccn.Head, bool) {
	// These describe the stored bytes, which a 304 does not change.
	update := EndToEnd(x.Response).Without("Content-Encoding", "Content-Range", "Content-MD5", "ETag")
	kept := held.Header.Filter(func(name string) bool { return !update.Has(name) && !ccn.SameName(name, "Date") })
	h, ok := x.describe(held.Status, kept+update)
	if !ok {
		return nil, false
	}
	h.Length, h.Version = held.Length, held.Version
	return h, true
}

func (x Exchange) describe(status int, header ccn.Header) (*ccn.Head, bool) {
	vary := x.vary(header)
	if !header.Has("Date") {
		header = header.With("Date", x.Received.UTC().Format(http.TimeFormat))
	}
	if !shareable(status, header) || len(vary) > ccn.MaxVary || len(header) > ccn.MaxHeaderSize {
		return nil, false
	}
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		date = x.Received
	}
	var variant ccn.HeaderBuilder
	for _, name := range vary {
		if value, sent := x.Request.Lookup(name); sent {
			variant.Add(name, value)
		}
	}
	return &ccn.Head{
		Status:   status,
		Header:   header.Without("Age", "Content-Range", "Accept-Ranges"),
		Born:     born(header, date, x.Sent, x.Received),
		Lifetime: lifetime(x.Name, status, header, date),
		Vary:     vary,
		Variant:  variant.Header(),
	}, true
}

// vary returns the request fields that can have selected the response.
func (x Exchange) vary(header ccn.Header) []string {
	names := List(strings.ToLower(header.Get("Vary")))
	if allowed := header.Get("Access-Control-Allow-Origin"); allowed != "" && allowed == x.Request.Get("Origin") {
		names = append(names, "origin") // Echoed, whether or not the origin says so.
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return x.Extra.withholds(name) || ccn.Header("").With(name, "") == "" || len(name) > 256
	})
}

// strongValidator returns what proves two responses to have the same bytes
// (RFC 9110, section 8.8), or "".
func strongValidator(h ccn.Header) string {
	if tag, found := h.Lookup("ETag"); found {
		if strings.HasPrefix(strings.ToUpper(tag), "W/") {
			return ""
		}
		return tag
	}
	modified, err := http.ParseTime(h.Get("Last-Modified"))
	date, dateErr := http.ParseTime(h.Get("Date"))
	if err != nil || dateErr != nil || !date.After(modified) {
		return "" // It could change again within the same second.
	}
	return h.Get("Last-Modified")
}

// Conditions returns the request fields that ask whether a head still holds.
func Conditions(h *ccn.Head) (conditions ccn.Header) {
	if h.Status != http.StatusOK {
		return ""
	}
	if tag := h.Header.Get("ETag"); tag != "" {
		return conditions.With("If-None-Match", tag)
	}
	if modified := strongValidator(h.Header); modified != "" {
		return conditions.With("If-Modified-Since", modified)
	}
	return ""
}

// WorthKeeping reports whether a stored copy could ever save bytes.
func WorthKeeping(h *ccn.Head, now time.Time) bool { return h.Fresh(now) || Conditions(h) != "" }
