package node_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func reload(t *testing.T, n *Network, state string) operate.Outcome {
	t.Helper()
	result, err := n.Operator("edge").Reload(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var edge operate.Outcome
	for _, o := range result.Nodes {
		if o.Node == "edge" {
			edge = o
		}
		if o.State != state {
			t.Errorf("%+v, want %s", o, state)
		}
	}
	return edge
}

func TestAReloadDropsNoConnectionAndNoTransfer(t *testing.T) {
	n := Start(t, Operated)
	body := Content("a").Bytes(0, 3*MiB)
	release := held(n, "/a", body, 10, true)
	v := n.Viewer("edge")
	underWay, conn := v.Open("GET", "/a", nil).Take(10), v.Dial("")
	responses := bufio.NewReader(conn)
	get := func(path string, status int) {
		t.Helper()
		_, _ = io.WriteString(conn, "HEAD "+path+" HTTP/1.1\r\nHost: a\r\n\r\n")
		if r, err := http.ReadResponse(responses, &http.Request{Method: "HEAD"}); err != nil || r.StatusCode != status {
			t.Fatalf("%s: %v, %v", path, r, err)
		}
	}
	get("/tv/10/b", 404)

	n.Write(strings.NewReplacer("services: [", "services: [{name: tv, path: /tv/, origins: [ORIGIN/objects/]}, ", "disk: 64MiB", "disk: 1GiB").Replace(n.Text))
	if notes := strings.Join(reload(t, n, operate.Done).Notes, ""); !strings.Contains(notes, "edge needs a restart for its new disk") {
		t.Errorf("the notes are %q", notes)
	}
	get("/tv/10/b", 200)
	release()
	underWay.Finish().Want(200, body)
	n.Origin.WantRequests(t, "/a", 1)
}

func TestABadFileLeavesTheOldOneServing(t *testing.T) {
	n := Start(t, Operated)
	moved := strings.Replace(n.Text, "name: vod,", "name: vod, path: /moved/,", 1)
	for text, want := range map[string]string{
		moved + "\n  - {between: [edge, nowhere]}":                               "fleet.yaml:23",
		strings.Replace(moved, "name: vod,", "name: vod, origin_ca: absent,", 1): "origin_ca",
		strings.ReplaceAll(moved, "edge3", "renamed"):                            "no node edge3 any more",
		"geofeed: absent.csv\n" + moved:                                          "absent.csv",
	} {
		_ = os.WriteFile(n.File, []byte(text), 0o600)
		if o := reload(t, n, operate.Failed); !strings.Contains(o.Error, want) || n.Metric("edge", "vipeer_reload_failed") != 1 {
			t.Errorf("got %q, want %q", o.Error, want)
		}
		n.Viewer("edge").Fetch(Object(len(text), 10))
	}
}

func TestANodeJoinsAndLeavesWithoutTheOthersRestarting(t *testing.T) {
	n := Start(t, Operated)
	before := n.Text
	n.Write(strings.Replace(before, "links:", `  - {name: new, roles: [edge], http: ANY, admin: ANY, ram: 32MiB, clients: [127.0.0.1]}
links:
  - {between: [new, core], transport: tls}`, 1))
	n.Run("new")
	reload(t, n, operate.Done)
	n.AwaitLinks()
	Eventually(t, "it gets its viewers", func() bool { return sentTo(n, "pop2") == "new" })
	n.Viewer("new").Fetch(Object("a", 10))
	purged(t, n.Operator("pop"), paths("/*"))

	n.Write(before)
	reload(t, n, operate.Done)
	Eventually(t, "it is shut out", func() bool { return n.Metric("new", "vipeer_face_up") == 0 && sentTo(n, "pop2") == "edge" })
}

func TestWhatAFormerOriginGaveIsConfirmedByTheNewOneBeforeItIsServed(t *testing.T) {
	n := Start(t, Operated)
	first, moved := n.Origin.URL, NewOrigin(t)
	serveText(n, "/changed", "old")
	moved.Handle("/changed", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "new") })
	v, same, text := n.Viewer("edge"), Object("same", 2*MiB), n.Text
	v.Fetch(same)
	v.Get("/changed").Want(200, []byte("old"))

	n.Write(strings.Replace(text, first, moved.URL+", "+first, 1))
	reload(t, n, operate.Done)
	v.Fetch(same).WantStatus("hit")
	n.Write(strings.Replace(text, first, moved.URL, 1))
	reload(t, n, operate.Done)
	v.Get("/changed").Want(200, []byte("new"))
	v.Fetch(same).WantStatus("fwd-status=304")
	v.Fetch(same).WantStatus("hit")
	if moved.Sent() != 3 {
		t.Errorf("the new origin sent %d bytes", moved.Sent())
	}
}
