// Package edge serves players.
//
// An Edge holds the serving logic, in terms of a Request and a Responder. A
// Server adapts HTTP/1.1 connections to those.
package edge

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"unsafe"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/tracker"
)

// A Request is a viewer's. Its strings and its body point into the connection's
// buffers: whatever outlives the response must be a copy.
type Request struct {
	Method, Target string
	Host           string
	Header         ccn.Header
	Body           []byte
	Viewer         netip.Addr
}

// A Responder writes one response.
type Responder interface {
	// Begin prepares the header: the object's fields, then lines of our own. It
	// is sent with the first bytes. Until then, another Begin replaces it.
	Begin(status int, length int64, fields ccn.Header, own []byte)
	// Started reports whether any of the response has been sent.
	Started() bool
	// Flush sends the header, if that is still waiting.
	Flush() error
	// Write sends bytes of the body at once.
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
	Tracker   *tracker.Tracker // Nil without that role.
	Log       *slog.Logger
	Metrics   prometheus.Registerer
}

// An Edge answers players' requests, for a node that is an edge, a tracker or both.
type Edge struct {
	Config
	services    []*service // Longest path first.
	servesMedia bool
	statusLine  string   // The start of our Cache-Status line.
	ownSites    []string // The web origins of the fleet's trackers.
	unshareable *nameSet
	metrics     metrics
	complaints  complaints
}

type service struct {
	*fleet.Service
	prefix string // Of its objects' names.
	extra  httpcache.Extra
}

// New returns an Edge.
func New(config Config) *Edge {
	e := &Edge{
		Config: config, servesMedia: config.Node.Is(fleet.Edge), statusLine: statusLine(config.Node.Name),
		ownSites: trackerSites(config.Fleet), unshareable: newNameSet(), metrics: newMetrics(config.Metrics),
	}
	for i, s := range config.Fleet.Services {
		e.services = append(e.services, &service{&config.Fleet.Services[i], ccn.ServicePrefix(s.Name), s.Headers})
	}
	slices.SortFunc(e.services, func(a, b *service) int { return cmp.Compare(len(b.Path), len(a.Path)) })
	return e
}

// An Exchange is a request and the means to answer it. A connection uses the
// same one again and again, so that a hit allocates nothing.
type Exchange struct {
	Request
	Responder

	service    *service
	name       ccn.Name // Points into nameBuffer.
	query      httpcache.Query
	origin     string // The Origin field.
	authorized bool
	outcome    outcome

	nameBuffer, ownFields []byte
	parts                 [httpcache.MaxRanges]httpcache.Range
	stored                contentstore.Chunk
}

// Serve answers the request in x.
func (e *Edge) Serve(x *Exchange) {
	x.outcome = outcome{}
	x.readFields()
	switch {
	case !e.resolveName(x):
	case !x.service.Allows(x.Method):
		x.ownFields = append(append(append(x.ownFields[:0], "Allow: "...), strings.Join(x.service.Methods, ", ")...), "\r\n"...)
		e.refuse(x, http.StatusMethodNotAllowed, "this service does not take that method", x.ownFields)
	case e.Tracker != nil && x.reads() && e.Tracker.Rewrites(x.name):
		e.serveManifest(x)
	case !e.servesMedia && x.Method != http.MethodOptions: // Browsers follow no redirect of a preflight.
		e.redirect(x)
	default:
		e.deliver(x)
	}
	e.metrics.requests[x.outcome.kind].Inc()
}

func (x *Exchange) reads() bool { return x.Method == http.MethodGet || x.Method == http.MethodHead }

func (x *Exchange) readFields() {
	x.query, x.origin, x.authorized = httpcache.Query{}, "", false
	for name, value := range x.Header.All() {
		switch {
		case ccn.SameName(name, "Authorization"):
			x.authorized = true
		case ccn.SameName(name, "Origin"):
			x.origin = value
		default:
			x.query.Note(name, value)
		}
	}
}

// resolveName finds the service and the object's name, or refuses the request.
func (e *Edge) resolveName(x *Exchange) bool {
	if !strings.HasPrefix(x.Target, "/") {
		// The host of an absolute target means no more than Host does.
		_, rest, _ := strings.Cut(x.Target, "://")
		if slash := strings.IndexAny(rest, "/?"); slash >= 0 && rest[slash] == '/' {
			x.Target = rest[slash:]
		}
	}
	path, query, hasQuery := strings.Cut(x.Target, "?")
	i := slices.IndexFunc(e.services, func(s *service) bool { return strings.HasPrefix(path, s.Path) })
	if i < 0 {
		e.refuse(x, http.StatusNotFound, "no service has this path", nil)
		return false
	}
	x.service = e.services[i]
	x.nameBuffer = append(append(x.nameBuffer[:0], x.service.prefix...), path[len(x.service.Path):]...)
	if hasQuery {
		x.nameBuffer = appendQuery(x.nameBuffer, query)
	}
	x.name = ccn.Name(view(x.nameBuffer))
	switch err := x.name.Check(); {
	case len(x.name) > ccn.MaxNameSize:
		e.refuse(x, http.StatusRequestURITooLong, err.Error(), nil)
	case err != nil:
		e.refuse(x, http.StatusBadRequest, err.Error(), nil)
	default:
		return true
	}
	return false
}

// appendQuery leaves out CMCD, which differs for every request, and keeps all
// other bytes.
func appendQuery(name []byte, query string) []byte {
	separator := byte('?')
	for parameter := range strings.SplitSeq(query, "&") {
		if !strings.HasPrefix(parameter, "CMCD=") {
			name, separator = append(append(name, separator), parameter...), '&'
		}
	}
	return name
}

// view returns b as a string, which is valid until b changes.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
