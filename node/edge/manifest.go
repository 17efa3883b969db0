package edge

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// redirect sends the viewer to an edge, for what a mere tracker does not serve.
func (e *Edge) redirect(x *Exchange) {
	x.outcome.kind = redirected
	// The redirect holds nothing to protect, and the edge's answer has its own CORS.
	fields := ccn.Header("Cache-Control: private, no-cache\r\nAccess-Control-Allow-Origin: *\r\n")
	viewer, secure := e.viewer(x)
	to := e.Tracker.EdgeFor(viewer, x.name, secure) + x.service.EdgePath() + x.Target[len(x.route.path):]
	x.Begin(http.StatusTemporaryRedirect, 0, dated(fields).With("Location", to), nil)
	x.End()
}

// serveManifest gets the whole manifest as any other object, and answers with
// the rewritten one. Ranges and conditions refer to that.
func (e *Edge) serveManifest(x *Exchange) {
	got := &collector{}
	whole := &Exchange{Request: x.Request, Responder: got, progress: x.progress}
	whole.query, whole.logged, whole.Secure, whole.cmcd, whole.cmcdRequest = httpcache.Query{}, false, false, "", ""
	whole.Method = http.MethodGet
	whole.Header = x.Header.Filter(func(name string) bool {
		return !ccn.SameName(name, "Range") && !ccn.SameName(name, "Accept-Encoding") && !strings.HasPrefix(strings.ToLower(name), "if-")
	})
	e.deliver(whole)
	x.outcome, x.bytes, x.trail, x.failure = whole.outcome, whole.bytes, whole.trail, whole.failure

	head := &ccn.Head{Status: got.status, Header: got.fields + got.own.Without("Cache-Status")}
	text := got.body.Bytes()
	if got.err == nil && got.status == http.StatusOK {
		text, got.err = e.rewrite(x, head, text)
	}
	switch {
	case errors.Is(got.err, httpcache.ErrManifestSize):
		e.metrics.manifests.WithLabelValues("too-large").Inc()
		e.refuse(x, http.StatusBadGateway, got.err.Error(), nil)
	case got.err != nil:
		e.conclude(x, ccn.AsReturn(got.err, ccn.Broken))
	case whole.outcome.kind == failed:
		x.Begin(got.status, int64(len(text)), got.fields+got.own, nil)
		_, _ = x.Write(text)
		x.End()
	default:
		head.Length, head.Header = int64(len(text)), head.Header.Without("Accept-Ranges")
		status, parts := x.query.Select(head, x.parts[:0])
		b := body{edge: e, x: x, head: head, text: append([]byte{}, text...)}
		e.conclude(x, b.respond(status, parts, time.Now()))
	}
}

// rewrite returns the manifest for this viewer, and makes head describe it. One
// that cannot be read is left as it is, so that playback survives.
func (e *Edge) rewrite(x *Exchange, head *ccn.Head, original []byte) ([]byte, error) {
	text, err := httpcache.Decode(original, head.Header.Get("Content-Encoding"))
	if errors.Is(err, httpcache.ErrManifestSize) {
		return nil, err
	}
	personal := false
	if err == nil {
		viewer, secure := e.viewer(x)
		request := tracker.Request{Viewer: viewer, Site: e.Node.PlayerURL(secure), Service: x.service.Service, Path: x.route.path, Name: x.name}
		if x.Host != "" && httpguts.ValidHostHeader(x.Host) {
			request.Site = map[bool]string{false: "http://", true: "https://"}[secure] + x.Host
		}
		text, personal, err = e.Tracker.Rewrite(request, text)
	}
	switch {
	case err != nil:
		e.metrics.manifests.WithLabelValues("unreadable").Inc()
		e.warn(x, "a manifest was passed on unchanged", "error", err)
		return original, nil
	case !personal && !head.Header.Has("Content-Encoding"):
		e.metrics.manifests.WithLabelValues("unchanged").Inc()
		return original, nil
	}
	e.metrics.manifests.WithLabelValues("rewritten").Inc()
	control := "private, no-cache"
	if strings.Contains(strings.ToLower(head.Header.Get("Cache-Control")), "no-store") {
		control = "private, no-store"
	}
	// Live players set their clocks by Date, so it is now, and there is no Age.
	head.Header = dated(head.Header.Without(
		"Age", "Cache-Control", "CDN-Cache-Control", "Surrogate-Control", "Date", "Expires", "ETag", "Last-Modified",
		"Content-Encoding", "Content-Digest", "Content-MD5", "Digest", "Repr-Digest",
	)).With("Cache-Control", control)
	text = compress(x, head, text)
	head.Header = head.Header.With("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(text)))
	return text, nil
}

// compress applies gzip to a rewritten manifest, if the viewer asks for that.
func compress(x *Exchange, head *ccn.Head, text []byte) []byte {
	const least = 1 << 10
	if len(text) < least {
		return text
	}
	if head.Header = head.Header.With("Vary", "Accept-Encoding"); x.query.Range != "" || !httpcache.AcceptsGzip(x.Header.Get("Accept-Encoding")) {
		return text
	}
	var packed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(text)
	_ = w.Close()
	head.Header = head.Header.With("Content-Encoding", "gzip")
	return packed.Bytes()
}

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return w
}}

// A collector is a Responder that keeps the response.
type collector struct {
	status      int
	fields, own ccn.Header
	body        bytes.Buffer
	err         error
}

func (c *collector) Begin(status int, length int64, fields ccn.Header, own []byte) {
	c.status, c.fields, c.own = status, fields, ccn.Header(own)
	c.body.Reset()
	if length > httpcache.MaxManifestSize {
		c.err = httpcache.ErrManifestSize
	}
}

// Started is false as long as starting over can help.
func (c *collector) Started() bool { return c.err != nil }

func (c *collector) Flush() error { return c.err }

func (c *collector) Write(p []byte) (int, error) {
	if c.body.Len()+len(p) > httpcache.MaxManifestSize {
		c.err = httpcache.ErrManifestSize
	}
	if c.err != nil {
		return 0, c.err
	}
	return c.body.Write(p)
}

func (c *collector) Send(src chunk.Source, offset, n int) (int, error) {
	return sendByCopy(c, src, offset, n)
}

func (c *collector) End()   {}
func (c *collector) Abort() {}
