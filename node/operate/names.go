package operate

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/edge"
)

// A badRequest is the caller's mistake.
type badRequest struct{ error }

// BadRequestf returns an error that the API answers with 400.
func BadRequestf(format string, args ...any) error { return badRequest{fmt.Errorf(format, args...)} }

// A namer finds the objects that an operator means.
type namer struct {
	fleet *fleet.Fleet
	names edge.Names
	hosts []string // "" and those of all services.
}

func newNamer(f *fleet.Fleet) namer {
	n := namer{fleet: f, names: edge.NamesOf(f), hosts: []string{""}}
	for _, s := range f.Services {
		n.hosts = append(n.hosts, s.Hosts...)
	}
	return n
}

// split returns the hosts that a text can be on, and its path and query. It is a
// path, a URL as players have it, or one at an origin.
func (n namer) split(text string) (hosts []string, target string, err error) {
	text, _, _ = strings.Cut(text, "#")
	_, rest, absolute := strings.Cut(text, "://")
	if strings.HasPrefix(text, "/") {
		return n.hosts, text, nil
	} else if !absolute {
		return nil, "", BadRequestf("%.200q is neither a path nor a URL; write one as in /vod/film/1.m4s", text)
	}
	for _, scheme := range []string{"http://", "https://"} {
		if path, atOrigin := n.fleet.PublicPath(scheme + rest); atOrigin {
			return []string{""}, path, nil
		}
	}
	host, path, _ := strings.Cut(rest, "/")
	return []string{host}, "/" + path, nil
}

// all returns the names that a text has on any host.
func (n namer) all(text string) (names []ccn.Name, err error) {
	hosts, target, err := n.split(text)
	for _, host := range hosts {
		name, fault := n.names.Of(host, Escape(target))
		if err = cmp.Or(err, fault); fault == nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 && hosts != nil {
		return nil, BadRequestf("%.200q: %w", text, err)
	} else if len(names) == 0 {
		return nil, err
	}
	return names, nil
}

// one returns the name that a player's request for a text would have.
func (n namer) one(text string) (ccn.Name, error) {
	names, err := n.all(text)
	if len(names) > 1 {
		return "", BadRequestf("%.200q is in several services, by host; write the whole URL", text)
	} else if err != nil {
		return "", err
	}
	return names[0], nil
}

// prefixes returns the starts of all names whose URLs start with a text.
func (n namer) prefixes(text string) ([]ccn.Name, error) {
	hosts, target, _ := n.split(text)
	names, err := n.all(text)
	for _, s := range n.fleet.Services {
		onHost := len(s.Hosts) == 0 || slices.ContainsFunc(hosts, func(host string) bool {
			return slices.Contains(s.Hosts, (&url.URL{Host: strings.ToLower(host)}).Hostname())
		})
		if hosts != nil && onHost && strings.HasPrefix(s.Path, target) {
			names, err = append(names, ccn.Name(ccn.ServicePrefix(s.Name))), nil
		}
	}
	return names, err
}

// Escape spells a URL as a browser sends it.
func Escape(text string) string {
	needed := func(c rune) bool { return c <= ' ' || c >= 0x7f || c == '"' || c == '<' || c == '>' }
	if !strings.ContainsFunc(text, needed) {
		return text
	}
	var escaped []byte
	for _, c := range []byte(text) {
		if needed(rune(c)) {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// Locate returns the service that an operator's URL is in, and its path and query below that.
func Locate(f *fleet.Fleet, url string) (_ *fleet.Service, rest string, _ error) {
	name, err := newNamer(f).one(url)
	if err != nil {
		return nil, "", err
	}
	s, _ := serviceOf(f, name)
	_, rest = ccn.Name(name.Path()).Split()
	_, query, _ := strings.Cut(strings.Split(url, "#")[0], "?")
	return s, string(ccn.Name(rest).WithQuery(Escape(query))), nil
}
