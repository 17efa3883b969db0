package fleet

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/http/httpguts"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// A Bucket says that a service's origins speak S3, and how to sign requests for them.
type Bucket struct {
	Region       string `json:"region" yaml:"region"`
	AccessKey    Secret `json:"-" yaml:"access_key"`
	SecretKey    Secret `json:"-" yaml:"secret_key"`
	SessionToken Secret `json:"-" yaml:"session_token,omitempty"`
	// MissingIs404 is for keys that may not list the bucket, to which S3 denies
	// access to an object that does not exist.
	MissingIs404 bool `json:"missing_is_404,omitempty" yaml:"missing_is_404,omitempty"`
}

// An Alias is another name for a service's origins: the URL of a folder, or a host
// that has their paths under both schemes.
type Alias string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Alias) UnmarshalText(text []byte) error {
	if strings.Contains(string(text), "://") {
		return (*Origin)(a).UnmarshalText(text)
	}
	if *a = Alias(strings.ToLower(string(text))); !isHost(string(*a)) {
		return fmt.Errorf("%q is neither host nor URL; write one as in cdn2.example.net or https://cdn2.example.net/video/", text)
	}
	return nil
}

// below is Origin.below for the alias of an origin.
func (a Alias) below(o Origin, absolute string) (rest string, ok bool) {
	if strings.HasSuffix(string(a), "/") {
		return Origin(a).below(absolute)
	}
	scheme, _, _ := strings.Cut(SiteOf(absolute), ":")
	if scheme != "http" && scheme != "https" {
		return "", false
	}
	_, path := splitSite(string(o))
	return Origin(scheme + "://" + string(a) + path).below(absolute)
}

// A HostPattern is a host, or after "*." all the hosts of a domain. Without a port,
// it stands for the scheme's own.
type HostPattern string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *HostPattern) UnmarshalText(text []byte) error {
	*p = HostPattern(strings.ToLower(string(text)))
	host, wild := strings.CutPrefix(string(*p), "*.")
	name, _, _ := strings.Cut(host, ":")
	if !isHost(host) || wild && (!strings.Contains(strings.Trim(name, "."), ".") || strings.Trim(name, "0123456789.") == "") {
		return fmt.Errorf("%q is no host; write one without scheme or path, as in cdn2.example.net, cdn2.example.net:8443 or \"*.cdn.example.net\"", text)
	}
	return nil
}

func (p HostPattern) fits(u *url.URL) bool {
	domain, wild := strings.CutPrefix(string(p), "*")
	_, want, _ := strings.Cut(SiteOf(u.Scheme+"://"+domain), "://")
	_, host, _ := strings.Cut(SiteOf(u.Scheme+"://"+u.Host), "://")
	return host == want || wild && strings.HasSuffix(host, want) && isHost(host)
}

// isHost reports whether text is a name or an address, with or without a port.
func isHost(text string) bool {
	var withPort Address
	return text != "" && text[0] != ':' && (withPort.UnmarshalText([]byte(text)) == nil || withPort.UnmarshalText([]byte(text+":80")) == nil)
}

// Follows reports whether a PoP may follow a redirect from one URL to another.
func (s *Service) Follows(from, to *url.URL) bool {
	return (to.Scheme == "https" || to.Scheme == "http" && from.Scheme == "http") && to.User == nil &&
		slices.ContainsFunc(s.FollowRedirects, func(p HostPattern) bool { return p.fits(to) })
}

// Below returns what follows one of the service's origins, by any of its names, in
// an absolute URL.
func (s *Service) Below(absolute string) (rest string, ok bool) {
	for _, origin := range s.Origins {
		if rest, ok := origin.below(absolute); ok {
			return rest, true
		}
		if rest, ok := origin.at(s.OriginHost).below(absolute); ok && s.OriginHost != "" {
			return rest, true
		}
	}
	for _, alias := range s.Aliases {
		for _, origin := range s.Origins {
			if rest, ok := alias.below(origin, absolute); ok {
				return rest, true
			}
		}
	}
	return "", false
}

