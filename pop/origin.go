package pop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

const (
	connectTimeout = 3 * time.Second
	// stallTimeout ends a response in which the origin falls silent.
	stallTimeout = 30 * time.Second
)

var (
	errNoHead  = errors.New("no response in time")
	errStalled = errors.New("the body stalled")
)

// A service is the way to the origins of one.
type service struct {
	fleet.Service
	extra     httpcache.Extra
	origins   []*url.URL
	transport *http.Transport

	requests *prometheus.CounterVec
	bytes    prometheus.Counter
}

func newServices(config Config) map[string]*service {
	metrics := promauto.With(config.Metrics)
	requests := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "vipeer_origin_requests_total", Help: `Requests to origins, by status or "error".`,
	}, []string{"service", "status"})
	received := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "vipeer_origin_bytes_total", Help: "Body bytes read from origins: the transit traffic.",
	}, []string{"service"})

	services := map[string]*service{}
	for _, c := range config.Services {
		s := &service{
			Service: c, extra: c.Headers, bytes: received.WithLabelValues(c.Name),
			requests: requests.MustCurryWith(prometheus.Labels{"service": c.Name}),
			// A bare Transport follows no redirect and heeds no proxy variable, so
			// only the configured origins are ever contacted.
			transport: &http.Transport{
				DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
				TLSHandshakeTimeout: 2 * connectTimeout, DisableCompression: true,
				MaxIdleConnsPerHost: 1024, IdleConnTimeout: time.Minute,
				MaxResponseHeaderBytes: ccn.MaxHeaderSize * 3 / 4, // Leaves room for what we add.
			},
		}
		for _, origin := range c.Origins {
			u, _ := url.Parse(string(origin)) // The fleet file has been checked.
			s.origins = append(s.origins, u)
		}
		services[c.Name] = s
	}
	return services
}

// A response is an origin's, with a body that must be closed.
type response struct {
	*http.Response
	header ccn.Header
}

func (r *response) unshared() chunk.Answer {
	head := &ccn.Head{Status: r.StatusCode, Header: httpcache.EndToEnd(r.header), Length: r.ContentLength, Born: time.Now()}
	return chunk.Answer{Data: ccn.Data{Head: head, Unshared: true, FromOrigin: true}, Stream: r.Body}
}

func (s *service) pass(ctx context.Context, in *ccn.Interest) (chunk.Answer, error) {
	if !s.Allows(in.Method) || in.Method == http.MethodConnect {
		return chunk.Answer{}, &ccn.Return{Reason: ccn.NoRoute, Detail: fmt.Sprintf("service %s does not pass %s", s.Name, in.Method)}
	}
	resp, err := s.request(ctx, in.Method, in.Name, s.extra.Passed(in.Header), in.Body, time.Now().Add(in.Lifetime))
	if err != nil {
		return chunk.Answer{}, err
	}
	return resp.unshared(), nil
}

// request tries the origins in order, until one responds.
func (s *service) request(ctx context.Context, method string, name ccn.Name, fields ccn.Header, body []byte, deadline time.Time) (resp *response, err error) {
	for _, origin := range s.origins {
		if resp, err = s.ask(ctx, method, target(origin, name), fields, body, deadline); err == nil {
			s.requests.WithLabelValues(strconv.Itoa(resp.StatusCode)).Inc()
			return resp, nil
		}
		s.requests.WithLabelValues("error").Inc()
		// What may have reached one origin is sent to another only if that is harmless.
		if op, _ := errors.AsType[*net.OpError](err); method != http.MethodGet && method != http.MethodHead && (op == nil || op.Op != "dial") {
			break
		}
	}
	return nil, &ccn.Return{Reason: ccn.OriginFailed, Detail: err.Error()}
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

func (s *service) ask(ctx context.Context, method string, u *url.URL, fields ccn.Header, body []byte, deadline time.Time) (*response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request := (&http.Request{Method: method, URL: u, Host: u.Host, Header: http.Header{}}).WithContext(ctx)
	for name, value := range fields.All() {
		request.Header.Add(name, value)
	}
	if !fields.Has("User-Agent") {
		request.Header.Set("User-Agent", "") // Or net/http would name itself.
	}
	if len(body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	late := time.AfterFunc(time.Until(deadline), func() { cancel(errNoHead) })
	resp, err := s.transport.RoundTrip(request)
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
	return &response{resp, ccn.HeaderOf(resp.Header)}, nil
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
		if rest, ok := s.Below(to.String()); ok && !strings.HasPrefix(s.Path+rest, "//") {
			h.Set("Location", s.Path+rest)
		}
	}
}

// An originBody counts the transit, and gives up on a silent origin.
type originBody struct {
	io.ReadCloser
	bytes  prometheus.Counter
	cancel context.CancelCauseFunc
	stall  *time.Timer
}

func (b *originBody) Read(p []byte) (int, error) {
	if b.stall == nil {
		b.stall = time.AfterFunc(stallTimeout, func() { b.cancel(errStalled) })
	} else {
		b.stall.Reset(stallTimeout)
	}
	n, err := b.ReadCloser.Read(p)
	b.stall.Stop()
	b.bytes.Add(float64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		err = &ccn.Return{Reason: ccn.OriginFailed, Detail: err.Error()}
	}
	return n, err
}

func (b *originBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
