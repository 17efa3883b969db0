package pop

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

const defaultConnectTimeout = 3 * time.Second

// A service is the way to the origins of one.
type service struct {
	fleet.Service
	extra     httpcache.Extra
	origins   []*origin
	transport *http.Transport
	loopID    string // What this PoP adds to CDN-Loop.
	requests  *prometheus.CounterVec
	bytes     prometheus.Counter
}

type origin struct {
	*url.URL
	source uint64
	// retryAt is when, in Unix nanoseconds, a failing origin gets its next chance
	// to come first. It is 0 for a healthy one.
	retryAt  atomic.Int64
	healthy  prometheus.Gauge
	log      *slog.Logger
	quiet    rate.Sometimes // An origin can fail and recover with every request.
	reported atomic.Bool    // The log last said that it fails.
}

// shared is what the services of a PoP have in common, across reloads.
type shared struct {
	requests, received *prometheus.CounterVec
	healthy            *prometheus.GaugeVec
	loopID             string
}

func newShared(config Config) shared {
	metrics := promauto.With(config.Metrics)
	return shared{
		requests: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "vipeer_origin_requests_total", Help: `Requests to origins, by status or "error".`,
		}, []string{"service", "status"}),
		received: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "vipeer_origin_bytes_total", Help: "Body bytes read from origins: the transit traffic.",
		}, []string{"service"}),
		healthy: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "vipeer_origin_healthy", Help: "Whether the last request to an origin went well.",
		}, []string{"service", "origin"}),
		// Another fleet that we lie behind may have a node of the same name.
		loopID: fmt.Sprintf("%s.%s.vipeer", config.Node, rand.Text()[:8]),
	}
}

// Prepare reads what a fleet's services need, and returns the function that puts
// them in place of the present ones. Fetches under way finish as they began.
func (p *PoP) Prepare(f *fleet.Fleet) (use func(), err error) {
	transports := make([]*http.Transport, len(f.Services))
	for i, c := range f.Services {
		if transports[i], err = newTransport(f, c); err != nil {
			return nil, fmt.Errorf("service %s: %w", c.Name, err)
		}
	}
	return func() {
		p.shared.healthy.Reset()
		services := map[string]*service{}
		for i, c := range f.Services {
			services[c.Name] = p.newService(c, transports[i])
		}
		for _, old := range *p.services.Swap(&services) {
			old.transport.CloseIdleConnections()
		}
		p.outdateStrangers(services)
	}, nil
}

// outdateStrangers keeps what a former origin gave from answering first Interests.
func (p *PoP) outdateStrangers(services map[string]*service) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, fetches := range p.fetches {
		service, _ := name.Service()
		for _, f := range fetches {
			f.outdated = f.outdated || f.head != nil && services[service] != nil &&
				!slices.ContainsFunc(services[service].origins, func(o *origin) bool { return o.source == f.head.Source })
		}
	}
}

func (p *PoP) newService(c fleet.Service, transport *http.Transport) *service {
	s := &service{
		Service: c, extra: c.Headers, transport: transport, loopID: p.shared.loopID, bytes: p.shared.received.WithLabelValues(c.Name),
		requests: p.shared.requests.MustCurryWith(prometheus.Labels{"service": c.Name}),
	}
	for _, text := range c.Origins {
		u, _ := url.Parse(string(text)) // The fleet file has been checked.
		o := &origin{URL: u, source: c.Source(text), healthy: p.shared.healthy.WithLabelValues(c.Name, string(text))}
		o.log, o.quiet.Interval = p.config.Log.With("service", c.Name, "origin", string(text)), penalty
		o.healthy.Set(1)
		s.origins = append(s.origins, o)
	}
	return s
}

// newTransport returns a bare Transport, which follows no redirect and heeds no
// proxy variable, so only the configured origins are ever contacted.
func newTransport(f *fleet.Fleet, s fleet.Service) (*http.Transport, error) {
	secure := &tls.Config{ServerName: (&url.URL{Host: s.OriginHost}).Hostname()}
	if s.OriginCA != "" {
		roots, err := os.ReadFile(f.Resolve(s.OriginCA))
		if err != nil {
			return nil, fmt.Errorf("origin_ca: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("origin_ca: %s holds no certificate in PEM", f.Resolve(s.OriginCA))
		}
	}
	connect := cmp.Or(time.Duration(s.ConnectTimeout), defaultConnectTimeout)
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: connect}).DialContext, TLSClientConfig: secure, TLSHandshakeTimeout: 2 * connect,
		DisableCompression: true, MaxIdleConnsPerHost: 1024, IdleConnTimeout: time.Minute,
		MaxResponseHeaderBytes: ccn.MaxHeaderSize * 3 / 4, // Leaves room for what we add.
	}, nil
}
