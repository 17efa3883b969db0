package tracker

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

func steeredFleet(t testing.TB) *Tracker {
	return trackerOf(t, "", []string{"{between: [pop, c], cost: 2}", "{between: [pop, odd], cost: 3}", "{between: [pop, d], cost: 4}"},
		"a, url: 'http://a.test:81', clients: [10.0.0.0/8]", "b, url: 'http://b.test:81'", "c, url: 'http://c.test:81'",
		"odd, url: 'http://odd.test:82'", "d, url: 'http://[2001:db8::d]:81'")
}

func TestSteeringFollowsTheViewersRanking(t *testing.T) {
	tracker := steeredFleet(t)
	const path = SteeringPath + "00000000000000ab/c/a/b"
	allBad := map[string]Condition{"a": {Down: true}, "b": {Down: true}, "c": {Drained: true}}
	for _, c := range []struct {
		conditions  map[string]Condition
		query, want string
	}{
		{nil, "?_HLS_pathway=<b>", `["a","b","c"]`},
		{map[string]Condition{"a": {Drained: true}, "b": {Down: true}}, "", `["c","a","b"]`},
		{map[string]Condition{"a": {Shed: 1}}, "", `["b","c","a"]`},
		{allBad, "?_DASH_pathway=a", `["d","c","a","b"],"PATHWAY-CLONES":[{"BASE-ID":"c","ID":"d","URI-REPLACEMENT":{"HOST":"[2001:db8::d]"}}]`},
		{allBad, "?_DASH_pathway=%22a%22", `["d","c","a","b"],"PATHWAY-CLONES":[{"BASE-ID":"c","ID":"d","URI-REPLACEMENT":{"HOST":"[2001:db8::d]:81"}}]`},
		{map[string]Condition{"a": {Down: true}, "b": {Down: true}, "c": {Down: true}, "d": {Down: true}}, "", `["a","b","c"]`},
	} {
		tracker.SetConditions(c.conditions)
		steering, err := tracker.Steer(netip.MustParseAddr("10.0.0.1"), "http://t.test", path+c.query)
		got, _ := json.Marshal(steering)
		if want := `{"VERSION":1,"TTL":10,"RELOAD-URI":"http://t.test` + path + `","PATHWAY-PRIORITY":` + c.want + "}"; err != nil || string(got) != want {
			t.Errorf("under %v: %v\n got %s\nwant %s", c.conditions, err, got, want)
		}
	}
}

func TestSteeringTakesOnlyWhatAManifestCouldHold(t *testing.T) {
	tracker, viewer := steeredFleet(t), netip.MustParseAddr("10.0.0.1")
	for _, rest := range []string{"", "ab", "ab/", "zz/a", "ab/a/b/c/d", "ab/<script>", "ab/" + strings.Repeat("a", 64)} {
		if _, err := tracker.Steer(viewer, "http://t.test", SteeringPath+rest); err == nil {
			t.Errorf("%q was taken", rest)
		}
	}
	if s, err := tracker.Steer(viewer, "http://t.test", SteeringPath+"ab/gone/b/b"); err != nil || strings.Join(s.Priority, " ") != "b gone" {
		t.Errorf("with an edge that has left the fleet: %v, %v", s.Priority, err)
	}
}

func FuzzSteeringURL(f *testing.F) {
	f.Add("00000000000000ab/c/a/b?_DASH_pathway=%22a%22")
	f.Add("AB/gone/b/b")
	tracker, viewer := steeredFleet(f), netip.MustParseAddr("10.0.0.1")
	f.Fuzz(func(t *testing.T, rest string) {
		s, err := tracker.Steer(viewer, "http://t.test", SteeringPath+rest)
		if err != nil {
			return
		}
		reload, err := url.Parse(s.ReloadURI)
		if err != nil || reload.Host != "t.test" || len(s.Priority) == 0 || len(s.Priority) > mostListed+len(s.Clones) {
			t.Fatalf("%q gives %+v", rest, s)
		}
		// A player resolves it, which must lead to the same answer.
		if again, err := tracker.Steer(viewer, "http://t.test", reload.ResolveReference(reload).RequestURI()); err != nil || !reflect.DeepEqual(again, s) {
			t.Errorf("%q gives %+v, and then %+v, %v", rest, s, again, err)
		}
	})
}
