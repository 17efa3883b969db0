package httpcache

import (
	"net/http"
	"strings"
	"time"
)

// parseDate reads an HTTP date (RFC 9110, section 5.6.7). It is stricter than
// http.ParseTime, which takes one-digit hours, runs of spaces and other zones: a
// date that is not understood makes a response stale, and a misread one may not.
func parseDate(text string) (time.Time, bool) {
	if text == "" {
		return time.Time{}, false
	}
	for _, layout := range []string{http.TimeFormat, "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC} {
		date, err := time.Parse(layout, strings.ToUpper(text))
		if err != nil {
			continue
		}
		// The weekday says nothing that the rest does not.
		_, got, _ := strings.Cut(text, " ")
		_, want, _ := strings.Cut(date.Format(layout), " ")
		return date, strings.EqualFold(got, want)
	}
	return time.Time{}, false
}
