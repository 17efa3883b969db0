package sample

import (
	"encoding/xml"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func get(url string, header http.Header) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, url, nil)
	maps.Copy(request.Header, header)
	response := httptest.NewRecorder()
	Handler("http://tracker.test").ServeHTTP(response, request)
	return response
}

// fetch returns the body at url, which any cache and any page must be able to use.
func fetch(t *testing.T, url string) []byte {
	t.Helper()
	response := get(url, nil)
	h := response.Header()
	if response.Code != http.StatusOK || response.Body.Len() == 0 || h.Get("Content-Type") == "" ||
		!strings.HasPrefix(h.Get("ETag"), `"`) || h.Get("Cache-Control") != "max-age=86400" ||
		h.Get("Access-Control-Allow-Origin") != "*" {
		t.Fatalf("%s: status %d, %d bytes, header %v", url, response.Code, response.Body.Len(), h)
	}
	return response.Body.Bytes()
}

func TestBothManifestsNameTheSameServedSegments(t *testing.T) {
	dash, hls := dashSegments(t), hlsSegments(t, HLS)
	slices.Sort(dash)
	slices.Sort(hls)
	if len(dash) == 0 || !slices.Equal(dash, hls) {
		t.Errorf("DASH names %q\nHLS names %q", dash, hls)
	}
	for _, url := range dash {
		fetch(t, url)
	}
}

func dashSegments(t *testing.T) (urls []string) {
	var mpd struct {
		Representations []struct {
			ID       string `xml:"id,attr"`
			Template struct {
				Init  string `xml:"initialization,attr"`
				Media string `xml:"media,attr"`
				Start int    `xml:"startNumber,attr"`
				Runs  []struct {
					Repeats int `xml:"r,attr"`
				} `xml:"SegmentTimeline>S"`
			} `xml:"SegmentTemplate"`
		} `xml:"Period>AdaptationSet>Representation"`
	}
	if err := xml.Unmarshal(fetch(t, DASH), &mpd); err != nil {
		t.Fatal(err)
	}
	for _, rep := range mpd.Representations {
		number := rep.Template.Start
		add := func(template string) {
			name := strings.NewReplacer("$RepresentationID$", rep.ID, "$Number$", strconv.Itoa(number)).Replace(template)
			urls = append(urls, path.Join(path.Dir(DASH), name))
		}
		add(rep.Template.Init)
		for _, run := range rep.Template.Runs {
			for range run.Repeats + 1 {
				add(rep.Template.Media)
				number++
			}
		}
	}
	return urls
}

var playlistURI = regexp.MustCompile(`(?m)URI="([^"]+)"|^([^#\n].*)`)

func hlsSegments(t *testing.T, playlist string) (urls []string) {
	for _, match := range playlistURI.FindAllStringSubmatch(string(fetch(t, playlist)), -1) {
		url := path.Join(path.Dir(playlist), match[1]+match[2])
		if path.Ext(url) == ".m3u8" {
			urls = append(urls, hlsSegments(t, url)...)
		} else {
			urls = append(urls, url)
		}
	}
	return urls
}

func TestPagePlaysTheDASHManifest(t *testing.T) {
	if !strings.Contains(string(fetch(t, "/")), strconv.Quote(DASH)) {
		t.Errorf("the page does not name %s", DASH)
	}
}

func TestAnswersRangesValidatorsAndStrangers(t *testing.T) {
	etag := get(DASH, nil).Header().Get("ETag")
	for _, c := range []struct {
		url    string
		header http.Header
		want   int
	}{
		{DASH, http.Header{"Range": {"bytes=2-5"}, "If-Range": {etag}}, http.StatusPartialContent},
		{DASH, http.Header{"If-None-Match": {etag}}, http.StatusNotModified},
		{HLS, http.Header{"If-None-Match": {etag}}, http.StatusOK},
		{"/clip/", nil, http.StatusNotFound},
		{"/clip/absent.m4s", nil, http.StatusNotFound},
	} {
		if got := get(c.url, c.header).Code; got != c.want {
			t.Errorf("%s with %v: status %d, want %d", c.url, c.header, got, c.want)
		}
	}
}

func TestClipStaysSmallEnoughToShipInEveryBinary(t *testing.T) {
	names, err := fs.Glob(clip, "clip/*")
	if err != nil {
		t.Fatal(err)
	}
	size := 0
	for _, name := range names {
		size += len(fetch(t, "/"+name))
	}
	if size > 1_200_000 {
		t.Errorf("the clip takes %d bytes; lower the bitrates in make-clip.sh", size)
	}
}
