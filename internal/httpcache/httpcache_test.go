package httpcache

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func date(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }

func header(lines string) ccn.Header {
	return ccn.Header(strings.ReplaceAll(lines, " | ", "\n")).Without()
}

func exchange(name ccn.Name, status int, lines string) Exchange {
	return Exchange{Name: name, Status: status, Response: header(lines), Length: 10, Sent: now, Received: now}
}

func TestLifetimes(t *testing.T) {
	const unshared = -1
	for _, c := range []struct {
		name   ccn.Name
		status int
		lines  string
		want   time.Duration
	}{
		{"/v/a", 200, "Cache-Control: max-age=5, s-maxage=7", 7 * time.Second},
		{"/v/a", 200, `Cache-Control: x="max-age=9, y", MAX-AGE="5"`, 5 * time.Second},
		{"/v/a", 200, "Cache-Control: max-age=-5", 0},
		{"/v/a", 200, "Cache-Control: max-age=99999999999999999999", ccn.MaxAge},
		{"/v/a", 200, "Cache-Control: max-age=5 | Cache-Control: no-cache", 0},
		{"/v/a", 200, "Expires: " + date(time.Hour) + " | Date: " + date(0), time.Hour},
		{"/v/a", 200, "Expires: 0", 0},
		{"/v/a.m4s", 200, "", mediaGuess},
		{"/v/a", 200, "", 0},
		{"/v/a", 200, "CDN-Cache-Control: max-age=9 | Cache-Control: no-cache", 9 * time.Second},
		{"/v/a", 200, `CDN-Cache-Control: max-age="9" | Cache-Control: max-age=3`, 3 * time.Second},
		{"/v/a", 200, "CDN-Cache-Control: max-age=9 | Cache-Control: private", unshared},
		{"/v/a", 200, "Expires: Tue, 01 Jan 2031 1:00:00 GMT", 0},
		{"/v/a", 200, "Last-Modified: " + date(-10*time.Hour), time.Hour},
		{"/v/a.M3U8?x", 200, "Last-Modified: " + date(0), manifestGuess},
		{"/v/a", 404, "", missingGuess},
		{"/v/a", 500, "Cache-Control: max-age=5", 5 * time.Second},
		{"/v/a", 500, "", unshared},
		{"/v/a", 302, "", unshared},
		{"/v/a", 200, `Cache-Control: x=", private`, unshared},
		{"/v/a", 200, "Cache-Control: public | set-cookie: a", unshared},
		{"/v/a", 200, "Vary: A | Vary: *", unshared},
	} {
		got := time.Duration(unshared)
		if head, ok := exchange(c.name, c.status, c.lines).Head(); ok {
			got = head.Lifetime
		}
		if got != c.want {
			t.Errorf("%s %d %q: %v, want %v", c.name, c.status, c.lines, got, c.want)
		}
	}
}

func TestOnlyAStrongValidatorJoinsTwoFetches(t *testing.T) {
	for lines, want := range map[string]bool{
		`ETag: "a"`: true, `ETag: W/"a" | Last-Modified: ` + date(-time.Hour): false, "": false,
		"Last-Modified: " + date(-time.Second): true, "Last-Modified: " + date(0): false,
	} {
		first, second := exchange("/v/a", 200, lines), exchange("/v/a", 200, lines)
		second.Random[5] = 1
		a, _ := first.Head()
		b, _ := second.Head()
		if got := a.Version == b.Version; got != want || a.Version.Resumable() != want {
			t.Errorf("%q: one version: %v, resumable: %v", lines, got, a.Version.Resumable())
		}
		second.Length++
		if longer, _ := second.Head(); longer.Version == a.Version {
			t.Errorf("%q: bodies of two lengths have one version", lines)
		}
	}
}

func TestLiveManifestsAreCappedAtHalfTheirPeriod(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"#EXTM3U\r\n#EXT-X-TARGETDURATION:6\r\n":                                    3 * time.Second,
		"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXT-X-PART-INF:PART-TARGET=0.5\n":       250 * time.Millisecond,
		"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXT-X-ENDLIST\n":                        0,
		"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\na.m3u8\n":                          0,
		"<m:MPD a='>'\n type = 'dynamic' minimumUpdatePeriod=\"P0Y0M0DT0H1M2.0S\">": 31 * time.Second,
		`<MPD type="dynamic">`: time.Second,
		`<MPD type="static" minimumUpdatePeriod="PT2S"><x type="dynamic"/></MPD>`: 0,
	} {
		if got := LiveCap("/v/a", []byte(text)); got != want {
			t.Errorf("%q: %v, want %v", text, got, want)
		}
	}
}

func TestA304RenewsFieldsButNotTheBodys(t *testing.T) {
	held, _ := exchange("/v/a", 200, `ETag: "a" | Cache-Control: max-age=1 | X-Kept: 1`).Head()
	head, _ := exchange("/v/a", 304, "Cache-Control: max-age=9 | Content-Encoding: gzip").Renew(held)
	if head.Lifetime != 9*time.Second || head.Version != held.Version || !head.Header.Has("X-Kept") || head.Header.Has("Content-Encoding") {
		t.Errorf("got %+v", head)
	}
	if _, ok := exchange("/v/a", 304, "Set-Cookie: a").Renew(held); ok {
		t.Error("a 304 with a cookie is shared")
	}
}

