package origin

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"github.com/vipeer-cdn/vipeer/netem/workload"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

const large = 2*ringSize + 7

func channel(live bool) *Origin {
	return New(&workload.Trace{
		Objects: []workload.Object{{Path: "tv/0/0.m4s", Bytes: large}, {Path: "tv/0/1.m4s", Bytes: large}},
		Titles:  []workload.Title{{Path: "tv/", Segments: 2, Seconds: 3600, Bitrates: []int64{1e6}, Live: live}},
	}, time.Now())
}

func get(o *Origin, path string, header http.Header) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest("GET", path, nil)
	r.Header = header
	o.ServeHTTP(w, r)
	return w
}

func TestCheckTakesOnlyTheObjectsOwnBytes(t *testing.T) {
	o := channel(false)
	body := get(o, "/tv/0/0.m4s", nil).Body.Bytes()
	if err := o.CheckWhole("tv/0/0.m4s", bytes.NewReader(body)); err != nil {
		t.Fatal(err)
	}
	flipped := slices.Clone(body)
	flipped[large-1]++
	for name, wrong := range map[string][]byte{
		"short": body[:large-1], "long": append(slices.Clone(body), 0), "flipped": flipped,
		"another's": get(o, "/tv/0/1.m4s", nil).Body.Bytes(), "a chunk twice": slices.Concat(body[:1<<20], body[:1<<20], body[2<<20:]),
	} {
		if err := o.CheckWhole("tv/0/0.m4s", bytes.NewReader(wrong)); !errors.Is(err, ErrWrongBytes) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := Check("tv/0/0.m4s", 1, iotest.ErrReader(io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a broken connection gave %v", err)
	}
}

func TestARangeResumesUnderTheValidator(t *testing.T) {
	o := channel(false)
	whole := get(o, "/tv/0/0.m4s", nil)
	rest := get(o, "/tv/0/0.m4s", http.Header{"Range": {"bytes=5000000-"}, "If-Range": {whole.Header().Get("ETag")}})
	if rest.Code != 206 || !bytes.Equal(rest.Body.Bytes(), whole.Body.Bytes()[5_000_000:]) {
		t.Errorf("got %d with %d bytes", rest.Code, rest.Body.Len())
	}
	if requests, sent := o.Sent(); requests != 2 || sent != 2*large-5_000_000 {
		t.Errorf("counted %d requests and %d bytes", requests, sent)
	}
}

func TestTheManifestNamesEverySegment(t *testing.T) {
	listing, err := manifest.List(get(channel(false), "/tv/"+ManifestName, nil).Body.Bytes(), "http://o/tv/"+ManifestName)
	if want := []string{"http://o/tv/0/0.m4s", "http://o/tv/0/1.m4s"}; err != nil || !slices.Equal(listing.Media, want) {
		t.Errorf("got %v, %v", listing, err)
	}
}

func TestALiveSegmentIsNotThereBeforeItsTime(t *testing.T) {
	o := channel(true)
	if now, later := get(o, "/tv/0/0.m4s", nil).Code, get(o, "/tv/0/1.m4s", nil).Code; now != 200 || later != 404 {
		t.Errorf("got %d and %d", now, later)
	}
}
