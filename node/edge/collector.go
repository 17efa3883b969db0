package edge

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// collect gets the whole of what a request names, as any other object is got.
func (e *Edge) collect(x *Exchange) *collector {
	got := &collector{}
	whole := &Exchange{Request: x.Request, Responder: got, progress: x.progress}
	whole.query, whole.logged, whole.Secure, whole.cmcd, whole.cmcdRequest = httpcache.Query{}, false, false, "", ""
	whole.Method = http.MethodGet
	whole.Header = x.Header.Filter(func(name string) bool {
		return !ccn.SameName(name, "Range") && !ccn.SameName(name, "Accept-Encoding") && !strings.HasPrefix(strings.ToLower(name), "if-")
	})
	e.deliver(whole)
	x.outcome, x.bytes, x.trail, x.failure = whole.outcome, whole.bytes, whole.trail, whole.failure
	if x.outcome.kind == hit || x.outcome.kind == miss {
		got.shared = whole.shared
	}
	return got
}

// A collector is a Responder that keeps the response.
type collector struct {
	status      int
	fields, own ccn.Header
	body        bytes.Buffer
	shared      *ccn.Head // Nil if the response was for this viewer alone.
	err         error
}

func (c *collector) Begin(status int, length int64, fields ccn.Header, own []byte) {
	c.status, c.fields, c.own = status, fields, ccn.Header(own)
	c.body.Reset()
	if length > httpcache.MaxManifestSize {
		c.err = httpcache.ErrManifestSize
	} else if length > 0 {
		c.body.Grow(int(min(length, ccn.ChunkSize)))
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
