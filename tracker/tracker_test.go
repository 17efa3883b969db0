package tracker

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

func TestTheLongestPrefixPicksTheEdgeAndElseTheNearest(t *testing.T) {
	f, err := fleet.Parse("f.yaml", []byte(`
services: [{name: vod, origins: ["http://o.test"]}]
nodes:
  - {name: pop, roles: [pop, tracker], http: "127.0.0.1:1", peer: "127.0.0.1:2"}
  - {name: wide, roles: [edge], http: "127.0.0.1:3", url: "http://wide", clients: [10.0.0.0/8, "2001:db8::/32"]}
  - {name: narrow, roles: [edge], http: "127.0.0.1:4", url: "http://narrow/", clients: [10.1.0.0/16, 172.16.0.0/12]}
  - {name: near, roles: [edge], http: "127.0.0.1:5", url: "http://near", clients: [172.16.0.0/12]}`))
	if err != nil {
		t.Fatal(err)
	}
	tracker := New(f, f.Node("pop"), map[string]fib.Path{"wide": {Cost: 5}, "near": {Cost: 2}})
	for viewer, want := range map[string]string{
		"10.2.0.1": "wide", "10.1.0.1": "narrow", "::ffff:10.1.0.1": "narrow", "2001:db8::1": "wide", "192.0.2.1": "near",
	} {
		if got := tracker.EdgeFor(netip.MustParseAddr(viewer), "/vod/a.mpd", false); got != "http://"+want {
			t.Errorf("%s goes to %s, want %s", viewer, got, want)
		}
	}
	titles, viewer := map[string]int{}, netip.MustParseAddr("172.16.0.1")
	for i := range 100 {
		title := ccn.Name(fmt.Sprint("/vod/", i))
		edge := tracker.EdgeFor(viewer, title+"/a.mpd", false)
		if titles[edge]++; tracker.EdgeFor(viewer, title+"/1.m4s", false) != edge {
			t.Errorf("%s is split between edges", title)
		}
	}
	if titles["http://near"] < 30 || titles["http://narrow"] < 30 {
		t.Errorf("two edges with the same clients share the titles as %v", titles)
	}
}
