package pop

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// maxRedirects limits those that are followed for one request.
const maxRedirects = 5

var redirectStatuses = []int{
	http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}

// follow goes where the service's redirects may be followed, and returns the last
// response, with a Location that is fit for the viewer.
func (s *service) follow(ctx context.Context, r request, resp *response, by time.Time) (*response, error) {
	for hops := 0; ; hops++ {
		from, to := resp.leads()
		if to == nil {
			return resp, nil
		}
		if !slices.Contains(redirectStatuses, resp.StatusCode) || !s.goesOn(r, from, to) {
			s.relocate(r, resp, to, hops > 0)
			return resp, nil
		}
		if resp.drain(); hops == maxRedirects {
			return nil, fmt.Errorf("%s: more than %d redirects", from.Host, maxRedirects)
		}
		next, err := s.roundTrip(ctx, s.elsewhere, &http.Request{Method: r.method, URL: to, Header: s.harmlessFields(r)}, by)
		if err != nil {
			return nil, fmt.Errorf("after a redirect to %w", err)
		}
		if !mirrors(to, r.Name) {
			next.place = to.EscapedPath()
		}
		if next.place != "" && httpcache.IsManifest(r.Name, ccn.HeaderOf(next.Header)) { // Only its type has shown it.
			_ = next.Body.Close()
			resp.Body, resp.ContentLength = http.NoBody, 0
			s.relocate(r, resp, to, hops > 0)
			return resp, nil
		}
		inherit(next.Header, resp.Header)
		resp = next
	}
}

// leads returns the URL that was asked for and that of the response's Location, if it has one.
func (r *response) leads() (from, to *url.URL) {
	location, asked := r.Header.Get("Location"), r.Request.URL
	if location == "" {
		return nil, nil
	}
	from, err := url.Parse(asked.Scheme + "://" + asked.Host + strings.TrimPrefix(asked.RequestURI(), asked.Scheme+"://"+asked.Host))
	if err == nil {
		to, _ = from.Parse(location)
	}
	return from, to
}

// goesOn reports whether the PoP follows a redirect, and not the viewer.
func (s *service) goesOn(r request, from, to *url.URL) bool {
	rest, inService := s.Below(to.String())
	switch {
	case !s.Follows(from, to) || r.method != http.MethodGet && r.method != http.MethodHead || len(r.Body) > 0 || s.RuleFor(r.Name).Pass:
		return false
	case inService:
		// Another object of the service has its own name in the fleet.
		return hasPath(r.Name, rest) && fleet.SiteOf(to.String()) != fleet.SiteOf(from.String())
	}
	// A player resolves a manifest's URLs against where it believes the manifest to be.
	return mirrors(to, r.Name) || !httpcache.IsManifest(r.Name, "")
}

// pathOf returns what follows the service in a name, without the query.
func pathOf(name ccn.Name) string {
	_, path := ccn.Name(name.Path()).Split()
	return path
}

// hasPath reports whether a name has the path of what follows an origin in a URL.
func hasPath(name ccn.Name, rest string) bool { return pathOf(name) == ccn.Name(rest).Path() }

// mirrors reports whether a URL ends in the path of a name, as on a server that has the same tree.
func mirrors(u *url.URL, name ccn.Name) bool {
	path, err := url.PathUnescape(pathOf(name))
	return err == nil && strings.HasSuffix(u.Path, "/"+path)
}

// isOrigin reports whether a URL is on the site of an origin, and not of an alias.
func (s *service) isOrigin(u *url.URL) bool {
	site := fleet.SiteOf(u.String())
	return slices.ContainsFunc(s.origins, func(o *origin) bool {
		return site == fleet.SiteOf(o.String()) || site == fleet.SiteOf(o.Scheme+"://"+s.OriginHost)
	})
}

// relocate rewrites a Location within the service, which would take the viewer past
// the cache or to a host that only the PoP can reach. A redirect to the same object
// on an alias stays, as in the fleet it would lead to itself.
func (s *service) relocate(r request, resp *response, to *url.URL, followed bool) {
	rest, inService := s.Below(to.String())
	circular := hasPath(r.Name, rest) && !s.isOrigin(to)
	if inService && !circular && !strings.HasPrefix(s.EdgePath()+rest, "//") {
		resp.Header.Set("Location", s.EdgePath()+rest)
	} else if followed {
		resp.Header.Set("Location", to.String())
	}
}

// inherit keeps what a redirect led to from being shared more widely than the redirect.
func inherit(h, redirect http.Header) {
	for _, vary := range redirect.Values("Vary") {
		h.Add("Vary", vary)
	}
	switch httpcache.ForbidsSharing(ccn.HeaderOf(redirect)) {
	case "":
	case "no-store":
		h.Add("Cache-Control", "no-store")
	default:
		h.Add("Cache-Control", "private")
	}
}
