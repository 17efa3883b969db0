package gate

import (
	"errors"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/signed"
)

var (
	errNoToken = errors.New("this service needs a signed URL")
	errOther   = errors.New("the token is for another URL")
)

// tokens verifies each token once, so that the segments of a title cost a lookup each.
type tokens struct {
	*fleet.Service
	keys      []signed.Key
	essences  [][]byte // Of each key.
	audiences []string
	sites     []string // Under which the service's URLs may have been signed.
	grants    memo[*signed.Grant]
	matchers  memo[func(string) bool]
}

func loadTokens(f *fleet.Fleet, s *fleet.Service, remembered int) (*tokens, error) {
	t := &tokens{Service: s, audiences: append([]string{s.Name}, s.Hosts...), grants: newMemo[*signed.Grant](remembered), matchers: newMemo[func(string) bool](remembered / 16)}
	for _, k := range s.Access.Keys {
		key, err := signed.LoadKey(f, s, k)
		if err != nil {
			return nil, err
		}
		secret, err := f.Reveal(k.Secret)
		if err != nil {
			return nil, err
		}
		t.keys, t.essences = append(t.keys, key), append(t.essences, essenceOf(secret))
	}
	for _, host := range s.Hosts {
		t.sites = append(t.sites, "https://"+host, "http://"+host)
	}
	if t.sites == nil {
		t.sites = f.TrackerSites()
	}
	return t, nil
}

func (t *tokens) check(r *Request) (err error) {
	grant, verified := t.grants.get(r.Token)
	if r.Token == "" {
		return errNoToken
	} else if !verified {
		if grant, err = signed.Verify(strings.Clone(r.Token), t.keys, t.audiences); err != nil {
			return err
		}
		t.grants.put(r.Token, grant)
	}
	if err := grant.HoldsAt(r.Now); err != nil || t.covers(grant, r) {
		return err
	}
	return errOther
}

func (t *tokens) covers(g *signed.Grant, r *Request) bool {
	if path := ccn.Name(r.Rest).Path(); g.Container == "" {
		below, inService := strings.CutPrefix(g.Path, t.Path)
		return inService && path == below || g.Folder && (inService && strings.HasPrefix(path, below) || strings.HasPrefix(t.Path, g.Path))
	}
	matches, compiled := t.matchers.get(g.Container)
	if !compiled {
		matches = signed.Matcher(g.Container)
		t.matchers.put(g.Container, matches)
	}
	// A tracker has sent the viewer to an edge, whose host the signer could not know.
	target := t.Path + asSigned(r.Rest)
	host, _, _ := strings.Cut(strings.ToLower(r.Host), ":")
	ownHost := !strings.ContainsAny(r.Host, "/?#@\\") && (len(t.Hosts) == 0 || slices.Contains(t.Hosts, host))
	return ownHost && matches(fleet.SiteOf(schemeOf(r)+"://"+r.Host)+target) || slices.ContainsFunc(t.sites, func(site string) bool { return matches(site + target) })
}

func schemeOf(r *Request) string { return map[bool]string{false: "http", true: "https"}[r.Secure] }

// asSigned leaves out the parameters that players and playlists add.
func asSigned(target string) string {
	path, query, hasQuery := strings.Cut(target, "?")
	if !hasQuery {
		return target
	}
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return name == "CMCD" || name == fleet.KeyMark || strings.HasPrefix(name, "_HLS_")
	})
	return string(ccn.Name(path).WithQuery(strings.Join(kept, "&")))
}
