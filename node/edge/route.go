package edge

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

type service struct {
	*fleet.Service
	prefix    string // Of its objects' names.
	extra     httpcache.Extra
	live      []string // Prefixes of names.
	readAhead *rate.Limiter
}

// A route is a place where a service is found. Without a host, it is on all.
type route struct {
	host, path string
	*service
}

// routesOf returns the routes in the order in which they are tried.
func routesOf(f *fleet.Fleet) []route {
	var kept, byHost, anywhere []route
	for i := range f.Services {
		s := &service{Service: &f.Services[i], prefix: ccn.ServicePrefix(f.Services[i].Name), extra: f.Services[i].Headers}
		s.readAhead = newReadAheadLimit(s.ReadAhead)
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

func (e *Edge) routeFor(host, path string) *route {
	for i := range e.routes {
		if r := &e.routes[i]; strings.HasPrefix(path, r.path) && (r.host == "" || strings.EqualFold(r.host, hostName(host))) {
			return r
		}
	}
	return nil
}

func hostName(host string) string {
	name, _, _ := strings.Cut(host, ":")
	return strings.TrimSuffix(name, ".")
}

// resolveName finds the service and the object's name, or refuses the request.
func (e *Edge) resolveName(x *Exchange) bool {
	if _, rest, absolute := strings.Cut(x.Target, "://"); !strings.HasPrefix(x.Target, "/") && absolute {
		// The host of an absolute target means no more than Host does.
		if slash := strings.IndexAny(rest, "/?"); slash >= 0 && rest[slash] == '/' {
			x.Host, x.Target = rest[:slash], rest[slash:]
		}
	}
	path, _, _ := strings.Cut(x.Target, "?")
	if x.route = e.routeFor(x.Host, path); x.route == nil {
		e.refuse(x, http.StatusNotFound, "no service has this host and path", nil)
		return false
	}
	x.service = x.route.service
	x.nameBuffer, x.cmcd = x.route.appendName(x.nameBuffer[:0], x.Target)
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
	target := manifest.Resolve("http://"+x.Host+x.Target, reference)
	rest, onHost := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(target, "http://"), "https://"), x.Host+"/")
	path, _, _ := strings.Cut("/"+rest, "?")
	r := e.routeFor(x.Host, path)
	if !onHost || r == nil || r.service != x.service {
		return "", false
	}
	name, _ := r.appendName(nil, "/"+rest)
	return ccn.Name(name), ccn.Name(name).Check() == nil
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
	if schemes := httpcache.List(x.Header.Get("X-Forwarded-Proto")); len(schemes) > 0 {
		secure = strings.EqualFold(schemes[len(schemes)-1], "https")
	}
	for _, hop := range slices.Backward(strings.Split(x.Header.Get("X-Forwarded-For"), ",")) {
		hop = strings.TrimSpace(hop)
		earlier, err := netip.ParseAddr(strings.Trim(hop, "[]"))
		if withPort, portErr := netip.ParseAddrPort(hop); portErr == nil {
			earlier, err = withPort.Addr(), nil
		}
		if err != nil || !trusted(address) {
			break
		}
		address = earlier.Unmap()
	}
	return address, secure
}
