package edge

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	dto "github.com/prometheus/client_model/go"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// HeaderTimes are the bounds of the buckets in which responses are counted, in seconds.
var HeaderTimes = prometheus.ExponentialBuckets(25e-6, 2.5, 15)

// The counters are looked up once, so that a hit only adds to them.
type metrics struct {
	requests                            [kinds]prometheus.Counter
	bytes                               [sources]prometheus.Counter
	manifests                           [results]prometheus.Counter
	firstByte                           prometheus.Histogram
	rewrites                            prometheus.Counter
	tooManyConnections, tooManyRequests prometheus.Counter
	readAheads, refusals, keptOnOld     *prometheus.CounterVec
	elsewhere                           *prometheus.CounterVec
}

func newMetrics(r prometheus.Registerer) (m metrics) {
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	requests := counters("vipeer_requests_total", "Players' requests, by how they ended.", "outcome")
	for i, name := range kindNames {
		m.requests[i] = requests.WithLabelValues(name)
	}
	bytes := counters("vipeer_response_bytes_total", "Body bytes served to players, by where they came from.", "source")
	for i, name := range sourceNames {
		m.bytes[i] = bytes.WithLabelValues(name)
	}
	manifests := counters("vipeer_manifests_total", "Manifests that were served, by result.", "result")
	for i, name := range resultNames {
		m.manifests[i] = manifests.WithLabelValues(name)
	}
	m.rewrites = promauto.With(r).NewCounter(prometheus.CounterOpts{Name: "vipeer_manifest_rewrites_total", Help: "Manifests that had to be parsed to be served."})
	m.firstByte = promauto.With(r).NewHistogram(prometheus.HistogramOpts{
		Name: "vipeer_response_header_seconds", Help: "The time from a player's request to the header of its response.", Buckets: HeaderTimes,
	})
	m.readAheads = counters("vipeer_read_aheads_total", "Players' hints at their next segment, by result.", "result")
	m.elsewhere = counters("vipeer_manifest_urls_elsewhere_total", "URLs of parsed manifests that lie under no origin. Those of one folder count once.", "service")
	m.refusals = counters("vipeer_access_refused_total", "Requests that were not let in, by the check that refused them.", "service", "check")
	overload := counters("vipeer_overload_refused_total", "What was refused because the node was short of CPU or connections.", "what")
	m.tooManyConnections, m.tooManyRequests = overload.WithLabelValues("connection"), overload.WithLabelValues("request")
	m.keptOnOld = counters("vipeer_cutover_redirects_total", "Requests that were sent to the old tier.", "service")
	return m
}

// Served returns the requests answered and the body bytes sent since the start.
func (e *Edge) Served() (requests, bytes int64) {
	return total(e.metrics.requests[:]), total(e.metrics.bytes[:])
}

func total(counters []prometheus.Counter) (sum int64) {
	for _, counter := range counters {
		var m dto.Metric
		_ = counter.Write(&m)
		sum += int64(m.GetCounter().GetValue())
	}
	return sum
}

// complaints keeps an outage from flooding the log: one line a second, with a
// count of those left out.
type complaints struct {
	mu      sync.Mutex
	last    time.Time
	omitted int
}

func (c *complaints) allow() (omitted int, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last) < time.Second {
		c.omitted++
		return 0, false
	}
	omitted, c.omitted, c.last = c.omitted, 0, time.Now()
	return omitted, true
}

// warn logs about a request. The query is left out, as it may hold a token.
func (e *Edge) warn(x *Exchange, message string, attributes ...any) {
	if omitted, ok := e.complaints.allow(); ok {
		e.Log.Warn(message, append([]any{"name", strings.Clone(withoutTokens(x.name.Path())), "omitted", omitted}, attributes...)...)
	}
}

func (e *Edge) complain(x *Exchange, cause *ccn.Return) {
	e.warn(x, "a request failed", "reason", cause.Reason.String(), "at", cause.At, "detail", cause.Detail, "mid_body", x.Started())
}
