// Package origin is an HTTP origin for the objects and titles of a trace. It stores
// no bodies, and any byte that it sends can be checked.
package origin

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// An Origin is an http.Handler. It takes ranges and conditional requests.
type Origin struct {
	objects         map[string]object // By path, with no "/" at the start.
	requests, bytes atomic.Int64
}

type object struct {
	size     int64
	appears  time.Time
	manifest []byte
}

// New returns the origin of a trace whose time 0 is at epoch. A live segment is
// not found before its time.
func New(trace *workload.Trace, epoch time.Time) *Origin {
	o := &Origin{objects: make(map[string]object, len(trace.Objects))}
	for _, each := range trace.Objects {
		o.objects[each.Path] = object{size: each.Bytes}
	}
	for _, t := range trace.Titles {
		o.objects[t.Path+ManifestName] = object{manifest: mpd(t, epoch)}
		for i := 0; t.Live && i < t.Segments*len(t.Bitrates); i++ {
			segment := trace.Objects[int(t.First)+i]
			o.objects[segment.Path] = object{size: segment.Bytes, appears: epoch.Add(seconds(float64(i%t.Segments) * t.Seconds))}
		}
	}
	return o
}

// Sent returns the requests and body bytes so far.
func (o *Origin) Sent() (requests, bytes int64) { return o.requests.Load(), o.bytes.Load() }

// CheckWhole is Check for a whole object.
func (o *Origin) CheckWhole(path string, body io.Reader) error {
	return Check(path, o.objects[path].size, body)
}

func (o *Origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.requests.Add(1)
	path := strings.TrimPrefix(r.URL.EscapedPath(), "/")
	found, ok := o.objects[path]
	if !ok || time.Now().Before(found.appears) {
		w.Header().Set("Cache-Control", "no-store")
		http.NotFound(w, r)
		return
	}
	body, kind := io.ReadSeeker(io.NewSectionReader(contentOf(path), 0, found.size)), "video/mp4"
	if found.manifest != nil {
		body, kind = bytes.NewReader(found.manifest), "application/dash+xml"
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Cache-Control", "max-age=31536000")
	w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, xxh3.HashString(path)^xxh3.Hash(found.manifest), found.size))
	http.ServeContent(counting{w, &o.bytes}, r, "", time.Time{}, body)
}

type counting struct {
	http.ResponseWriter
	total *atomic.Int64
}

func (c counting) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p)
	c.total.Add(int64(n))
	return n, err
}