// Source returns what a head remembers of the origin that gave or last confirmed it.
func (s *Service) Source(o Origin) uint64 { return xxh3.HashString(string(o)+s.OriginHost) | 1 }

// originFiles returns the files that a PoP reads for the service.
func (s *Service) originFiles() (files []string) {
	if s.OriginCA != "" {
		files = append(files, s.OriginCA)
	}
	secrets := slices.Sorted(maps.Values(s.OriginHeaders))
	if s.S3 != nil {
		secrets = append(secrets, s.S3.AccessKey, s.S3.SecretKey, s.S3.SessionToken)
	}
	for _, secret := range secrets {
		files = append(files, secret.Files()...)
	}
	return files
}

var readingMethods = []string{http.MethodGet, http.MethodHead, http.MethodOptions}

func (c *checker) checkOriginSide(s *Service, at string) {
	if len(s.Origins) == 0 {
		c.fault(at+".origins", "service %s has no origin; add \"origins: [URL]\"", s.Name)
	}
	if len(s.Methods) == 0 {
		s.Methods = slices.Clone(readingMethods)
	}
	for j := range s.Methods {
		s.Methods[j] = strings.ToUpper(s.Methods[j])
	}
	c.checkTokens(at+".methods", "method", s.Methods)
	c.checkTokens(at+".headers", "header name", s.Headers)
	if !httpguts.ValidHostHeader(s.OriginHost) {
		c.fault(at+".origin_host", "%q is no host; write one as in bucket.example.net", s.OriginHost)
	}
	c.checkOriginHeaders(s, at+".origin_headers")
	if s.S3 != nil {
		c.checkBucket(s, at)
	}
}

func (c *checker) checkOriginHeaders(s *Service, at string) {
	for _, name := range slices.Sorted(maps.Keys(s.OriginHeaders)) {
		value := s.OriginHeaders[name]
		switch field := ccn.Header("").With(name, string(value)); {
		case field == "":
			c.fault(at, "the origin header %.20q has a name or a value that HTTP does not allow; write \"Name: value\" on one line", name)
		case httpcache.EndToEnd(field) == "" || ccn.SameName(name, "Range"):
			c.fault(at, "the origin header %s is written for each request; remove it, and for Host use origin_host", name)
		case s.S3 != nil && ccn.HasName([]string{"Authorization", "X-Amz-Date", "X-Amz-Content-Sha256", "X-Amz-Security-Token"}, name):
			c.fault(at, "the origin header %s is part of the signature that s3 makes; remove it", name)
		case value != "":
			c.checkSecret(at, value)
		}
	}
}

func (c *checker) checkBucket(s *Service, at string) {
	b := s.S3
	if !validName.MatchString(b.Region) {
		c.fault(at+".s3.region", "s3 needs the bucket's region; write it as in \"region: eu-west-3\", or us-east-1 for a server that has none")
	}
	if b.AccessKey == "" || b.SecretKey == "" {
		c.fault(at+".s3", "s3 needs access_key and secret_key; write each as in \"${env:NAME}\" or \"${file:PATH}\", in quotes")
		return
	}
	c.checkSecret(at+".s3.access_key", b.AccessKey)
	c.checkSecret(at+".s3.secret_key", b.SecretKey)
	if c.given(at + ".s3.session_token") {
		c.checkSecret(at+".s3.session_token", b.SessionToken)
	}
	if slices.ContainsFunc(s.Methods, func(method string) bool { return !slices.Contains(readingMethods, method) }) {
		c.fault(at+".methods", "a bucket is only read; list no method but GET, HEAD and OPTIONS")
	}
	if len(s.Headers) > 0 {
		c.fault(at+".headers", "a bucket gets no more of viewers' fields, as they could be commands; remove headers")
	}
	if len(s.KeepQuery) > 0 {
		c.fault(at+".keep_query", "a bucket gets no query, as it could be a command; remove keep_query")
	}
	if len(s.CarryQuery) > 0 && s.Access.AuthRequest == "" {
		c.fault(at+".carry_query", "a bucket gets no query, so nothing would check these parameters; add auth_request, or remove carry_query")
	}
}
