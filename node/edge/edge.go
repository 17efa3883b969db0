// Package edge serves players.
//
// An Edge holds the serving logic, in terms of a Request and a Responder. A
// Server adapts HTTP/1.1, HTTP/2 and HTTP/3 to those.
package edge

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/cmcd"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/node/edge/gate"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// A Request is a viewer's. Its strings and its body point into the connection's
// buffers: whatever outlives the response must be a copy.
type Request struct {
	Method, Target string
	Host, Protocol string
	Header         ccn.Header
	Body           []byte
	Peer           netip.Addr // The other end of the connection.
	Secure         bool
}

// A Responder writes one response.
type Responder interface {
	// Begin prepares the header: the object's fields, then lines of our own. It
	// is sent with the first bytes. Until then, another Begin replaces it.
	Begin(status int, length int64, fields ccn.Header, own []byte)
	// Started reports whether any of the response has been sent.
	Started() bool
	// Flush sends all that is waiting. It comes before every wait for more.
	Flush() error
	// Write sends bytes of the body.
	Write(p []byte) (int, error)
	// Send sends n bytes of a chunk, and returns how many it did. The error is
	// chunk.ErrTaken if the chunk went away meanwhile.
	Send(src chunk.Source, offset, n int) (int, error)
	// End completes the response; Abort breaks it off so that the viewer can tell.
	End()
	Abort()
}

// Config is what an Edge needs.
type Config struct {
	Fleet     *fleet.Fleet
	Node      *fleet.Node
	Store     *contentstore.Store
	Forwarder *forward.Forwarder
	Pool      *chunk.Pool
	Tracker   *tracker.Tracker      // Nil without that role.
	Gates     map[string]*gate.Gate // By service.
	Log       *slog.Logger
	Access    *slog.Logger // Nil for no access log.
	Views     func(View)
	Metrics   prometheus.Registerer
}

// An Edge answers players' requests, for a node that is an edge, a tracker or both.
//
// It never changes. A new fleet file makes a new Edge, which shares its memory.
type Edge struct {
	Config
	*memory
	routes      routes
	rewrites    *rewrites // They follow from the fleet file, so they go with it.
	servesMedia bool
	plans       bool
	statusLine  string   // The start of our Cache-Status line.
	altSvcLine  string   // For viewers over HTTPS.
	ownSites    []string // Those of the fleet's trackers.
}

// memory is what an Edge has learnt and counted.
type memory struct {
	load       load
	readAheads atomic.Int64
	metrics    metrics
	complaints complaints

	unshareable *recent // Names whose viewers would queue behind each other in vain.
	invalidated *recent // Names of which other nodes may still have an old copy.
	live        *recent // Folders that hold a live manifest.
	welcome     *recent // The sites that a service's origin lets in.
	hinted      *recent // Hints that have been looked at.
}

// New returns an Edge.
func New(config Config) *Edge {
	first := Edge{memory: &memory{
		metrics:     newMetrics(config.Metrics),
		unshareable: newRecent(2 * time.Minute), invalidated: newRecent(24 * time.Hour), live: newRecent(10 * time.Minute),
		welcome: newRecent(24 * time.Hour), hinted: newRecent(10 * time.Second),
	}}
	return first.With(config)
}

// With returns the Edge that follows this one, under a new configuration.
func (e *Edge) With(config Config) *Edge {
	e = &Edge{
		Config: config, memory: e.memory, routes: routesOf(config.Fleet, config.Gates), plans: config.Fleet.Plans(), servesMedia: config.Node.Is(fleet.Edge),
		statusLine: statusLine(config.Node.Name), ownSites: config.Fleet.TrackerSites(), rewrites: newRewrites(int(config.Node.RAM / 32)),
	}
	if u, err := url.Parse(config.Node.PlayerURL(true)); err == nil && config.Node.HTTPS != "" {
		_, port, _ := net.SplitHostPort(string(config.Node.HTTPS))
		if u.Scheme == "https" { // Behind NAT, that is the port that players know.
			port = cmp.Or(u.Port(), "443")
		}
		e.altSvcLine = `Alt-Svc: h3=":` + port + "\"\r\n"
	}
	return e
}

