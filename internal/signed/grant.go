package signed

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// MaxToken limits the bytes of a token.
const MaxToken = 2048

// These say why a token is refused. They hold nothing of it.
var (
	ErrInvalid     = errors.New("the token is not valid")
	ErrUnsupported = errors.New("the token needs exp and cdniuc, and can have no jti, cdniip or cdnicrit")
	ErrAudience    = errors.New("the token is for another service")
	ErrExpired     = errors.New("the token has expired")
	ErrEarly       = errors.New("the token is not valid yet")
)

type claims struct {
	jwt.RegisteredClaims
	Version   *int            `json:"cdniv"`
	Container string          `json:"cdniuc"`
	Critical  string          `json:"cdnicrit"`
	Address   json.RawMessage `json:"cdniip"`
}

// A Grant is what a good token allows.
type Grant struct {
	from, until time.Time
	// Either Path, on any host, or else Container says which URLs.
	Path      string
	Folder    bool // All that starts with Path.
	Container string
}

var parser = jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())

// Verify checks all of a token but its times and its URLs, which stay the same while it
// is used. It may name any of the audiences, or none.
func Verify(token string, keys []Key, audiences []string) (*Grant, error) {
	var c claims
	if len(token) > MaxToken {
		return nil, ErrInvalid
	}
	_, err := parser.ParseWithClaims(token, &c, func(t *jwt.Token) (any, error) {
		var candidates jwt.VerificationKeySet
		for _, k := range keys {
			// A method refuses a key of another type, so no public key passes for a secret.
			if id, named := t.Header["kid"]; (!named || id == k.ID) && t.Header["crit"] == nil {
				candidates.Keys = append(candidates.Keys, k.check)
			}
		}
		return candidates, nil
	})
	switch {
	case err != nil:
		return nil, ErrInvalid
	// RFC 9246 has a CDN refuse these where it does not honour them.
	case c.ExpiresAt == nil || c.Container == "" || c.ID != "" || c.Address != nil || c.Critical != "" || c.Version != nil && *c.Version != 1:
		return nil, ErrUnsupported
	case len(c.Audience) > 0 && !slices.ContainsFunc(c.Audience, func(a string) bool { return slices.Contains(audiences, a) }):
		return nil, ErrAudience
	}
	g := &Grant{until: c.ExpiresAt.Time}
	if c.NotBefore != nil {
		g.from = c.NotBefore.Time
	}
	if g.Path, g.Folder = plainPath(c.Container); g.Path == "" {
		g.Container = c.Container
	}
	return g, nil
}

// plainPath returns the path of a container as Sign writes them, which needs no matching.
func plainPath(container string) (path string, folder bool) {
	quoted, onAnyHost := strings.CutPrefix(container, anyHost+"/")
	quoted, file := strings.CutSuffix(quoted, anyQuery)
	if !file {
		quoted, folder = strings.CutSuffix(quoted, anyRest)
	}
	parsed, err := syntax.Parse("/"+quoted, syntax.Perl)
	if !onAnyHost || file == folder || err != nil || parsed.Op != syntax.OpLiteral || regexp.QuoteMeta(string(parsed.Rune)) != "/"+quoted || slices.Contains(parsed.Rune, '?') {
		return "", false
	}
	return string(parsed.Rune), folder
}

// HoldsAt returns why the grant does not at some time, or nil. RFC 9246 allows no leeway.
func (g *Grant) HoldsAt(now time.Time) error {
	if !now.Before(g.until) {
		return ErrExpired
	} else if now.Before(g.from) {
		return ErrEarly
	}
	return nil
}

// Matcher returns what tells whether a whole URL is in a container. A bad one holds none.
func Matcher(container string) func(url string) bool {
	if hash, ok := strings.CutPrefix(container, "hash:sha-256;"); ok {
		return func(url string) bool {
			sum := sha256.Sum256([]byte(url))
			return base64.RawURLEncoding.EncodeToString(sum[:]) == hash
		}
	}
	pattern, ok := strings.CutPrefix(container, "regex:")
	if _, err := regexp.CompilePOSIX(pattern); err == nil && ok {
		if whole, err := regexp.CompilePOSIX("^(" + pattern + ")$"); err == nil {
			return whole.MatchString
		}
	}
	return func(string) bool { return false }
}
