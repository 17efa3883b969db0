package pop

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// A service is the way to the origins of one.
type service struct {
	fleet.Service
	client
	extra    httpcache.Extra
	origins  []*origin
	loopID   string // What this PoP adds to CDN-Loop.
	requests *prometheus.CounterVec
	bytes    prometheus.Counter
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
	clients := make([]client, len(f.Services))
	for i, c := range f.Services {
		if clients[i], err = newClient(f, c); err != nil {
			return nil, fmt.Errorf("service %s: %w", c.Name, err)
		}
	}
	return func() {
		p.shared.healthy.Reset()
		services := map[string]*service{}
		for i, c := range f.Services {
			services[c.Name] = p.newService(c, clients[i])
		}
		for _, old := range *p.services.Swap(&services) {
			old.closeIdle()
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

func (p *PoP) newService(c fleet.Service, client client) *service {
	s := &service{
		Service: c, extra: c.Headers, client: client, loopID: p.shared.loopID, bytes: p.shared.received.WithLabelValues(c.Name),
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
