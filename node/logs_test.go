package node_test

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

// In logging, two edges share a file, and the other nodes cannot be searched but for the PoP.
const logging = `SERVICES
control: ANY
nodes:
  - {name: control, roles: [planner], admin: ANY}
  - {name: pop, roles: [pop], peer: ANY, ram: 32MiB, access_log: pop.log}
  - {name: core, roles: [core], peer: ANY, ram: 32MiB}
  - {name: edge, roles: [edge], http: ANY, admin: ANY, ram: 32MiB, access_log: edges.log, proxies: [127.0.0.1]}
  - {name: edge2, roles: [edge], http: ANY, ram: 32MiB, access_log: edges.log, proxies: [127.0.0.1]}
  - {name: edge3, roles: [edge], http: ANY, ram: 32MiB, access_log: "-"}
links:
  - {between: [pop, core]}
  - {between: [core, edge]}
  - {between: [core, edge2]}
  - {between: [core, edge3]}`

// awaitLogs searches until there are some requests, as a line is written after its response.
func awaitLogs(t *testing.T, c *operate.Client, request operate.LogsRequest, requests int64) (r *operate.LogsResult) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%+v finds %d requests", request, requests), func() bool {
		var err error
		if r, err = c.Logs(t.Context(), request); err != nil {
			t.Fatal(err)
		}
		return r.Summary.Requests == requests
	})
	return r
}

func wantGap(t *testing.T, r *operate.LogsResult, node, text string) {
	t.Helper()
	for _, o := range r.Nodes {
		if o.Node == node && strings.Contains(fmt.Sprint(o.Error, o.Notes), text) {
			return
		}
	}
	t.Errorf("%+v does not say of %s: %s", r.Nodes, node, text)
}

func TestLogsFollowAViewerAcrossTheFleetAndNameTheNodesThatCannotTell(t *testing.T) {
	n := Start(t, WithService(logging, "live: [/]"))
	c, path, session := n.Operator("control"), Object("a", 1000), "a\"b\x1b[2J"
	get := func(edge, viewer, path string) string {
		id := n.Viewer(edge).Get(path, "X-Forwarded-For", viewer).Header.Get("X-Request-ID")
		awaitLogs(t, c, operate.LogsRequest{ID: id}, 1) // So that the order is certain.
		return id
	}
	first := get("edge", "192.0.2.7", path+"?CMCD="+url.QueryEscape("bs,sid=\"a\\\"b\x1b[2J\""))
	get("edge2", "192.0.2.70", path)
	second, third := get("edge2", "192.0.2.7", "/missing"), get("edge", "192.0.2.7", path)

	r := awaitLogs(t, c, operate.LogsRequest{Viewer: "192.0.2.7"}, 3)
	if len(r.Lines) != 3 || r.Lines[0].ID != first || r.Lines[1].ID != second || r.Lines[2].ID != third || len(r.Lines[0].Hops) != 3 || r.Lines[0].Hops[0].Took <= 0 {
		t.Errorf("the lines are %+v", r.Lines)
	}
	if s := r.Summary; fmt.Sprint(s.Nodes, s.Errors, s.Stalls, s.Bytes.Cache) != "map[edge:2 edge2:1] map[404:1] 1 1000" {
		t.Errorf("the summary is %+v", s)
	}
	wantGap(t, r, "core", "no access log")
	wantGap(t, r, "edge3", "standard output")
	wantGap(t, r, "edge", "reaches back only to")

	if r = awaitLogs(t, c, operate.LogsRequest{Viewer: "192.0.2.0/24", Limit: 2}, 4); len(r.Lines) != 2 || r.Cut.IsZero() {
		t.Errorf("with a limit of 2, it lists %d and cuts at %s", len(r.Lines), r.Cut)
	}
	if r = awaitLogs(t, c, operate.LogsRequest{Session: session}, 1); r.Lines[0].ID != first {
		t.Errorf("the session has %+v", r.Lines)
	}
	if r = awaitLogs(t, c, operate.LogsRequest{ID: first}, 1); len(r.Lines) != 2 || r.Lines[0].Interest == r.Lines[1].Interest {
		t.Errorf("the request has %+v, want the edge's line and the PoP's", r.Lines)
	}
	awaitLogs(t, c, operate.LogsRequest{Viewer: "192.0.2.7", Until: r.Query.From.Unix()}, 0)

	n.Remove("edge2").Close()
	Eventually(t, "the loss shows", func() bool { return stateOf(t, c, "edge2").State == "down" })
	wantGap(t, awaitLogs(t, c, operate.LogsRequest{Viewer: "192.0.2.7"}, 2), "edge2", "does not answer")
}

