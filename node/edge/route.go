package edge

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/node/edge/gate"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

type service struct {
	*fleet.Service
	prefix     string // Of its objects' names.
	publicPath string
	extra      httpcache.Extra
	live       []string // Prefixes of names.
	readAhead  *rate.Limiter

	toldElsewhere rate.Sometimes
	gate          *gate.Gate // Nil lets everybody in.
	carried       []string   // The parameters that a manifest's URL hands on.
}

// A route is a place where a service is found. Without a host, it is on all.
type route struct {
	host, path string
	*service
}

// routes are in the order in which they are tried.
type routes []route

func routesOf(f *fleet.Fleet, gates map[string]*gate.Gate) routes {
	var kept, byHost, anywhere []route
	for i := range f.Services {
		s := &service{Service: &f.Services[i], prefix: ccn.ServicePrefix(f.Services[i].Name), publicPath: f.Services[i].EdgePath(), extra: f.Services[i].Headers}
		s.readAhead, s.gate, s.carried = newReadAheadLimit(s.ReadAhead), gates[s.Name], slices.Concat(s.CarryQuery, s.Access.ForwardQuery)
		s.toldElsewhere.Interval = elsewhereInterval
		for _, path := range s.Live {
			s.live = append(s.live, s.prefix+path[len(s.Path):])
		}
		for _, host := range s.Hosts {
			byHost = append(byHost, route{host, s.Path, s})
		}
		if len(s.Hosts) > 0 {
			kept = append(kept, route{"", s.EdgePath(), s})
		} else {
			anywhere = append(anywhere, route{"", s.Path, s})
		}
	}
	longestFirst := func(a, b route) int { return cmp.Compare(len(b.path), len(a.path)) }
	slices.SortStableFunc(byHost, longestFirst)
	slices.SortStableFunc(anywhere, longestFirst)
	return slices.Concat(kept, byHost, anywhere)
}

func (rs routes) find(host, path string) *route {
	for i := range rs {
		if r := &rs[i]; strings.HasPrefix(path, r.path) && (r.host == "" || strings.EqualFold(r.host, hostName(host))) {
			return r
		}
	}
	return nil
}

func hostName(host string) string {
	name, _, _ := strings.Cut(host, ":")
	return strings.TrimSuffix(name, ".")
}

var (
	errNoService = errors.New("no service has this host and path")
	errCarried   = errors.New("the path starts with " + carryPath + " but is not as a manifest gave it")
)

// resolveName finds the service and the object's name, or refuses the request.
func (e *Edge) resolveName(x *Exchange) bool {
	switch err := e.routes.resolve(x); {
	case err == nil:
		return true
	case errors.Is(err, errNoService):
		e.refuse(x, http.StatusNotFound, err.Error(), nil)
	case errors.Is(err, ccn.ErrNameTooLong):
		e.refuse(x, http.StatusRequestURITooLong, err.Error(), nil)
	default:
		e.refuse(x, http.StatusBadRequest, err.Error(), nil)
	}
	return false
}

// Names finds the names of objects as requests for them do.
type Names struct{ routes routes }

// NamesOf returns the Names of a fleet.
func NamesOf(f *fleet.Fleet) Names { return Names{routesOf(f, nil)} }

// Of returns the name of what a player would get by a path on a host.
func (n Names) Of(host, target string) (ccn.Name, error) {
	x := &Exchange{Host: host, Target: target}
	err := n.routes.resolve(x)
	return x.name, err
}

