package edge

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// MaxManifestSize limits a manifest that is rewritten, after decoding.
const MaxManifestSize = 16 << 20

var errManifestSize = errors.New("the manifest is larger than 16 MiB, which is the most that the tracker rewrites")

// redirect sends the viewer to an edge, for what a mere tracker does not serve.
func (e *Edge) redirect(x *Exchange) {
	x.outcome.kind = redirected
	// The redirect holds nothing to protect, and the edge's answer has its own CORS.
	fields := ccn.Header("Cache-Control: private, no-cache\r\nAccess-Control-Allow-Origin: *\r\n")
	x.Begin(http.StatusTemporaryRedirect, 0, dated(fields).With("Location", e.Tracker.EdgeFor(x.Viewer, x.name)+x.Target), nil)
	x.End()
}

// serveManifest gets the whole manifest as any other object, and answers with
// the rewritten one. Ranges and conditions refer to that.
func (e *Edge) serveManifest(x *Exchange) {
	got := &collector{}
	whole := &Exchange{Request: x.Request, Responder: got, service: x.service, name: x.name, authorized: x.authorized}
	whole.Method = http.MethodGet
	whole.Header = x.Header.Filter(func(name string) bool {
		return !ccn.SameName(name, "Range") && !ccn.SameName(name, "Accept-Encoding") && !strings.HasPrefix(strings.ToLower(name), "if-")
	})
	e.deliver(whole)
	x.outcome = whole.outcome

	head := &ccn.Head{Status: got.status, Header: got.fields.With("Age", got.own.Get("Age"))}
	if !got.own.Has("Age") {
		head.Header = got.fields
	}
	text := got.body.Bytes()
	if got.err == nil && got.status == http.StatusOK {
		text, got.err = e.rewrite(x, head, text)
	}
	switch {
	case errors.Is(got.err, errManifestSize):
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
	text, err := decode(original, head.Header.Get("Content-Encoding"))
	if errors.Is(err, errManifestSize) {
		return nil, err
	}
	personal := false
	if err == nil {
		request := tracker.Request{Viewer: x.Viewer, Site: e.Node.PlayerURL(), Service: x.service.Service, Name: x.name}
		if x.Host != "" && httpguts.ValidHostHeader(x.Host) {
			request.Site = "http://" + x.Host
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
	sum := sha256.Sum256(text)
	// Live players set their clocks by Date, so it is now, and there is no Age.
	head.Header = dated(head.Header.Without(
		"Age", "Cache-Control", "CDN-Cache-Control", "Surrogate-Control", "Date", "Expires", "ETag", "Last-Modified",
		"Content-Encoding", "Content-Digest", "Content-MD5", "Digest", "Repr-Digest",
	)).With("Cache-Control", control).With("ETag", fmt.Sprintf(`"%x"`, sum[:12]))
	return text, nil
}

func decode(body []byte, encoding string) ([]byte, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		r, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		var text collector
		_, err = io.Copy(&text, r)
		return text.body.Bytes(), err
	}
	return nil, fmt.Errorf("the origin sent the encoding %q unasked", encoding)
}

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
	if length > MaxManifestSize {
		c.err = errManifestSize
	}
}

// Started is false as long as starting over can help.
func (c *collector) Started() bool { return c.err != nil }

func (c *collector) Flush() error { return c.err }

func (c *collector) Write(p []byte) (int, error) {
	if c.body.Len()+len(p) > MaxManifestSize {
		c.err = errManifestSize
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
