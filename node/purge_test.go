package node_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

// changeable makes every path of the origin a body that changes without its ETag.
func changeable(n *Network, size int64) (body func(path string) []byte, change func()) {
	var edition atomic.Int32
	content := func(path string) Content { return Content(fmt.Sprint(path, edition.Load())) }
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"same"`)
		w.Header().Set("Vary", "Accept-Language")
		content(r.URL.Path).Serve(w, r, size)
	})
	return func(path string) []byte { return content(path).Bytes(0, size) }, func() { edition.Add(1) }
}

func purged(t *testing.T, c *operate.Client, request operate.PurgeRequest, pending ...string) {
	t.Helper()
	result, err := c.Purge(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, o := range result.Nodes {
		if o.State != operate.Done {
			got = append(got, o.Node+o.Error)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(pending) {
		t.Fatalf("pending on %v, want %v", got, pending)
	}
}

func paths(list ...string) operate.PurgeRequest { return operate.PurgeRequest{Paths: list} }

func storedObjects(n *Network) (objects float64) {
	for _, name := range n.Fleet.Names() {
		objects += n.Metric(name, "vipeer_store_objects")
	}
	return objects
}

func TestAPurgeRemovesEveryChunkAndVariantOnEveryNode(t *testing.T) {
	t.Parallel()
	n := Start(t, Operated)
	body, change := changeable(n, MiB+10)
	check := func(path string, want []byte) {
		t.Helper()
		for _, edge := range []string{"edge", "edge2"} {
			n.Viewer(edge).Get(path).Want(200, want)
			n.Viewer(edge).Get(path+"?x=1", "Accept-Language", "fr").Want(200, want)
		}
	}
	all := []string{"/film/a", "/film/ab", "/show/1", "/show/sub/2", "/caf%C3%A9"}
	for _, path := range all {
		check(path, body(strings.Replace(path, "%C3%A9", "é", 1)))
	}
	kept := body("/film/ab")
	change()
	purged(t, n.Operator("control"), paths("/film/a", n.Origin.URL+"/show/*", n.Viewer("pop").URL+"/café"))
	for _, path := range []string{"/film/a", "/show/1", "/show/sub/2"} {
		check(path, body(path))
	}
	check("/caf%C3%A9", body("/café"))
	check("/film/ab", kept)
	n.Origin.WantRequests(t, "/film/ab", 2)
	n.Origin.WantRequests(t, "/show/1", 4)

	purged(t, n.Operator("edge2"), paths("/*"))
	Eventually(t, "the room is free, though nobody asks", func() bool { return storedObjects(n) == 0 })
}

func TestMarkingStaleCostsOneConditionalRequest(t *testing.T) {
	n := Start(t, Operated)
	path := Object("a", 2*MiB+1)
	n.Viewer("edge").Fetch(path)
	n.Viewer("edge2").Fetch(path)
	sent := n.Origin.Sent()
	purged(t, n.Operator("pop"), operate.PurgeRequest{Paths: []string{path}, Stale: true})
	n.Viewer("edge").Fetch(path).WantStatus("fwd=stale; fwd-status=304")
	n.Viewer("edge2").Fetch(path).WantStatus("fwd=stale")
	n.Viewer("edge").Fetch(path).WantStatus("hit")
	if n.Origin.WantRequests(t, path, 2); n.Origin.Sent() != sent {
		t.Errorf("the origin sent %d more bytes", n.Origin.Sent()-sent)
	}
}

func TestAPurgeBeatsAFillInFlight(t *testing.T) {
	for name, layout := range map[string]string{"single": Single, "fleet": Operated} {
		t.Run(name, func(t *testing.T) {
			n := Start(t, layout)
			var asked atomic.Int32
			old, fresh, release := Content("old").Bytes(0, 100), Content("new"), make(chan struct{})
			n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
				if w.Header().Set("ETag", `"same"`); asked.Add(1) > 1 {
					fresh.Serve(w, r, 100)
					return
				}
				w.Header().Set("Cache-Control", "max-age=3600")
				w.Header().Set("Content-Length", "100")
				Send(w, old[:10])
				select {
				case <-release:
				case <-r.Context().Done():
				}
				Send(w, old[10:])
			})
			v := n.Viewer("edge")
			early := v.Open("GET", "/a", nil).Take(10)
			purged(t, n.Operator("edge"), paths("/a"))
			v.Get("/a").Want(200, fresh.Bytes(0, 100))
			close(release)
			early.Finish().Want(200, old)
			v.Get("/a").Want(200, fresh.Bytes(0, 100)).WantStatus("hit")
		})
	}
}

func TestAResponseUnderWayNeverMixesBytesFromBothSidesOfAPurge(t *testing.T) {
	n := Start(t, Operated)
	body, change := changeable(n, 40*MiB)
	old := body("/a")
	early := n.Viewer("edge").Open("GET", "/a", nil).Take(10)
	change()
	purged(t, n.Operator("edge"), paths("/a"))
	n.Viewer("edge").Get("/a").Want(200, body("/a"))
	if early.Finish(); string(early.Bytes) != string(old[:len(early.Bytes)]) || early.Err == nil && len(early.Bytes) < len(old) {
		t.Errorf("got %d bytes that are not the old ones, and %v", len(early.Bytes), early.Err)
	}
}

func TestANodeThatWasDownAppliesAPurgeBeforeItServes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, stopped string
		kept          string
	}{
		{"from the control plane", "", "hit"},
		{"from a neighbour", "control", "hit"},
		{"from nobody, so that all is a miss", "control pop pop2 core core2 edge2 edge3", "fwd=uri-miss"},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := Start(t, Operated)
			body, change := changeable(n, 1000)
			n.Viewer("edge").Get("/gone").Want(200, body("/gone"))
			n.Viewer("edge").Get("/kept").Want(200, body("/kept"))
			n.Remove("edge").Close()
			change()
			purged(t, n.Operator("pop"), paths("/gone"), "edge")
			for name := range strings.FieldsSeq(c.stopped) {
				n.Remove(name).Close()
			}
			if strings.Contains(c.stopped, "pop") {
				n.Run("pop", "core")
			}
			n.Run("edge")
			n.Viewer("edge").Get("/gone").Want(200, body("/gone"))
			n.Viewer("edge").Get("/kept").WantStatus(c.kept)
			n.Viewer("edge").Get("/gone").Want(200, body("/gone")).WantStatus("hit")
		})
	}
}

func TestANodeThatCannotReachTheControlPlaneLearnsFromItsNeighbours(t *testing.T) {
	t.Parallel()
	n := Prepare(t, Operated)
	n.Run("control", "pop", "pop2", "core2", "edge", "edge2", "edge3")
	agreed := n.Text
	n.Write(strings.Replace(agreed, "control: "+n.Fleet.Control[0], "control: ANY", 1))
	n.Run("core")
	body, change := changeable(n, 1000)
	Eventually(t, "the core is linked", func() bool { return n.Metric("core", "vipeer_face_up") == 5 })
	for i := range 30 {
		n.Viewer("edge").Get(fmt.Sprint("/", i)).Want(200, nil)
	}
	change()
	purged(t, n.Operator("pop"), paths("/*"), "core")
	for i := range 30 {
		n.Viewer("edge2").Get(fmt.Sprint("/", i)).Want(200, body(fmt.Sprint("/", i)))
	}
	if n.Metric("core", "vipeer_store_purged_total") == 0 {
		t.Error("the core had nothing to purge")
	}
}

func TestPurgesOutliveRestartsAndTheLossOfTheControlPlanesData(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]string{"single": strings.Replace(Single, "ram:", "disk: 64MiB, ram:", 1), "fleet": Operated} {
		t.Run(name, func(t *testing.T) {
			n := Start(t, layout)
			body, change := changeable(n, 1000)
			for _, path := range []string{"/first", "/second"} {
				n.Viewer("edge").Get(path).Want(200, body(path))
				n.Viewer("edge").Get("/kept")
				change()
				purged(t, n.Operator("edge"), paths(path))
				for _, name := range n.Fleet.Names() {
					n.Remove(name).Close()
				}
				_ = os.RemoveAll(filepath.Join(n.Fleet.StateDir(), "control", "control"))
				n.Run(n.Fleet.Names()...)
				n.AwaitLinks()
				n.Viewer("edge").Get(path).Want(200, body(path))
				n.Viewer("edge").Get("/kept").WantStatus("hit")
			}
		})
	}
}

func TestAPurgeThatCannotBeKeptIsRefused(t *testing.T) {
	n := Start(t, Operated)
	c := n.Operator("pop")
	refused := func(c *operate.Client, request operate.PurgeRequest, want string) {
		t.Helper()
		if _, err := c.Purge(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60v: got %v, want %q", request, err, want)
		}
	}
	refused(c, paths(), "from 1 to")
	refused(c, paths("film/a"), "neither a path nor a URL")
	refused(c, paths("/a/*.m4s"), "can only come last")
	refused(c, paths("/a/../b"), `".."`)
	for path, want := range map[string]string{"/a/": "is a folder", "/a,/b": "more than one", "/a # why": "more than one", "/a\u200b": "invisible"} {
		refused(c, paths(path), want)
	}
	refused(c, paths(make([]string, operate.MostPurged+1)...), "from 1 to")
	refused(n.Operator("pop"), paths("/ok", ""), "neither")
	stranger := n.Operator("pop")
	stranger.Token = "guess"
	refused(stranger, paths("/a"), "admin token")
	n.Remove("control").Close()
	Eventually(t, "the loss is noticed", func() bool { return n.Metric("pop", "vipeer_control_up") == 0 })
	refused(c, paths("/a"), "nothing was purged")
	refused(Start(t, Tree).Operator("pop"), paths("/a"), "no control plane")
}
