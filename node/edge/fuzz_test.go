package edge

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

const fuzzedFleet = `services:
  - {name: open, path: /open/, origins: [http://o.test/], carry_query: [tok]}
  - {name: signed, path: /signed/, origins: [http://o.test/], access: {keys: [{id: a, secret: 0123456789abcdef0123456789abcdef}]}}
  - {name: hosted, hosts: [tv.test], origins: [http://o.test/], keep_query: [v]}
nodes:
  - {name: a, roles: [edge, pop], http: 127.0.0.1:8080, proxies: [10.0.0.0/8]}
`

func FuzzTargetsAndForwardingFields(f *testing.F) {
	network, err := fleet.Parse("f.yaml", []byte(fuzzedFleet))
	if err != nil {
		f.Fatal(err)
	}
	e := &Edge{Node: &network.Nodes[0], routes: routesOf(network, nil)}
	f.Add("", "/open/a.mpd?tok=1&CMCD=nor%3D%22b%22", "192.0.2.1, 10.0.0.2:80")
	f.Add("", carryPath+"dG9rPTE/open/1.m4s?x", "[2001:db8::1]:80,10.0.0.2")
	f.Add("", TokenPath+"a.b.c/signed/1.m4s", "::ffff:192.0.2.1")
	f.Add("", "/signed/a;URISigningPackage=a.b.c/1.m4s?URISigningPackage=d&e", "unknown")
	f.Add("TV.test.:80", "http://tv.test/a?v=1&w=2", "")
	f.Fuzz(func(t *testing.T, host, target, hops string) {
		x := &Exchange{Host: host, Target: target}
		if e.routes.resolve(x) == nil {
			wantCarried(t, e, x)
		}

		// A proxy appends the address that it sees, so nothing before that can count.
		viewer, proxy := netip.MustParseAddr("192.0.2.9"), netip.MustParseAddr("10.0.0.1")
		for peer, field := range map[netip.Addr]string{viewer: hops, proxy: hops + ", 192.0.2.9:4711, 10.0.0.2"} {
			x := &Exchange{Peer: peer, Header: ccn.Header("").With("X-Forwarded-For", field)}
			if got, _ := e.viewer(x); got != viewer && x.Header != "" {
				t.Errorf("from %v, %q names %v", peer, field, got)
			}
		}
		x = &Exchange{Peer: proxy, Header: ccn.Header("").With("X-Forwarded-For", hops)}
		got, _ := e.viewer(x)
		if want, err := netip.ParseAddrPort(hops); !got.IsValid() || err == nil && want.Addr().Zone() == "" && got != want.Addr().Unmap() {
			t.Errorf("%q names %v", hops, got)
		}
	})
}

// wantCarried checks a request's name, and that what a manifest hands on leads to the
// same parameters and token.
func wantCarried(t *testing.T, e *Edge, x *Exchange) {
	if x.name.Check() != nil || !strings.HasPrefix(string(x.name), x.service.prefix) {
		t.Fatalf("%q is named %q", x.Target, x.name)
	}
	_, query, _ := strings.Cut(string(x.name), "?")
	if hasKey(query, "CMCD") || len(x.service.Access.Keys) > 0 && hasKey(query, fleet.TokenParameter) {
		t.Errorf("the name %q has what differs by viewer", x.name)
	}
	carried := func(x *Exchange) string {
		return x.carriedToken() + " " + string(x.appendParameters(nil, func(name string) bool { return slices.Contains(x.service.carried, name) }))
	}
	path := x.service.EdgePath() + "1.m4s"
	segment := &Exchange{Target: x.carry() + path}
	if logged := withoutTokens(segment.Target); logged != path {
		t.Errorf("%q is logged as %q", segment.Target, logged)
	}
	if err := e.routes.resolve(segment); errors.Is(err, ccn.ErrNameTooLong) {
		return
	} else if err != nil || segment.service != x.service || carried(segment) != carried(x) {
		t.Errorf("%q hands on %q: %v", x.Target, segment.Target, err)
	}
}
