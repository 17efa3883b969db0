package httpcache

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// The lifetime of a response that states none is a tenth of the time since it
// was last modified, within these bounds. Segments are written once, so even a
// new one is worth keeping; a manifest may be live.
const (
	shortestGuess = 2 * time.Minute
	longestGuess  = 24 * time.Hour
	manifestGuess = time.Second
)

// cacheableByDefault is from RFC 9110, section 15.1, without 206.
var cacheableByDefault = []int{200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501}

// directives is a parsed Cache-Control field. Of two with one name, the first counts.
type directives map[string]string

func parseDirectives(value string) directives {
	d := directives{}
	for _, item := range List(value) {
		name, argument, _ := strings.Cut(item, "=")
		if name = strings.ToLower(strings.TrimSpace(name)); !d.has(name) {
			d[name] = strings.Trim(argument, `"`)
		}
	}
	return d
}

func (d directives) has(name string) bool {
	_, ok := d[name]
	return ok
}

// seconds parses delta-seconds. What is no number counts as zero.
func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(text, 10, 64) // Too large a number gives the largest.
	return time.Duration(min(n, uint64(ccn.MaxAge/time.Second))) * time.Second
}

func cacheControl(h ccn.Header) directives {
	return parseDirectives(h.Get("CDN-Cache-Control") + "," + h.Get("Cache-Control"))
}

// ForbidsSharing reports whether the origin meant a response for one viewer.
func ForbidsSharing(h ccn.Header) bool {
	// An unbalanced quote must not hide a directive, so this does not parse.
	text := strings.ToLower(h.Get("CDN-Cache-Control") + "," + h.Get("Cache-Control"))
	return strings.Contains(text, "private") || strings.Contains(text, "no-store") ||
		h.Has("Set-Cookie") || slices.Contains(List(h.Get("Vary")), "*")
}

// shareable reports whether a shared cache may give a response to others
// (RFC 9111, section 3).
func shareable(status int, h ccn.Header) bool {
	if ForbidsSharing(h) || status == http.StatusPartialContent || status == http.StatusNotModified {
		return false
	}
	_, explicit := statedLifetime(cacheControl(h), h, time.Time{})
	return explicit || slices.Contains(cacheableByDefault, status)
}

func statedLifetime(cc directives, h ccn.Header, date time.Time) (time.Duration, bool) {
	for _, name := range []string{"s-maxage", "max-age"} {
		if cc.has(name) {
			return seconds(cc[name]), true
		}
	}
	text, stated := h.Lookup("Expires")
	expires, err := http.ParseTime(text)
	if err != nil {
		return 0, stated
	}
	return min(max(0, expires.Sub(date)), ccn.MaxAge), true
}

// lifetime is the freshness lifetime of RFC 9111, section 4.2.1.
func lifetime(name ccn.Name, status int, h ccn.Header, date time.Time) time.Duration {
	cc := cacheControl(h)
	stated, explicit := statedLifetime(cc, h, date)
	switch {
	case cc.has("no-cache"):
		return 0
	case explicit:
		return stated
	case status != http.StatusOK:
		return 0
	case IsManifest(name, h):
		return manifestGuess
	}
	modified, err := http.ParseTime(h.Get("Last-Modified"))
	if err != nil {
		return shortestGuess
	}
	return min(max(date.Sub(modified)/10, shortestGuess), longestGuess)
}

// IsManifest reports whether a response is a DASH or HLS manifest.
func IsManifest(name ccn.Name, h ccn.Header) bool {
	kind := strings.ToLower(h.Get("Content-Type"))
	return name.HasExtension(".mpd") || name.HasExtension(".m3u8") ||
		strings.Contains(kind, "dash+xml") || strings.Contains(kind, "mpegurl")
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
