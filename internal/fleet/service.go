package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

func (c *checker) checkServices() {
	if len(c.Services) == 0 {
		c.fault("services", "there is nothing to serve; add \"services: [{name: vod, origins: [URL]}]\"")
	}
	names, places := map[string]string{}, map[string]string{}
	for i := range c.Services {
		s, at := &c.Services[i], fmt.Sprintf("services[%d]", i)
		c.checkName(at, "service", s.Name, names)
		c.checkPlace(s, at, places)
		c.checkOriginSide(s, at)
		c.checkRules(s, at)
		c.checkAccess(s, at+".access")
		c.checkPathRules(s, at)
	}
}

// checkFolder returns a public path with its final slash.
func (c *checker) checkFolder(at, path string) string {
	folder := strings.TrimSuffix(path, "/") + "/"
	if ccn.Name(folder).Check() != nil || strings.ContainsAny(folder, "?*") {
		c.fault(at, "%q is no URL path; write a folder that starts with \"/\", as in /vod/", path)
	}
	return folder
}

func (c *checker) checkPlace(s *Service, at string, taken map[string]string) {
	s.Path = c.checkFolder(at+".path", s.Path)
	for i, host := range s.Hosts {
		if s.Hosts[i] = strings.TrimSuffix(strings.ToLower(host), "."); s.Hosts[i] == "" || !hostName.MatchString(host) {
			c.fault(at+".hosts", "%q is no host name; write one without scheme or port, as in tv.example.net", host)
		}
	}
	hosts := s.Hosts
	if len(hosts) == 0 {
		hosts = []string{""}
	}
	for _, host := range hosts {
		if other, used := taken[host+s.Path]; used {
			c.fault(at+".path", "%s is already where service %s is; give each service its own path or hosts", host+s.Path, other)
		}
		taken[host+s.Path] = s.Name
	}
}

func (c *checker) checkRules(s *Service, at string) {
	if len(s.IgnoreQuery) > 0 && len(s.KeepQuery) > 0 {
		c.fault(at+".keep_query", "keep_query already ignores all other parameters; remove ignore_query")
	}
	if c.given(at+".keep_query") && len(s.KeepQuery) == 0 {
		c.fault(at+".keep_query", "keep_query is empty; remove it to keep all parameters, or write ignore_query: [\"*\"] to keep none")
	}
	c.checkParameters(at+".keep_query", s.KeepQuery)
	if !slices.Equal(s.IgnoreQuery, []string{"*"}) {
		c.checkParameters(at+".ignore_query", s.IgnoreQuery)
	}
	for i, site := range s.CORS {
		if u, err := parseWebURL(site); site != "*" && (err != nil || strings.Contains(site, "*") || strings.Trim(u.Path, "/") != "") {
			c.fault(at+".cors", "%q is no site; write each in full, as in https://tv.example.net, or \"*\" for all", site)
		} else if site != "*" {
			s.CORS[i] = SiteOf(site)
		}
	}
	for i, path := range s.Live {
		if s.Live[i] = c.checkFolder(at+".live", path); !strings.HasPrefix(s.Live[i], s.Path) {
			c.fault(at+".live", "%s is not in service %s; name a folder under %s", path, s.Name, s.Path)
		}
	}
	if s.MaxTTL > 0 && max(s.MinTTL, s.DefaultTTL) > s.MaxTTL {
		c.fault(at+".max_ttl", "max_ttl is shorter than min_ttl or default_ttl; raise it")
	}
	for _, key := range []string{"default_ttl", "max_ttl", "timeout", "connect_timeout"} {
		value := map[string]Duration{"default_ttl": s.DefaultTTL, "max_ttl": s.MaxTTL, "timeout": s.Timeout, "connect_timeout": s.ConnectTimeout}[key]
		if c.given(at+"."+key) && value == 0 {
			c.fault(at+"."+key, "%s cannot be zero; write at least 1ms, or leave it out", key)
		}
	}
	if time.Duration(s.Timeout) > ccn.DefaultLifetime {
		c.fault(at+".timeout", "a request waits %v in all; make timeout no longer", ccn.DefaultLifetime)
	}
	if s.ReadAhead != nil && *s.ReadAhead < 0 {
		c.fault(at+".read_ahead", "read_ahead is a number of segments a second; write 0 for none")
	}
}

func (c *checker) checkParameters(path string, names []string) {
	for i, name := range names {
		if strings.ContainsAny(name, "*&=, ") {
			c.fault(fmt.Sprintf("%s[%d]", path, i), "%q is no query parameter; write each name in full, as in [utm_source, utm_medium]", name)
		}
	}
}

func (c *checker) checkTokens(path, kind string, tokens []string) {
	for i, token := range tokens {
		if !httpguts.ValidHeaderFieldName(token) {
			c.fault(fmt.Sprintf("%s[%d]", path, i), "%q is no %s; list them with commas between, or write \"*\" for all", token, kind)
		}
	}
}

// Lifetimes returns the service's rules for them.
func (s *Service) Lifetimes() httpcache.Lifetimes {
	return httpcache.Lifetimes{
		Default: time.Duration(s.DefaultTTL), Min: time.Duration(s.MinTTL), Max: time.Duration(s.MaxTTL),
		StaleWhileRevalidate: time.Duration(s.StaleWhileRevalidate), StaleIfError: time.Duration(s.StaleIfError),
	}
}

// NamesBy reports whether a query parameter is part of an object's name, and so
// reaches the origin. Those of LL-HLS are, but for a bucket, and CMCD and our own never are.
func (s *Service) NamesBy(parameter string) bool {
	switch {
	case s.S3 != nil: // To a bucket, a parameter is a command.
		return false
	case parameter == "CMCD" || parameter == KeyMark || slices.Contains(s.Access.ForwardQuery, parameter):
		return false
	case parameter == TokenParameter && len(s.Access.Keys) > 0:
		return false
	case strings.HasPrefix(parameter, "_HLS_"):
		return true
	case len(s.KeepQuery) > 0:
		return slices.Contains(s.KeepQuery, parameter)
	}
	return !slices.Contains(s.IgnoreQuery, parameter) && !slices.Contains(s.IgnoreQuery, "*")
}
