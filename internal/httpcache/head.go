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
	Name   ccn.Name
	Extra  Extra
	Wanted ccn.Version // If the fetch is for the rest of one.
	// Purge is the last purge that was known when it began, and Salt the last hard
	// one of this name.
	Purge, Salt uint64
	Request     ccn.Header // The viewer's fields that were sent.

	// Place is the path at which a redirect found the object, unless that is its own.
	// A validator says nothing of another place's bytes.
	Place    string
	Source   uint64
	Status   int        // 200 where the origin sent a part as 206.
	Response ccn.Header // As received.
	Length   int64      // Of the whole body, or ccn.UnknownLength.

	Sent, Received time.Time
	OwnCORS        bool // The service, and not the origin, says which sites may read.
	ShareKeys      bool
	Lifetimes      Lifetimes
	Live           time.Duration // See LiveCap.
	probe          []string
	Random         [16]byte // The version, if the response has no strong validator.
}

// Head returns the head of the object, or false if it is not for sharing.
func (x Exchange) Head() (*ccn.Head, bool) {
	h, ok := x.describe(x.Status, EndToEnd(x.Response))
	if !ok || x.Length > ccn.MaxObjectSize || !x.ShareKeys && x.looksLikeAKey() {
		return nil, false
	}
	h.Length, h.Version = x.Length, ccn.NewVersion(x.Random, false)
	if validator := strongValidator(h.Header); validator != "" && h.Status == http.StatusOK {
		// A body that was first sent without a length keeps the version it got then.
		if h.Version = x.salted(version(x.Place+validator, h, ccn.UnknownLength)); h.Version != x.Wanted {
			h.Version = x.salted(version(x.Place+validator, h, h.Length))
		}
	}
	return h, true
}

// looksLikeAKey finds those that no rewritten playlist has marked: an HLS key is 16 bytes.
func (x Exchange) looksLikeAKey() bool {
	kind := strings.ToLower(x.Response.Get("Content-Type"))
	typed := strings.HasPrefix(kind, "text/") || strings.HasPrefix(kind, "video/") || strings.HasPrefix(kind, "audio/") || IsMedia(x.Name, "")
	return x.Status == http.StatusOK && x.Length == 16 && (!typed || x.Name.HasExtension(".key"))
}

// FromSamePlace reports whether a held head came from the Place of this response,
// so that a 304 can confirm it. Only a resumable version shows its place.
func (x Exchange) FromSamePlace(held *ccn.Head) bool {
	if !held.Version.Resumable() {
		return x.Place == ""
	}
	return slices.ContainsFunc([]int64{held.Length, ccn.UnknownLength}, func(length int64) bool {
		return version(x.Place+strongValidator(held.Header), held, length).Salted(0) == held.Version.Salted(0)
	})
}

// salted lets a version outlive the memory of the purge that salted it.
func (x Exchange) salted(v ccn.Version) ccn.Version {
	if x.Salt == 0 && v.Salted(0) == x.Wanted.Salted(0) {
		return x.Wanted
	}
	return v.Salted(x.Salt)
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
	kept := held.Header + held.CORS
	if x.Request.Get("Origin") != held.Site {
		// A 304 need not repeat the CORS fields, so they stay those of the first site.
		update = update.Filter(func(name string) bool { return !IsCORS(name) })
		if x.Request = x.Request.Without("Origin"); held.Site != "" {
			x.Request = x.Request.With("Origin", held.Site)
		}
	}
	x.Live = held.Live
	if x.Live > 0 && held.Lifetime == x.Live && !update.Has("Cache-Control") && !strings.Contains(kept.Get("Cache-Control"), "stale-if-error") {
		kept = kept.Without("Cache-Control") // It holds the cap, rounded down.
	}
	kept = kept.Filter(func(name string) bool { return !update.Has(name) && !ccn.SameName(name, "Date") })
	h, ok := x.describe(held.Status, kept+update)
	if !ok {
		return nil, false
	}
	h.Length, h.Version = held.Length, held.Version
	return h, true
}

func (x Exchange) describe(status int, header ccn.Header) (*ccn.Head, bool) {
	vary, bySite := x.vary(header)
	if !header.Has("Date") {
		header = header.With("Date", x.Received.UTC().Format(http.TimeFormat))
	}
	if !shareable(status, header) || len(vary) > ccn.MaxVary || len(header) > ccn.MaxHeaderSize {
		return nil, false
	}
	date, ok := parseDate(header.Get("Date"))
	if !ok {
		date = x.Received
	}
	var variant ccn.HeaderBuilder
	for _, name := range vary {
		if value, sent := x.Request.Lookup(name); sent {
			variant.Add(name, value)
		}
	}
	h := &ccn.Head{
		Status: status, Born: born(header, date, x.Sent, x.Received), Live: x.Live, Purge: x.Purge, Source: x.Source,
		Header: header.Filter(func(name string) bool {
			return !IsCORS(name) && !ccn.SameName(name, "Age") && !ccn.SameName(name, "Accept-Ranges")
		}),
		CORS: header.Filter(IsCORS), Site: x.Request.Get("Origin"), BySite: bySite,
		Vary: vary, Variant: variant.Header(),
	}
	x.setLifetimes(h, date)
	return h, len(h.Site) <= ccn.MaxSiteSize
}

// vary returns the request fields that can have selected the response. Origin is
// not among them if a strong ETag can show whether other sites get the same body;
// bySite then says that this needs showing.
func (x Exchange) vary(header ccn.Header) (names []string, bySite bool) {
	names = slices.DeleteFunc(List(strings.ToLower(header.Get("Vary"))), func(name string) bool {
		return x.Extra.withholds(name) || x.OwnCORS && name == "origin" || ccn.Header("").With(name, "") == "" || len(name) > 256
	})
	if x.probe == nil && slices.Contains(names, "origin") && header.Has("ETag") && strongValidator(header) != "" {
		names, bySite = slices.DeleteFunc(names, func(name string) bool { return name == "origin" }), true
	}
	names = append(names, x.probe...)
	slices.Sort(names)
	return slices.Compact(names), bySite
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
	modified, ok := parseDate(h.Get("Last-Modified"))
	date, dateOK := parseDate(h.Get("Date"))
	if !ok || !dateOK || !date.After(modified) {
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
func WorthKeeping(h *ccn.Head, now time.Time) bool {
	return h.FreshWithin(max(h.StaleWhileRevalidate, h.StaleIfError), now) || Conditions(h) != ""
}

// Invalidates reports whether a response shows that a request may have changed
// its object (RFC 9111, section 4.4).
func Invalidates(method string, status int) bool {
	return !IsSafe(method) && status < http.StatusBadRequest
}

// IsSafe reports whether a method changes nothing, and so can be sent twice.
func IsSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}