// An Exchange is a request and the means to answer it. A connection uses the
// same one again and again, so that a hit allocates nothing.
type Exchange struct {
	Request
	Responder

	progress
	nameBuffer, probeBuffer, ownFields []byte
	parts                              [httpcache.MaxRanges]httpcache.Range
	stored                             contentstore.Chunk

	asked                                             gate.Request
	targetBuffer, tokenBuffer, carryBuffer, keyBuffer []byte
	encodings                                         []byte // The last Accept-Encoding that was read,
	gzipWelcome                                       bool   // and what it said.
}

// progress is what has been found out and done about one request.
type progress struct {
	route   *route
	service *service
	name    ccn.Name // Points into nameBuffer.
	carried string   // The prefixes that were cut from the target; see carryPath and TokenPath.
	handsOn string   // Those that the URLs of its manifest get.
	token   string
	rule    fleet.Rule
	isKey   bool // The rule passes it because it is a decryption key.
	visit   gate.Visit
	shared  *ccn.Head // That of the object being sent, unless it is for this viewer alone.

	query             httpcache.Query
	site              string // The Origin field.
	authorized        bool
	hasCMCD           bool   // In fields.
	cmcd, cmcdRequest string // The query parameter, and the field that can hold hints.

	id            uint64
	began         time.Time
	outcome       outcome
	mediaPlaylist bool
	headOnly      bool // The origin's body is kept from the viewer.

	// For the access log.
	logged     bool
	status     int
	headerTime time.Duration
	bytes      [sources]int64
	trail      []ccn.Hop
	failure    string
}

// Serve answers the request in x.
func (e *Edge) Serve(x *Exchange) {
	x.progress = progress{id: rand.Uint64(), began: time.Now(), logged: e.Access != nil}
	x.readFields()
	switch {
	case e.Tracker != nil && strings.HasPrefix(x.Target, tracker.SteeringPath):
		e.steer(x)
	case !e.resolveName(x) || e.cutOver(x) || !e.admit(x):
	case x.isPreflight() && (x.allows(x.Method) || len(x.service.CORS) > 0):
		e.preflight(x)
	case !x.allows(x.Method):
		x.ownFields = append(append(append(x.ownFields[:0], "Allow: "...), strings.Join(x.service.Methods, ", ")...), "\r\n"...)
		e.refuse(x, http.StatusMethodNotAllowed, "this service does not take that method", x.ownFields)
	case x.service.Fallback != "" && e.Tracker != nil && e.Tracker.Retired():
		e.fallBack(x)
	case e.rewritesFor(x):
		e.serveManifest(x)
	case !e.servesMedia && !x.rule.Pass: // Cookies would not follow to an edge.
		e.redirect(x)
	case !e.load.begin():
		e.shedRequest(x)
	default:
		defer e.load.end()
		e.deliver(x)
	}
	x.visit.Leave()
	e.noteView(x)
	e.metrics.firstByte.Observe(x.headerTime.Seconds())
	if e.metrics.requests[x.outcome.kind].Inc(); x.logged {
		e.logAccess(x)
	}
}

// Begin is the Responder's, and takes note for the log.
func (x *Exchange) Begin(status int, length int64, fields ccn.Header, own []byte) {
	if status/100 == 3 && status != http.StatusNotModified && x.service != nil {
		fields = x.carryThrough(fields)
	}
	if x.status, x.headerTime = status, time.Since(x.began); x.logged {
		own = fmt.Appendf(own, "X-Request-ID: %016x\r\n", x.id)
	}
	x.Responder.Begin(status, length, fields, own)
}

func (e *Edge) count(x *Exchange, from source, n int) {
	x.bytes[from] += int64(n)
	e.metrics.bytes[from].Add(float64(n))
}

func (x *Exchange) allows(method string) bool {
	return x.service.Allows(method) || x.rule.Pass && !x.isKey
}

func (x *Exchange) reads() bool { return x.Method == http.MethodGet || x.Method == http.MethodHead }

func (x *Exchange) readFields() {
	for name, value := range x.Header.All() {
		switch {
		case ccn.SameName(name, "Authorization"):
			x.authorized = true
		case ccn.SameName(name, "Origin"):
			x.site = value
		case cmcd.IsField(name):
			if x.hasCMCD = true; ccn.SameName(name, "CMCD-Request") {
				x.cmcdRequest = value
			}
		default:
			x.query.Note(name, value)
		}
	}
}

// view returns b as a string, which is valid until b changes.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