// resolve sets a request's route and name, and leaves its target in the usual form.
func (rs routes) resolve(x *Exchange) (err error) {
	if !strings.HasPrefix(x.Target, "/") {
		// The host of an absolute target means no more than Host does.
		_, rest, _ := strings.Cut(x.Target, "://")
		if slash := strings.IndexAny(rest, "/?"); slash >= 0 && rest[slash] == '/' {
			x.Host, x.Target = rest[:slash], rest[slash:]
		}
	}
	var parameters string
	whole := x.Target
	x.token, x.Target = cutPrefix(x.Target, TokenPath)
	parameters, x.Target = cutPrefix(x.Target, carryPath)
	x.carried = whole[:len(whole)-len(x.Target)]
	path, _, _ := strings.Cut(x.Target, "?")
	if x.route = rs.find(x.Host, path); x.route == nil {
		return errNoService
	}
	if x.service = x.route.service; len(x.service.Access.Keys) > 0 {
		if x.takeToken(); !strings.HasPrefix(x.Target, x.route.path) {
			return errNoService
		}
	}
	if parameters != "" {
		var restored string
		if restored, x.targetBuffer, err = x.service.restore(x.targetBuffer, parameters, x.Target); err != nil {
			return errCarried
		}
		x.Target = restored
	}
	x.nameBuffer, x.cmcd = x.route.appendName(x.nameBuffer[:0], x.Target)
	x.name = ccn.Name(view(x.nameBuffer))
	if len(x.service.Rules) > 0 {
		x.rule = x.service.RuleFor(x.name)
	}
	if _, query, _ := strings.Cut(x.Target, "?"); query != "" && !x.rule.Pass && !x.service.ShareKeys && hasKey(query, fleet.KeyMark) {
		x.rule.Pass, x.isKey = true, true
	}
	return cmp.Or(x.name.Check(), x.checkForwarded())
}

// appendName appends the name for a target on this route, and returns the value
// of its CMCD parameter. The parameters that stay keep their bytes and their order.
func (r *route) appendName(name []byte, target string) (_ []byte, cmcd string) {
	path, query, hasQuery := strings.Cut(target, "?")
	if name = append(append(name, r.prefix...), path[len(r.path):]...); !hasQuery {
		return name, ""
	}
	separator := byte('?')
	for parameter := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(parameter, "="); r.NamesBy(key) {
			name, separator = append(append(name, separator), parameter...), '&'
		} else if key == "CMCD" {
			cmcd = value
		}
	}
	return name, cmcd
}

// related returns the name that a reference leads to from the request, if it
// stays on this host and in this service.
func (e *Edge) related(x *Exchange, reference string) (ccn.Name, bool) {
	target := manifest.Resolve("http://"+x.Host+x.carried+x.Target, reference)
	rest, onHost := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(target, "http://"), "https://"), x.Host+"/")
	other := &Exchange{Host: x.Host, Target: "/" + rest}
	if !onHost || e.routes.resolve(other) != nil || other.service != x.service || other.rule.Pass && !x.rule.Pass {
		return "", false
	}
	return other.name, true
}

// viewer returns who asks, and whether over HTTPS. Forwarding fields count only as
// far back as they were written by the node's listed proxies.
func (e *Edge) viewer(x *Exchange) (address netip.Addr, secure bool) {
	trusted := func(a netip.Addr) bool {
		return slices.ContainsFunc(e.Node.Proxies, func(p fleet.Prefix) bool { return p.Contains(a.WithZone("")) })
	}
	if address, secure = x.Peer, x.Secure; !trusted(address) {
		return address, secure
	}
	if _, scheme := cutLast(x.Header.Get("X-Forwarded-Proto")); scheme != "" {
		secure = strings.EqualFold(scheme, "https")
	}
	for hops := x.Header.Get("X-Forwarded-For"); hops != "" && trusted(address); {
		var hop string
		hops, hop = cutLast(hops)
		if colon := strings.LastIndexByte(hop, ':'); strings.Contains(hop, "]:") || colon >= 0 && colon == strings.IndexByte(hop, ':') {
			hop = hop[:colon] // It has a port.
		}
		earlier, err := netip.ParseAddr(strings.Trim(hop, "[]"))
		if err != nil {
			break
		}
		address = earlier.Unmap()
	}
	return address, secure
}

// cutLast takes the last item off a list.
func cutLast(list string) (rest, item string) {
	comma := strings.LastIndexByte(list, ',')
	return list[:max(comma, 0)], strings.TrimSpace(list[comma+1:])
}

// appendSite appends the scheme and host by which the viewer reached this node. Its
// url says more where that has the same host: a proxy may add TLS, or a path.
func (e *Edge) appendSite(site []byte, x *Exchange, secure bool) []byte {
	_, own, _ := strings.Cut(e.Node.URL, "://")
	ownHost, _, _ := strings.Cut(own, "/")
	switch {
	case x.Host == "" || !httpguts.ValidHostHeader(x.Host) || strings.EqualFold(x.Host, ownHost) && (!secure || strings.HasPrefix(e.Node.URL, "https:")):
		return append(site, e.Node.PlayerURL(secure)...)
	case secure:
		return append(append(site, "https://"...), x.Host...)
	}
	return append(append(site, "http://"...), x.Host...)
}