func TestSelectAgreesWithServeContent(t *testing.T) {
	tags := rapid.SampledFrom([]string{"", "", `"a"`, `"b"`, `W/"a"`, `"b", "a"`, "*"})
	dates := rapid.SampledFrom([]string{"", "", date(-time.Hour), date(0), date(time.Hour), "soon"})
	rapid.Check(t, func(t *rapid.T) {
		length := rapid.IntRange(0, 12).Draw(t, "length")
		request := httptest.NewRequest("GET", "/", nil)
		var q Query
		for _, field := range [][2]string{
			{"Range", rapid.StringMatching(`(bytes=(1?[0-9]?-1?[0-9]?|x)(, ?[0-9]-1?[0-9]?){0,2})?`).Filter(func(s string) bool {
				return !strings.Contains(s, "=-0") && (length > 0 || !strings.Contains(s, "=-")) // ServeContent sends an empty part.
			}).Draw(t, "range")},
			{"If-Match", tags.Draw(t, "match")}, {"If-None-Match", tags.Draw(t, "none match")},
			{"If-Modified-Since", dates.Draw(t, "since")}, {"If-Unmodified-Since", dates.Draw(t, "unmodified")},
			{"If-Range", rapid.SampledFrom([]string{"", "", `"a"`, `"b"`, `W/"a"`, date(0), date(time.Hour)}).Draw(t, "if range")},
		} {
			if field[1] != "" {
				request.Header.Set(field[0], field[1])
				q.Note(strings.ToLower(field[0]), field[1])
			}
		}
		want := httptest.NewRecorder()
		want.Header().Set("ETag", `"a"`)
		http.ServeContent(want, request, "", now, strings.NewReader(strings.Repeat("x", length)))

		status, parts := q.Select(&ccn.Head{Status: 200, Length: int64(length), Header: header(`ETag: "a" | Last-Modified: ` + date(0))}, nil)
		if status != want.Code {
			t.Fatalf("status %d, want %d", status, want.Code)
		}
		for _, part := range parts {
			if text := string(AppendContentRange(nil, part, int64(length))); status == 206 && !strings.Contains(fmt.Sprint(want.Header(), want.Body), text) {
				t.Fatalf("%s is not in %v %q", text, want.Header(), want.Body)
			}
		}
	})
}

func FuzzFields(f *testing.F) {
	f.Add("bytes=0-1,-5, 7-", int64(10))
	f.Add("bytes 0-9/10", int64(0))
	f.Add(`max-age="5", x="a,\"b"`, int64(1))
	f.Add("Sunday, 06-Nov-94 08:49:37 GMT", int64(0))
	f.Add("Sun, 06 Nov 1994 08:49:37 GMT", int64(0))
	f.Add("br, GZIP; q=0.5", int64(0))
	f.Fuzz(func(t *testing.T, value string, length int64) {
		wantStrictReadings(t, value)
		length = max(length, 0) % ccn.MaxObjectSize
		q := Query{Range: value}
		_, parts := q.Select(&ccn.Head{Status: 200, Length: length}, nil)
		for _, part := range parts {
			if part.Start < 0 || part.Length() < 0 || part.End > length {
				t.Errorf("the part %v of %d bytes", part, length)
			}
		}
		if guess := q.Guess(); guess.Start < 0 || guess.Length() <= 0 || guess.End > ccn.MaxObjectSize {
			t.Errorf("the guess %v", guess)
		}
		if part, total, ok := ParseContentRange(value); ok && (part.Length() <= 0 || part.End > total) {
			t.Errorf("the part %v of %d bytes", part, total)
		}
		x := exchange("/v/a", 200, "")
		x.Live = LiveCap("/v/a", []byte(value))
		x.Response = x.Response.With("Cache-Control", value).With("Vary", value).With("Age", value).With("Expires", value).With("CDN-Cache-Control", value)
		if head, ok := x.Head(); ok {
			if _, err := ccn.ParseHead(ccn.AppendHead(nil, head, now), now); err != nil {
				t.Errorf("the head cannot be sent: %v", err)
			}
		}
	})
}

// wantStrictReadings checks that a field is understood as net/http would, or not at all.
func wantStrictReadings(t *testing.T, value string) {
	if date, ok := parseDate(value); ok {
		if want, err := http.ParseTime(strings.ToUpper(value)); err != nil || !want.Equal(date) {
			t.Errorf("%q is read as %v, and by net/http as %v, %v", value, date, want, err)
		}
	}
	if AcceptsGzip("gzip;q=0," + value) {
		t.Errorf("%q lifts a refusal of gzip", value)
	}
	if part, total, ok := ParseContentRange(value); ok {
		if again, length, _ := ParseContentRange(string(AppendContentRange(nil, part, total))); again != part || length != total {
			t.Errorf("%q is read again as %v of %d", value, again, length)
		}
	}
}
