package httpcache

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// The lifetime of a response that states none is a tenth of the time since it
// was last modified, within these bounds.
const (
	longestGuess  = 24 * time.Hour
	mediaGuess    = 2 * time.Minute // Segments are written once, so even a new one is worth keeping.
	manifestGuess = time.Second
	// A segment that is missing may be about to exist.
	missingGuess = moment
	moment       = 500 * time.Millisecond
)

// Lifetimes are a service's rules for successful responses. Zero is no rule.
type Lifetimes struct {
	Default, Min, Max                  time.Duration
	StaleWhileRevalidate, StaleIfError time.Duration
}

// setLifetimes sets how long a head is fresh (RFC 9111, section 4.2.1), and for
// how long after that it may still be used (RFC 5861).
func (x Exchange) setLifetimes(h *ccn.Head, date time.Time) {
	cc, rules := cacheControl(h.Header), x.Lifetimes
	if h.Status >= http.StatusMultipleChoices {
		rules = Lifetimes{}
	}
	stated, explicit := cc.statedLifetime(h.Header, date)
	switch {
	case h.Live > 0 && IsBlockingReload(x.Name) && (cc.has("no-cache") || !explicit):
		// The URL names a moment of the stream, so the answer stays right for it.
		h.Lifetime = h.Live
	case cc.has("no-cache"):
		// Live origins say this of every playlist, and could not bear an audience if it held.
		h.Lifetime = min(h.Live, moment)
	case explicit:
		h.Lifetime = stated
	case h.Live > 0:
		h.Lifetime = h.Live
	default:
		h.Lifetime = cmp.Or(rules.Default, x.guess(h, date))
	}
	h.Lifetime = min(max(h.Lifetime, rules.Min), cmp.Or(rules.Max, ccn.MaxAge))

	if !cc.has("no-cache", "must-revalidate", "proxy-revalidate") {
		h.StaleWhileRevalidate, h.StaleIfError = seconds(cc["stale-while-revalidate"]), seconds(cc["stale-if-error"])
		if !cc.has("s-maxage") { // It implies proxy-revalidate, which only the origin can lift.
			h.StaleWhileRevalidate = cmp.Or(h.StaleWhileRevalidate, rules.StaleWhileRevalidate)
			h.StaleIfError = cmp.Or(h.StaleIfError, rules.StaleIfError)
		}
	}
	if h.Live == 0 {
		return
	}
	h.Lifetime, h.StaleWhileRevalidate = min(h.Lifetime, h.Live), 0
	if !cc.has("no-cache") {
		// Players and caches further on must not keep it longer either. A 304 is merged
		// into these fields, so they keep what is still allowed.
		control := fmt.Sprintf("max-age=%d", h.Lifetime/time.Second)
		if h.StaleIfError > 0 {
			control += fmt.Sprintf(", stale-if-error=%d", h.StaleIfError/time.Second)
		}
		h.Header = h.Header.Without("Cache-Control", "CDN-Cache-Control", "Expires").With("Cache-Control", control)
	}
}

func (x Exchange) guess(h *ccn.Head, date time.Time) (lifetime time.Duration) {
	if modified, ok := parseDate(h.Header.Get("Last-Modified")); ok {
		lifetime = min(max(0, date.Sub(modified)/10), longestGuess)
	}
	switch {
	case h.Status == http.StatusNotFound:
		return missingGuess
	case h.Status != http.StatusOK:
		return lifetime
	case IsManifest(x.Name, h.Header):
		return max(lifetime, manifestGuess)
	case IsMedia(x.Name, h.Header):
		return max(lifetime, mediaGuess)
	}
	return lifetime
}

// IsManifest reports whether a response is a DASH or HLS manifest.
func IsManifest(name ccn.Name, h ccn.Header) bool {
	kind := strings.ToLower(h.Get("Content-Type"))
	return FormatOf(name) != NoManifest || strings.Contains(kind, "dash+xml") || strings.Contains(kind, "mpegurl")
}

var mediaExtensions = strings.Fields(".m4s .mp4 .m4v .m4a .ts .aac .ac3 .ec3 .mp3 .webm .cmfv .cmfa .cmft .ismv .isma .dash .mov .mkv")

// IsMedia reports whether a response is video, sound or the like.
func IsMedia(name ccn.Name, h ccn.Header) bool {
	kind := strings.ToLower(h.Get("Content-Type"))
	return strings.HasPrefix(kind, "video/") || strings.HasPrefix(kind, "audio/") || strings.Contains(kind, "/mp4") ||
		strings.Contains(kind, "/octet-stream") || slices.ContainsFunc(mediaExtensions, name.HasExtension)
}

// born returns the time at which a response's age was zero (RFC 9111, section 4.2.3).
func born(h ccn.Header, date, sent, received time.Time) time.Time {
	stated, _ := nextItem(h.Get("Age"))
	// Date is rounded down to a second, which is no sign of age.
	age := received.Sub(date) - time.Second
	if stated := seconds(stated); stated > 0 {
		age = max(age, stated+received.Sub(sent))
	}
	return received.Add(-min(max(age, 0), ccn.MaxAge))
}
