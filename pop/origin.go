package pop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

const (
	// A failing origin comes last, but for one request in each penalty.
	penalty = 5 * time.Second
	// failoverTimeout is how long an origin has to respond if another could.
	failoverTimeout = 5 * time.Second
	// If no origin takes the connection, they are all tried once more after a pause.
	redialPause = 100 * time.Millisecond
)

var errNoHead = errors.New("no response in time")

// A request is what is asked of a service's origins.
type request struct {
	*ccn.Interest
	method   string
	fields   ccn.Header
	deadline time.Time
}

func (r request) repeatable() bool { return httpcache.IsSafe(r.method) }

// A response is an origin's, with a body that must be closed.
type response struct {
	*http.Response
	header ccn.Header
	source uint64
}

func (r *response) failed() bool {
	return r.StatusCode == http.StatusTooManyRequests || r.StatusCode == http.StatusInternalServerError ||
		http.StatusBadGateway <= r.StatusCode && r.StatusCode <= http.StatusGatewayTimeout
}

func (r *response) unshared() chunk.Answer {
	head := &ccn.Head{Status: r.StatusCode, Header: httpcache.EndToEnd(r.header), Length: r.ContentLength, Born: time.Now()}
	return chunk.Answer{Data: ccn.Data{Head: head, Unshared: true, FromOrigin: true}, Stream: r.Body}
}

func (s *service) pass(ctx context.Context, in *ccn.Interest) (chunk.Answer, error) {
	// TRACE would show the viewer the operator's own fields.
	if !s.Allows(in.Method) && !s.RuleFor(in.Name).Pass || in.Method == http.MethodConnect || in.Method == http.MethodTrace && len(s.OriginHeaders) > 0 {
		return chunk.Answer{}, &ccn.Return{Reason: ccn.NoRoute, Detail: fmt.Sprintf("service %s does not pass %s", s.Name, in.Method)}
	}
	resp, err := s.send(ctx, request{in, in.Method, s.extra.Passed(in.Header), time.Now().Add(in.Lifetime)})
	if err != nil {
		return chunk.Answer{}, err
	}
	return resp.unshared(), nil
}

// inOrder returns the origins, those that are failing last.
func (s *service) inOrder() (first []*origin) {
	var last []*origin
	now := time.Now().UnixNano()
	for _, o := range s.origins {
		if at := o.retryAt.Load(); at == 0 || at <= now && o.retryAt.CompareAndSwap(at, now+int64(penalty)) {
			first = append(first, o)
		} else {
			last = append(last, o)
		}
	}
	return append(first, last...)
}

func (o *origin) record(wentWell bool, status string, err error) {
	if wentWell {
		o.retryAt.Store(0)
		o.healthy.Set(1)
		if o.reported.Swap(false) {
			o.log.Info("the origin answers again")
		}
		return
	}
	o.retryAt.Store(time.Now().Add(penalty).UnixNano())
	o.healthy.Set(0)
	if !o.reported.Load() {
		o.quiet.Do(func() {
			o.reported.Store(true)
			o.log.Warn("the origin is failing", "status", status, "error", err)
		})
	}
}

func neverSent(err error) bool {
	op, _ := errors.AsType[*net.OpError](err)
	return op != nil && op.Op == "dial"
}

// send tries the origins until one responds well, or returns the last failure.
func (s *service) send(ctx context.Context, r request) (*response, error) {
	resp, err := s.tryEach(ctx, r)
	if neverSent(err) && !os.IsTimeout(errors.Unwrap(err)) {
		time.Sleep(redialPause) // It may be restarting.
		resp, err = s.tryEach(ctx, r)
	}
	if err != nil {
		return nil, &ccn.Return{Reason: ccn.OriginFailed, Detail: err.Error()}
	}
	return resp, nil
}

func (s *service) tryEach(ctx context.Context, r request) (resp *response, err error) {
	origins := s.inOrder()
	for i, o := range origins {
		patience, others := time.Until(r.deadline), i+1 < len(origins)
		if s.Timeout > 0 || others && r.repeatable() && !httpcache.IsBlockingReload(r.Name) {
			patience = min(patience, cmp.Or(time.Duration(s.Timeout), failoverTimeout))
		}
		status := "error"
		if resp, err = s.ask(ctx, r, target(o.URL, r.Name.WithQuery(r.Query)), patience); err == nil {
			status, resp.source = strconv.Itoa(resp.StatusCode), o.source
		}
		s.requests.WithLabelValues(status).Inc()
		wentWell := err == nil && !resp.failed()
		// What may have reached one origin is sent to another only if that is harmless.
		if o.record(wentWell, status, err); wentWell || !others || !r.repeatable() && !neverSent(err) || !time.Now().Before(r.deadline) {
			break
		}
		if err == nil {
			_ = resp.Body.Close()
		}
	}
	return resp, err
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

func (s *service) ask(ctx context.Context, r request, u *url.URL, patience time.Duration) (*response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	out := (&http.Request{Method: r.method, URL: u, Host: cmp.Or(s.OriginHost, u.Host), Header: s.headerOf(r)}).WithContext(ctx)
	if len(r.Body) > 0 {
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(r.Body)), int64(len(r.Body))
	}
	late := time.AfterFunc(patience, func() { cancel(errNoHead) })
	resp, err := s.transport.RoundTrip(out)
	late.Stop()
	if err == nil && (resp.StatusCode < http.StatusOK || resp.StatusCode > 999) {
		err = errors.Join(fmt.Errorf("unexpected status %d", resp.StatusCode), resp.Body.Close())
	}
	if err != nil {
		cancel(nil)
		return nil, fmt.Errorf("%s: %w", u.Host, err)
	}
	resp.Body = &originBody{ReadCloser: resp.Body, bytes: s.bytes, cancel: cancel}
	s.keepInFleet(resp.Header, u)
	return &response{Response: resp, header: ccn.HeaderOf(resp.Header)}, nil
}

func (s *service) headerOf(r request) http.Header {
	h := http.Header{}
	for name, value := range r.fields.All() {
		h.Add(name, value)
	}
	if !r.fields.Has("User-Agent") {
		h.Set("User-Agent", "") // Or net/http would name itself.
	}
	h.Add("CDN-Loop", s.loopID)
	for name, value := range s.OriginHeaders {
		h.Set(name, value)
	}
	return h
}

// keepInFleet rewrites a redirect to the origin itself, which would take the
// viewer past the cache or to a host that only the PoP can reach.
func (s *service) keepInFleet(h http.Header, asked *url.URL) {
	location := h.Get("Location")
	if location == "" {
		return
	}
	base, err := url.Parse(asked.Scheme + "://" + asked.Host + strings.TrimPrefix(asked.Opaque, "//"+asked.Host))
	if err != nil {
		return
	}
	if to, err := base.Parse(location); err == nil {
		if rest, ok := s.Below(to.String()); ok && !strings.HasPrefix(s.EdgePath()+rest, "//") {
			h.Set("Location", s.EdgePath()+rest)
		}
	}
}
