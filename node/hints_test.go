package node_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestTheNextSegmentIsReadAhead(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		v, stored := n.Viewer("edge"), 0.0
		for i, c := range []struct {
			query, field, next, part string
			chunks                   float64
		}{
			{query: `br=1,nor="next%3Fa",ot=v`, next: "next?a", chunks: 3},
			{field: `bl=100,nor="..%2F3000000%2Fother"`, next: "other", chunks: 3},
			{field: `nrr="2500000-2500009"`, next: "2", part: "bytes=2500000-2500009", chunks: 1},
			{query: `nor=("second";r="1100000-1100001"),v=2`, next: "second", part: "bytes=1100000-1100001", chunks: 1},
		} {
			v.Get(Object(i, 3_000_000)+"?CMCD="+url.QueryEscape(c.query), "CMCD-Request", c.field, "Range", "bytes=0-0").Want(206, nil)
			stored += 1 + c.chunks
			Eventually(t, "it is stored", func() bool { return n.Metric("edge", "vipeer_store_chunks") == stored })
			v.Get(Object(c.next, 3_000_000), "Range", c.part).WantStatus("hit")
		}
	})
}

func TestHintsStayInTheirServiceAndKeepToTheirRate(t *testing.T) {
	elsewhere := NewOrigin(t)
	n := Start(t, strings.Replace(Single, "SERVICES", "services: [{name: vod, path: /vod/, origins: [ORIGIN/objects/10/], read_ahead: 2}, {name: other, origins: [ORIGIN/secret/]}]", 1))
	v := n.Viewer("edge")
	for _, next := range []string{elsewhere.URL + "/vod/x", strings.TrimPrefix(elsewhere.URL, "http:") + "/vod/x", "../x", "/x", "%252e%252e/x", "a b"} {
		v.Get("/vod/a", "CMCD-Request", fmt.Sprintf("nor=%q", next)).Want(200, nil)
	}
	for i := range 20 {
		v.Get("/vod/a", "CMCD-Request", fmt.Sprintf(`nor="next%d"`, i))
	}
	if refused, limited := n.Metric("edge", "vipeer_read_aheads_total", "refused"), n.Metric("edge", "vipeer_read_aheads_total", "limited"); refused != 6 || limited < 10 {
		t.Errorf("%v refused, %v limited", refused, limited)
	}
	elsewhere.WantRequests(t, "/", 0)
	n.Origin.WantRequests(t, "/secret", 0)
}

type line struct {
	Msg, ID, Viewer, Path string
	Status                int
	Cache                 int64  `json:"bytes_cache"`
	Origin                int64  `json:"bytes_origin"`
	NotCached             string `json:"not_cached"`
	CMCD                  map[string]string
	Hops                  []struct{ Node string }
}

func logOf(t *testing.T, n *Network, name string) (lines []line, text string) {
	n.Remove(name).Close()
	data, _ := os.ReadFile(filepath.Join(filepath.Dir(n.Fleet.StateDir()), name+".log"))
	for text := range strings.Lines(string(data)) {
		var l line
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		lines = append(lines, l)
	}
	return lines, string(data)
}

func TestTheAccessLogTellsWhatHappenedOnEveryHop(t *testing.T) {
	n := Start(t, strings.NewReplacer("name: edge,", "name: edge, access_log: edge.log, proxies: [127.0.0.1, 10.0.0.0/8],", "name: pop,", "name: pop, access_log: pop.log,").Replace(WithService(Tree, "live: [/]")))
	v, path := n.Viewer("edge"), Object("a", 1000)
	id := v.Get(path+"?token=secret&CMCD="+url.QueryEscape(`br=300,bs,sid="a\"b`+"\n"+`"`), "X-Forwarded-For", "1.1.1.1, 192.0.2.7, 10.0.0.1").Header.Get("X-Request-ID")
	v.Get(path + "?token=secret")
	serveWith(n, "/private", "a", "Set-Cookie", "a")
	v.Get("/private")

	lines, text := logOf(t, n, "edge")
	if len(lines) != 3 || strings.Contains(text, "secret") {
		t.Fatalf("the log is\n%s", text)
	}
	miss := lines[0]
	if miss.ID != id || miss.Viewer != "192.0.2.7" || miss.Origin != 1000 || fmt.Sprint(miss.Hops) != "[{pop} {core} {edge}]" || miss.CMCD["sid"] != "a\"b\n" || miss.CMCD["bs"] != "true" {
		t.Errorf("the miss is %+v", miss)
	}
	if lines[1].Cache != 1000 || lines[1].Viewer != "127.0.0.1" || lines[2].NotCached != "set-cookie" {
		t.Errorf("the hit and the pass are %+v", lines[1:])
	}
	if atPoP, text := logOf(t, n, "pop"); len(atPoP) != 2 || atPoP[0].ID != id || strings.Contains(text, "secret") {
		t.Errorf("the PoP's log is\n%s", text)
	}
}

func TestXForwardedForCountsOnlyBehindAListedProxy(t *testing.T) {
	for proxies, edge := range map[string]string{"192.0.2.1": "edge", "127.0.0.1": "edge2"} {
		n := Start(t, strings.Replace(Tree, "name: pop,", "name: pop, proxies: ["+proxies+"],", 1))
		n.Viewer("pop").Get("/a", "X-Forwarded-For", "127.0.0.9, 10.2.0.1:4711").WantField("Location", n.Viewer(edge).URL+"/a")
	}
}
