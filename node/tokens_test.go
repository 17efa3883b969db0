package node_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/edge"
)

func TestTheOriginGetsAViewersCookiesButNotItsToken(t *testing.T) {
	for keys, paths := range map[string][]string{
		"rules: [{path: /licence, pass: true}]": {"/licence", "/key?vipeer-key=1"},
		"headers: [Cookie]":                     {"/shared"},
	} {
		n := Start(t, WithService(Single, keyed+", "+keys))
		token := sign(n, "/", time.Hour)
		for _, path := range paths {
			n.Origin.Handle(strings.Split(path, "?")[0], func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(fmt.Sprint(r.Header), token) || r.Header.Get("Cookie") != "a=b; c=d" {
					t.Errorf("%s: the origin got %v", path, r.Header)
				}
			})
			for _, prefix := range []string{"", edge.TokenPath + token} {
				n.Viewer("edge").Get(prefix+path, "Cookie", "a=b; URISigningPackage="+token+"; c=d", "Referer", "http://tv.test"+edge.TokenPath+token+"/a.mpd").Want(200, nil)
			}
		}
	}
}

func TestASharedFetchCarriesARefererWithoutItsToken(t *testing.T) {
	for keys, vary := range map[string]string{"headers: [Referer]": "", "headers: [X-Other]": "Referer"} {
		n := Start(t, WithService(Single, keyed+", "+keys))
		n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Vary", vary)
			w.Header().Set("Cache-Control", "max-age=60")
			_, _ = fmt.Fprint(w, r.Referer())
		})
		for _, valid := range []time.Duration{time.Hour, 2 * time.Hour} {
			prefix := edge.TokenPath + sign(n, "/", valid)
			n.Viewer("edge").Get(prefix+"/a", "Referer", "http://tv.test"+prefix+"/a.mpd").Want(200, []byte("http://tv.test/a.mpd"))
		}
		if asked := len(n.Origin.Requests("/a")); asked > 2 {
			t.Errorf("%s: %d requests to the origin", keys, asked)
		}
	}
}

func TestATitlesTokenIsNotNeededForOpenLicencesAndKeys(t *testing.T) {
	n := Start(t, WithService(Single, keyed+", rules: [{path: /licence/, pass: true, open: true}, {path: /keys/, pass: true, open: true}]"))
	serveText(n, "/film/a.m3u8", strings.Replace(playlistOf("1.ts"), "#EXTINF", "#EXT-X-KEY:METHOD=AES-128,URI=\"../keys/1\"\n#EXTINF", 1))
	serveText(n, "/keys/1", "key")
	serveText(n, "/licence/a", "licence")
	v, prefix := n.Viewer("edge"), edge.TokenPath+sign(n, "/film/", time.Hour)
	follow(t, v.Get(prefix+"/film/a.m3u8"), `URI="([^"]*keys[^"]*)"`).Want(200, []byte("key"))
	v.Open("POST", prefix+"/licence/a", strings.NewReader("challenge")).Finish().Want(200, []byte("licence"))
}

func TestStatusSaysWhereSigningSecretsDiffer(t *testing.T) {
	n := Prepare(t, WithService(Operated, `access: {keys: [{id: a, secret: "${env:KEY}"}]}`))
	t.Setenv("KEY", secret)
	n.Run("control", "pop")
	t.Setenv("KEY", nextSecret)
	n.Run("edge")
	c := n.Operator("control")
	differs := func() bool {
		return strings.Contains(strings.Join(stateOf(t, c, "edge").Notes, ""), "signing key vod/a differ")
	}
	Eventually(t, "status says so", differs)
	if _, err := (node.Group{n.Node("pop")}).Reload(); err != nil || differs() {
		t.Errorf("it still does after a reload (%v)", err)
	}
	other := Start(t, WithService(Single, `access: {keys: [{id: a, secret: "${env:KEY}"}]}`))
	if mark := stateOf(t, other.Operator("edge"), "edge").SigningKeys["vod/a"]; mark == "" || mark == stateOf(t, c, "edge").SigningKeys["vod/a"] {
		t.Errorf("the mark %q does not depend on the fleet key", mark)
	}
}
