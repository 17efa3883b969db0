package lab

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/sim"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

func usersFleet(t *testing.T) *fleet.Fleet {
	t.Helper()
	f, err := fleet.Parse("fleet.yaml", []byte(`
state: /users/state
geofeed: users.csv
control: [nats://users.example.net]
services: [{name: vod, path: /users/, origins: [https://users.example.net/], fallback: https://users.example.net/}]
nodes:
  - {name: pop, roles: [pop, tracker], http: 192.0.2.1:80, peer: 192.0.2.1:7001, disks: [{dir: /users/disk, size: 4GiB}], pin: [/users/a/]}
  - {name: edge, roles: [edge], https: 192.0.2.2:443, certificates: [{cert: users.crt, key: users.key}], region: [FR], access_log: users.log}
links: [{between: [pop, edge], delay: 2ms, loss: 1%, rate: 1Gbit}]`))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestTheLabsFleetNamesNothingOfTheUsers(t *testing.T) {
	c := Config{Fleet: usersFleet(t), Scale: 0.5, Strategy: fleet.Caching{Strategy: "lce"}}
	j, err := c.job()
	if err != nil {
		t.Fatal(err)
	}
	f, err := fleet.Parse("lab.yaml", j.Fleet)
	if text := string(j.Fleet); err != nil || strings.Contains(text, "users") || strings.Contains(text, "192.0.2.") {
		t.Fatalf("%v in:\n%s", err, text)
	}
	if f.Nodes[0].Disk != 2<<30 || f.Nodes[1].RAM != 128<<20 || f.Strategy.String() != "lce" || f.ControlHost() == nil || !reflect.DeepEqual(f.Links, c.Fleet.Links) {
		t.Errorf("got:\n%s", j.Fleet)
	}
	if !reflect.DeepEqual(c.Fleet, usersFleet(t)) {
		t.Error("the user's fleet has changed")
	}
}

func TestALabPlaysTheBusiestPartOfALongTrace(t *testing.T) {
	trace := &workload.Trace{
		Edges: []string{"edge"}, Objects: make([]workload.Object, 102),
		Titles:   []workload.Title{{Path: "film/", First: 2, Segments: 100, Seconds: 2, Bitrates: []int64{1e6}}},
		Sessions: []workload.Session{{Time: 0, Segments: 5}, {Time: 91, Segments: 50}, {Time: 100.5, Segments: 3}, {Time: 110, Segments: 3}},
		Requests: []workload.Request{{Time: 0}, {Time: 100, Object: 1}, {Time: 101, Object: 7}, {Time: 104, Object: 1}, {Time: 109, Object: 1}, {Time: 200}},
	}
	trace.Objects[1].Path = "wanted"
	s, err := Config{Fleet: usersFleet(t), Trace: trace, Duration: 10 * time.Second, Warmup: 0.5}.script()
	if err != nil {
		t.Fatal(err)
	}
	if want := []workload.Session{{Time: 0.5, Segments: 3}, {Time: 1, First: 5, Segments: 45}}; !slices.Equal(s.Sessions, want) {
		t.Errorf("the sessions are %+v", s.Sessions)
	}
	if s.Start != 100 || s.Warmup != 4*time.Second || len(s.Requests) != 3 || s.Requests[2].Time != 9 || s.Objects[s.Requests[2].Object].Path != "wanted" {
		t.Errorf("from %v, with a warm-up of %v, the requests are %+v", s.Start, s.Warmup, s.Requests)
	}
}

func TestAConfigThatCannotRunSaysWhy(t *testing.T) {
	for want, c := range map[string]Config{
		"give a duration": {Duration: -1},
		"viewers at once": {Viewers: 1e6},
		"no link between": {Failures: []sim.Failure{{Link: []string{"pop", "other"}}}},
		"no requests":     {Trace: &workload.Trace{}},
		"no edge":         {Trace: &workload.Trace{Edges: []string{"pop"}, Requests: make([]workload.Request, 1)}},
	} {
		c.Fleet = usersFleet(t)
		if _, err := c.job(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}
