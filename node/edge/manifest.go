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

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// rewritesFor reports whether this node rewrites what a request names. HLS has no
// base URL, so the playlists that an edge serves can lead away from it.
func (e *Edge) rewritesFor(x *Exchange) bool {
	format := httpcache.FormatOf(x.name)
	return (format == httpcache.HLS || format == httpcache.DASH && e.Tracker != nil) && x.reads() && x.rule.Rewrites()
}

// A shape is what decides a rewrite, besides the manifest and the request's path.
type shape struct {
	choice       tracker.Choice
	secure, gzip bool
	// These are the stand-ins for the prefixes in the request, and for those in the manifest.
	carried, carry string
}

// serveManifest answers with the rewritten manifest. Ranges and conditions refer to that.
func (e *Edge) serveManifest(x *Exchange) {
	viewer, secure := e.viewer(x)
	s := shape{secure: secure, gzip: x.query.Range == "" && x.acceptsGzip()}
	s.carried, s.carry = x.standIns()
	if e.Tracker != nil {
		if s.choice = e.Tracker.Choose(viewer, x.name); s.choice.None() {
			e.fallBack(x)
			return
		}
	}
	if !e.serveKept(x, s) {
		e.serveCollected(x, s)
	}
}

// keyOf returns the key of a rewrite, which is valid until the next one is made.
func (e *Edge) keyOf(x *Exchange, s shape, head *ccn.Head) []byte {
	key := append(e.appendSite(s.choice.AppendKey(x.keyBuffer[:0]), x, s.secure), ' ')
	key = append(append(append(append(append(key, s.carried...), x.route.path...), s.carry...), ' '), x.name...)
	if s.gzip {
		key = append(key, " gzip"...)
	}
	x.keyBuffer = append(append(key, '\n'), head.Variant...)
	return x.keyBuffer
}

// serveKept answers if the store has the manifest and it has been rewritten in this
// shape before. It allocates nothing.
func (e *Edge) serveKept(x *Exchange, s shape) bool {
	if x.authorized || len(x.Body) > 0 {
		return false
	}
	object, vary := e.Store.Find(x.name, x.Header)
	if object == nil || !object.Head.Fresh(x.began) || e.predatesChange(x, object.Head, x.began) || !object.Holds(0, ccn.ToEnd) {
		return false
	}
	r := e.rewrites.get(e.keyOf(x, s, object.Head))
	if !r.isOf(object.Head) {
		return false
	}
	x.outcome, x.mediaPlaylist = outcome{kind: hit}, r.mediaPlaylist
	var err error
	if r.result == rewritten {
		var cors ccn.Header
		if cors, err = e.originsCORS(x, object.Head); err != nil || !x.countHit(object) {
			return false
		}
		x.ownFields = appendDate(e.appendCORS(x.ownFields[:0], x, cors), x.began)
		var sent int
		sent, err = e.sendRewrite(x, s, r, x.began)
		e.count(x, fromCache, sent)
	} else {
		status, parts := x.query.Select(object.Head, x.parts[:0])
		b := body{edge: e, x: x, head: object.Head, object: object, vary: vary}
		if err = b.respond(status, parts, x.began); err != nil && !x.Started() {
			return false
		}
	}
	e.metrics.manifests[r.result].Inc()
	e.conclude(x, err)
	return true
}

// countHit lets the store know that an object is in demand, though it is not read.
func (x *Exchange) countHit(object *contentstore.Object) bool {
	for number := range ccn.Chunks(object.Head.Length) {
		counted := object.Open(number, &x.stored)
		if counted == nil {
			return false
		}
		counted.Release()
	}
	return true
}

// serveCollected gets the whole manifest, and then answers.
func (e *Edge) serveCollected(x *Exchange, s shape) {
	got := e.collect(x)
	head, text := &ccn.Head{Status: got.status, Header: got.fields}, got.body.Bytes()
	x.ownFields = append(x.ownFields[:0], got.own.Without("Cache-Status", "Accept-Ranges")...)
	r := &rewrite{result: unchanged}
	if errors.Is(got.err, httpcache.ErrManifestSize) {
		r.result = tooLarge
	} else if got.status == http.StatusOK {
		r = e.rewriteOnce(x, s, got)
		x.mediaPlaylist = r.mediaPlaylist
	}
	if r.result == tooLarge || got.status == http.StatusOK {
		e.metrics.manifests[r.result].Inc()
	}
	var err error
	switch {
	case r.result == tooLarge && e.Tracker == nil:
		e.deliver(x)
		return
	case r.result == tooLarge:
		e.refuse(x, http.StatusBadGateway, httpcache.ErrManifestSize.Error(), nil)
		return
	case x.outcome.kind == failed:
		x.Begin(got.status, int64(len(text)), got.fields+got.own, nil)
		_, _ = x.Write(text)
		x.End()
		return
	case r.result == rewritten:
		x.ownFields = appendDate(append(x.ownFields[:0], got.own.Without("Cache-Status", "Accept-Ranges", "Age")...), time.Now())
		_, err = e.sendRewrite(x, s, r, time.Now())
	default:
		head.Length, head.Header = int64(len(text)), head.Header.Without("Accept-Ranges")
		_, err = e.sendText(x, head, text, time.Now())
	}
	e.conclude(x, err)
}

