package httpcache

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// directives is a parsed Cache-Control field. Of two with one name, the first counts.
type directives map[string]string

// targeted is set among directives that came from CDN-Cache-Control, which
// replaces both Cache-Control and Expires (RFC 9213).
const targeted = " targeted"

func cacheControl(h ccn.Header) directives {
	if d, ok := parseTargeted(h.Get("CDN-Cache-Control")); ok {
		return d
	}
	d := directives{}
	for _, item := range List(h.Get("Cache-Control")) {
		name, argument, _ := strings.Cut(item, "=")
		if name = strings.ToLower(strings.TrimSpace(name)); !d.has(name) {
			d[name] = strings.Trim(argument, `"`)
		}
	}
	return d
}

func parseTargeted(value string) (directives, bool) {
	if value == "" {
		return nil, false
	}
	dictionary, err := httpsfv.UnmarshalDictionary([]string{value})
	if err != nil {
		return nil, false
	}
	d := directives{targeted: ""}
	for _, name := range dictionary.Names() {
		member, _ := dictionary.Get(name)
		item, _ := member.(httpsfv.Item)
		number, isNumber := item.Value.(int64)
		if !isNumber && (name == "max-age" || name == "s-maxage") {
			return nil, false
		}
		d[name] = strconv.FormatInt(number, 10)
	}
	return d, true
}

func (d directives) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, ok := d[name]
		return ok
	})
}

// seconds parses delta-seconds. What is no number counts as zero.
func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(text, 10, 64) // Too large a number gives the largest.
	return time.Duration(min(n, uint64(ccn.MaxAge/time.Second))) * time.Second
}

// ForbidsSharing returns the way in which the origin has meant a response for one
// viewer, or "". CDN-Cache-Control can forbid, but cannot lift what Cache-Control
// forbids: the price of being wrong is a leak.
func ForbidsSharing(h ccn.Header) string {
	// An unbalanced quote must not hide a directive, so this does not parse.
	switch text := strings.ToLower(h.Get("CDN-Cache-Control") + "," + h.Get("Cache-Control")); {
	case strings.Contains(text, "private"):
		return "private"
	case strings.Contains(text, "no-store"):
		return "no-store"
	case h.Has("Set-Cookie"):
		return "set-cookie"
	case slices.Contains(List(h.Get("Vary")), "*"):
		return "vary"
	}
	return ""
}

// cacheableByDefault is from RFC 9110, section 15.1, without 206.
var cacheableByDefault = []int{200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501}

// shareable reports whether a shared cache may give a response to others
// (RFC 9111, section 3).
func shareable(status int, h ccn.Header) bool {
	if ForbidsSharing(h) != "" || status == http.StatusPartialContent || status == http.StatusNotModified {
		return false
	}
	cc := cacheControl(h)
	_, explicit := cc.statedLifetime(h, time.Time{})
	return explicit || cc.has("public") || slices.Contains(cacheableByDefault, status)
}

func (d directives) statedLifetime(h ccn.Header, date time.Time) (time.Duration, bool) {
	for _, name := range []string{"s-maxage", "max-age"} {
		if d.has(name) {
			return seconds(d[name]), true
		}
	}
	text, stated := h.Lookup("Expires")
	expires, ok := parseDate(text)
	if !ok || d.has(targeted) {
		return 0, stated && !d.has(targeted)
	}
	return min(max(0, expires.Sub(date)), ccn.MaxAge), true
}
