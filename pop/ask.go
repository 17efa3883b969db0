package pop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

var errNoHead = errors.New("no response in time")

// harmless is the fields that neither prove who asks nor command a server. No
// others go to a bucket, or after a redirect.
var harmless = []string{
	"Accept", "Accept-Language", "Access-Control-Request-Headers", "Access-Control-Request-Method", "CDN-Loop",
	"If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since", "Origin", "Range", "User-Agent",
}

// ask gets one origin's response, whose header must come by a deadline.
func (s *service) ask(ctx context.Context, r request, o *origin, by time.Time) (*response, error) {
	out, err := s.requestTo(ctx, o, r)
	if err != nil {
		return nil, err
	}
	resp, err := s.roundTrip(ctx, s.transport, out, by)
	if err == nil {
		resp, err = s.follow(ctx, r, resp, by)
	}
	if err == nil && s.bucket != nil {
		if r.method == http.MethodHead && hidesReason(resp.StatusCode) {
			_, r.method = resp.Body.Close(), http.MethodGet
			return s.ask(ctx, r, o, by)
		}
		resp, err = s.bucket.screen(resp, o)
	}
	if err != nil {
		return nil, err
	}
	resp.header = ccn.HeaderOf(resp.Header)
	return resp, nil
}

func (s *service) requestTo(ctx context.Context, o *origin, r request) (*http.Request, error) {
	out := &http.Request{Method: r.method, Host: cmp.Or(s.OriginHost, o.Host)}
	if s.bucket != nil {
		out.URL, out.Header = objectURL(o.URL, r.Name), s.ownFields.Clone()
		// The signature covers none of the viewer's fields, so no viewer can spoil it.
		if err := s.bucket.sign(ctx, out, time.Now()); err != nil {
			return nil, err
		}
		out.Header = overlay(s.harmlessFields(r), out.Header)
		return out, nil
	}
	out.URL, out.Header = target(o.URL, r.Name.WithQuery(r.Query)), overlay(s.headerOf(r.fields), s.ownFields)
	if len(r.Body) > 0 {
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(r.Body)), int64(len(r.Body))
	}
	return out, nil
}

// target returns the URL of a name. Opaque keeps the path's bytes as they came.
func target(origin *url.URL, name ccn.Name) *url.URL {
	_, rest := name.Split()
	path, query, hasQuery := strings.Cut(origin.EscapedPath()+rest, "?")
	if strings.HasPrefix(path, "//") {
		path = "//" + origin.Host + path // Or net/url would take the first segment for a host.
	}
	return &url.URL{Scheme: origin.Scheme, Host: origin.Host, Opaque: path, RawQuery: query, ForceQuery: hasQuery}
}

func (s *service) harmlessFields(r request) http.Header {
	return s.headerOf(r.fields.Filter(func(name string) bool { return ccn.HasName(harmless, name) }))
}

func (s *service) headerOf(fields ccn.Header) http.Header {
	h := http.Header{}
	for name, value := range fields.All() {
		h.Add(name, value)
	}
	if !fields.Has("User-Agent") {
		h.Set("User-Agent", "") // Or net/http would name itself.
	}
	h.Add("CDN-Loop", s.loopID)
	return h
}

func overlay(h, winners http.Header) http.Header {
	maps.Copy(h, winners)
	return h
}

// roundTrip sends one request, and counts it.
func (s *service) roundTrip(ctx context.Context, transport *http.Transport, out *http.Request, by time.Time) (*response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	late := time.AfterFunc(time.Until(by), func() { cancel(errNoHead) })
	resp, err := transport.RoundTrip(out.WithContext(ctx))
	late.Stop()
	if err == nil && (resp.StatusCode < http.StatusOK || resp.StatusCode > 999) {
		err = errors.Join(fmt.Errorf("unexpected status %d", resp.StatusCode), resp.Body.Close())
	}
	if err != nil {
		cancel(nil)
		s.requests.WithLabelValues("error").Inc()
		return nil, fmt.Errorf("%s: %w", out.URL.Host, err)
	}
	s.requests.WithLabelValues(strconv.Itoa(resp.StatusCode)).Inc()
	resp.Body = &originBody{ReadCloser: resp.Body, bytes: s.bytes, cancel: cancel}
	return &response{Response: resp}, nil
}

// drain closes a response and returns the start of its body. A short one is
// read to its end, which saves the connection; a slow one is not waited for.
func (r *response) drain() []byte {
	const most, patience = 16 << 10, time.Second
	late := time.AfterFunc(patience, func() { _ = r.Body.Close() })
	text, _ := io.ReadAll(io.LimitReader(r.Body, most))
	if late.Stop() {
		_ = r.Body.Close()
	}
	return text
}