// sendText answers with a body that is at hand, and with the fields in x.ownFields.
func (e *Edge) sendText(x *Exchange, head *ccn.Head, text []byte, now time.Time) (sent int, err error) {
	if text == nil {
		text = []byte{}
	}
	status, parts := x.query.Select(head, x.parts[:0])
	b := body{edge: e, x: x, head: head, text: text}
	if err = b.respond(status, parts, now); err == nil && x.Method != http.MethodHead {
		for _, part := range parts {
			sent += int(part.Length())
		}
	}
	return sent, err
}

// appendDate says that it is now, as live players set their clocks by a manifest's Date.
func appendDate(fields []byte, now time.Time) []byte {
	return append(now.UTC().AppendFormat(append(fields, "Date: "...), http.TimeFormat), "\r\n"...)
}

// rewriteOnce rewrites a shared manifest once for all who want it in the same shape.
func (e *Edge) rewriteOnce(x *Exchange, s shape, got *collector) *rewrite {
	if got.shared == nil {
		return e.rewrite(x, s, got).under(got.fields)
	}
	key, source := e.keyOf(x, s, got.shared), sha256.Sum256(got.body.Bytes())
	made, _, _ := e.rewrites.making.Do(string(source[:])+string(key), func() (any, error) {
		r := e.rewrites.get(key)
		if r == nil || r.source != source {
			r = e.rewrite(x, s, got)
		} else if r.isOf(got.shared) {
			return r, nil
		}
		r = r.under(got.fields)
		r.source, r.version, r.born, r.purge = source, got.shared.Version, got.shared.Born, got.shared.Purge
		if r.result != tooLarge {
			e.rewrites.put(key, r)
		}
		return r, nil
	})
	return made.(*rewrite)
}

// rewrite makes the manifest for a viewer. One that cannot be read is left as it
// is, so that playback survives.
func (e *Edge) rewrite(x *Exchange, s shape, got *collector) *rewrite {
	e.metrics.rewrites.Inc()
	text, err := httpcache.Decode(got.body.Bytes(), got.fields.Get("Content-Encoding"))
	left := elsewhere{}
	request := tracker.Request{
		Site: string(e.appendSite(nil, x, s.secure)), Service: x.service.Service, Path: x.route.path, Name: x.name, Carried: s.carried, Carry: s.carry,
		Elsewhere: left.add,
	}
	personal := false
	switch {
	case errors.Is(err, httpcache.ErrManifestSize):
		return &rewrite{result: tooLarge}
	case err != nil:
	case e.Tracker != nil:
		text, personal, err = e.Tracker.Rewrite(request, s.choice, text)
	default:
		text, personal, err = tracker.RewriteInPlace(e.Fleet, e.Node, request, text)
	}
	e.reportElsewhere(x, request.Site, left)
	switch {
	case err != nil:
		reason, _, _ := strings.Cut(withoutTokens(err.Error()), "?") // It may quote a URL, and so a token.
		e.warn(x, "a manifest was passed on unchanged", "error", reason)
		return &rewrite{result: unreadable}
	case !personal && !got.fields.Has("Content-Encoding"):
		return &rewrite{result: unchanged, mediaPlaylist: tracker.IsMediaPlaylist(x.name, text)}
	}
	r := &rewrite{result: rewritten, text: text, mediaPlaylist: tracker.IsMediaPlaylist(x.name, text)}
	if r.blanks = bytes.Count(text, []byte(standIn)); r.blanks == 0 {
		r.text, r.own = encode(text, s.gzip)
	}
	return r
}

// encode returns a rewritten manifest as it is sent, and the fields that describe that.
func encode(text []byte, gzip bool) (_ []byte, own ccn.Header) {
	const worthCompressing = 1 << 10
	if len(text) >= worthCompressing {
		if own = own.With("Vary", "Accept-Encoding"); gzip {
			text, own = compress(text), own.With("Content-Encoding", "gzip")
		}
	}
	return text, own.With("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(text)))
}

// under returns a copy of a rewrite, with a head that follows the origin's fields.
func (r rewrite) under(origins ccn.Header) *rewrite {
	if r.result != rewritten {
		return &r
	}
	control := "private, no-cache"
	if strings.Contains(strings.ToLower(origins.Get("Cache-Control")), "no-store") {
		control = "private, no-store"
	}
	r.head = &ccn.Head{Status: http.StatusOK, Length: int64(len(r.text)), Header: origins.Without(
		"Accept-Ranges", "Age", "Cache-Control", "CDN-Cache-Control", "Surrogate-Control", "Date", "Expires", "ETag", "Last-Modified",
		"Content-Encoding", "Content-Digest", "Content-MD5", "Digest", "Repr-Digest",
	).With("Cache-Control", control) + r.own}
	return &r
}

// acceptsGzip reads Accept-Encoding only when it differs from the last request's.
func (x *Exchange) acceptsGzip() bool {
	if field := x.Header.Get("Accept-Encoding"); field != string(x.encodings) {
		x.encodings, x.gzipWelcome = append(x.encodings[:0], field...), httpcache.AcceptsGzip(field)
	}
	return x.gzipWelcome
}

func compress(text []byte) []byte {
	var packed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(text)
	_ = w.Close()
	return bytes.Clone(packed.Bytes())
}

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return w
}}