func TestLogsOfLongLinesFitInAMessage(t *testing.T) {
	n := Start(t, logging)
	v := n.Viewer("edge")
	for i := range 40 { // Each takes 48 KB as JSON.
		v.Get(Object("a", 10), "CMCD-Session", fmt.Sprintf(`sid="%d%s"`, i, strings.Repeat("<", 8000)))
	}
	r := awaitLogs(t, n.Operator("control"), operate.LogsRequest{Viewer: "127.0.0.1"}, 40)
	if len(r.Lines) < 10 || len(r.Lines) == 40 || r.Cut.IsZero() || r.Summary.Sessions.Total() != 40 {
		t.Errorf("it lists %d lines, and cuts at %s", len(r.Lines), r.Cut)
	}
}

func TestLogsNeedTheTokenAndASoundQuestionButNoControlPlane(t *testing.T) {
	n := Start(t, strings.Replace(Tree, "name: edge,", "name: edge, access_log: edge.log,", 1))
	n.Viewer("edge").Fetch(Object("a", 10))
	NewViewer(t, "http://"+string(n.Fleet.Node("edge").Admin)).Open("POST", operate.APIPath+"logs", strings.NewReader(`{"viewer": "127.0.0.1"}`)).Finish().Want(401, nil)
	c := n.Operator("edge")
	wantGap(t, awaitLogs(t, c, operate.LogsRequest{Viewer: "127.0.0.1"}, 1), "edge2", "--via")
	for want, request := range map[string]operate.LogsRequest{
		"whose requests": {}, "no IP address": {Viewer: "nice"}, "X-Request-ID": {ID: "12"}, "is empty": {Session: "a", From: 2, Until: 1},
		"give one": {Session: "a", From: 1, Since: fleet.Duration(1)}, "in seconds": {Session: "a", Until: 1804273200000}, "from 1 to": {Session: "a", Limit: -1},
	} {
		if _, err := c.Logs(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", request, err, want)
		}
	}
}

func TestTheAccessLogReopensAtARefusedReloadAndKeepsWithinItsSize(t *testing.T) {
	n := Start(t, strings.Replace(Single, "name: edge,", "name: edge, access_log: edge.log, access_log_size: 1MiB,", 1))
	c, v, path, all := n.Operator("edge"), n.Viewer("edge"), n.Fleet.Resolve("edge.log"), operate.LogsRequest{Viewer: "127.0.0.1"}
	v.Fetch(Object("a", 10))
	awaitLogs(t, c, all, 1)
	if os.Rename(path, path+".1") != nil || os.WriteFile(n.File, []byte("nodes: ["), 0o600) != nil {
		t.Fatal("the files cannot be changed")
	}
	reload(t, n, operate.Failed)
	if _, err := os.Stat(path); err != nil {
		t.Error(err)
	}
	for range 40 {
		v.Get(Object("a", 10), "CMCD-Session", `cid="`+strings.Repeat("a", 8000)+`"`)
	}
	if awaitLogs(t, c, all, 41); n.Metric("edge", "vipeer_access_log_rotations_total") != 2 {
		t.Errorf("340 KB took %v rotations, with parts of 128 KiB", n.Metric("edge", "vipeer_access_log_rotations_total"))
	}
}
