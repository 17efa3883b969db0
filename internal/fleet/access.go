package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// TokenParameter holds the token of a signed URL, as RFC 9246 names it.
const TokenParameter = "URISigningPackage"

// Access says who may use a service. A request must pass every check that is set.
type Access struct {
	Allow []Prefix `json:"allow,omitempty" yaml:"allow,omitempty,flow"`
	// These limit each viewer, at each node.
	RequestsPerSecond int `json:"requests_per_second,omitempty" yaml:"requests_per_second,omitempty"`
	RequestsAtOnce    int `json:"requests_at_once,omitempty" yaml:"requests_at_once,omitempty"`

	// Keys are those of signed URLs. The first signs.
	Keys []SigningKey `json:"keys,omitempty" yaml:"keys,omitempty"`

	// AuthRequest is the URL of the operator's own check, whose answer holds for
	// AuthTTL, and for one URL or, by AuthScope, for a folder.
	AuthRequest string   `json:"-" yaml:"auth_request,omitempty"`
	AuthTTL     Duration `json:"auth_ttl,omitempty" yaml:"auth_ttl,omitempty"`
	AuthScope   string   `json:"auth_scope,omitempty" yaml:"auth_scope,omitempty"`
	// ForwardQuery is parameters that reach the origin, but are no part of the name.
	ForwardQuery []string `json:"forward_query,omitempty" yaml:"forward_query,omitempty,flow"`
}

// A SigningKey is a secret for HMAC, or a key in PEM.
type SigningKey struct {
	ID     string `json:"id" yaml:"id"`
	Secret Secret `json:"-" yaml:"secret"`
}

// The values of AuthScope.
const (
	ByURL    = "url"
	ByFolder = "folder"
)

// Judges reports whether the service tells viewers apart by what they present.
func (a *Access) Judges() bool { return len(a.Keys) > 0 || a.AuthRequest != "" }

func (a *Access) files() (files []string) {
	for _, key := range a.Keys {
		files = append(files, key.Secret.Files()...)
	}
	return files
}

func (c *checker) checkAccess(s *Service, at string) {
	a := &s.Access
	for key, empty := range map[string]bool{"allow": len(a.Allow) == 0, "keys": len(a.Keys) == 0, "auth_request": a.AuthRequest == ""} {
		for _, path := range []string{at + "." + key, at + "." + key + blank} {
			if empty && c.given(path) {
				c.fault(path, "%s is empty, which would let everybody in; fill it in, or remove it", key)
			}
		}
	}
	for key, limit := range map[string]int{"requests_per_second": a.RequestsPerSecond, "requests_at_once": a.RequestsAtOnce} {
		if c.given(at+"."+key) && (limit < 1 || limit > 1e6) {
			c.fault(at+"."+key, "%s is a limit for each viewer; give 1 to 1000000, or leave it out", key)
		}
	}
	for i, key := range a.Keys {
		at := fmt.Sprintf("%s.keys[%d]", at, i)
		if c.checkSecret(at+".secret", key.Secret); key.ID == "" || slices.ContainsFunc(a.Keys[:i], func(k SigningKey) bool { return k.ID == key.ID }) {
			c.fault(at, "each key needs an id of its own; write one as in {id: 2027a, secret: \"${file:2027a.key}\"}")
		}
	}
	c.checkAuthRequest(a, at)
	c.checkParameters(at+".forward_query", a.ForwardQuery)
	if len(a.ForwardQuery) > 0 && !a.Judges() {
		c.fault(at+".forward_query", "a hit would be served whatever these parameters say; add auth_request or keys to check viewers, or use carry_query")
	}
	for _, name := range a.ForwardQuery {
		if name == "" || name == "CMCD" || strings.HasPrefix(name, "_HLS_") || name == TokenParameter && len(a.Keys) > 0 || slices.Contains(s.KeepQuery, name) {
			c.fault(at+".forward_query", "%q has another use; name a parameter that only the origin and auth_request read", name)
		}
	}
}

func (c *checker) checkAuthRequest(a *Access, at string) {
	if a.AuthRequest == "" {
		if a.AuthTTL != 0 || a.AuthScope != "" {
			c.fault(at, "auth_ttl and auth_scope are for the answers of auth_request; add its URL, or remove them")
		}
		return
	}
	if !c.given(at + ".auth_ttl") {
		a.AuthTTL = Duration(10 * time.Second)
	}
	if _, err := parseWebURL(a.AuthRequest); err != nil {
		c.fault(at+".auth_request", "auth_request is no URL; write one as in http://192.0.2.9:8000/check")
	} else if a.AuthScope = cmp.Or(strings.ToLower(a.AuthScope), ByURL); a.AuthScope != ByURL && a.AuthScope != ByFolder {
		c.fault(at+".auth_scope", "%q is no scope; use %s or %s", a.AuthScope, ByURL, ByFolder)
	} else if time.Duration(a.AuthTTL) > time.Hour {
		c.fault(at+".auth_ttl", "a viewer who is shut out could watch on for that long; write 1h or less")
	}
}
