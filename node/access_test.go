package node_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/vipeer-cdn/vipeer/internal/signed"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/edge"
)

const (
	secret, nextSecret = "0123456789abcdef0123456789abcdef", "fedcba9876543210fedcba9876543210"
	keyed              = "access: {keys: [{id: a, secret: " + secret + "}]}"
)

func sign(n *Network, path string, lasts time.Duration) string {
	s := &n.Fleet.Services[0]
	key, _ := signed.LoadKey(n.Fleet, s, s.Access.Keys[0])
	token, _ := key.Sign(s.Name, path, time.Time{}, time.Now().Add(lasts))
	return token
}

// follow gets what a manifest's nth match names, as a player would.
func follow(t *testing.T, manifest *Reply, pattern string, fields ...string) *Reply {
	t.Helper()
	found := regexp.MustCompile(pattern).FindSubmatch(manifest.Want(200, nil).Bytes)
	if found == nil {
		t.Fatalf("no %s in %s", pattern, manifest.Bytes)
	}
	reference, _ := url.Parse(string(found[1]))
	return NewViewer(t, "").Get(manifest.Request.URL.ResolveReference(reference).String(), fields...)
}

func TestOnlyATitlesOwnGoodTokenGetsEvenAStoredSegment(t *testing.T) {
	EverywhereWith(t, keyed, func(t *testing.T, n *Network) {
		v, segment, good := n.Viewer("edge"), Object("film/1.m4s", 100), sign(n, "/objects/100/film/", time.Hour)
		for i, target := range []string{
			edge.TokenPath + good + segment, edge.TokenPath + sign(n, segment, time.Hour) + segment + "?CMCD=br%3D1", segment + "?URISigningPackage=" + good + "&CMCD=su",
			segment + ";URISigningPackage=" + good, edge.TokenPath + "old" + segment + "?CMCD=su&URISigningPackage=" + sign(n, "/", time.Hour),
		} {
			v.Get(target).Want(200, Body(segment)).WantField("Cache-Status", map[bool]string{false: "miss", true: "hit"}[i > 0])
		}
		v.Get(segment, "Cookie", "a=b; URISigningPackage="+good).Want(200, Body(segment))
		parts := strings.Split(good, ".")
		wider, none := strings.Split(sign(n, "/", time.Hour), "."), base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))
		for _, token := range []string{
			"", "x", sign(n, "/objects/100/film/", -time.Second), sign(n, "/objects/100/other/", time.Hour), sign(n, "/objects/100/film", time.Hour), sign(n, segment+"x", time.Hour),
			parts[0] + "." + wider[1] + "." + parts[2], good[:len(good)-2], none + "." + parts[1] + ".",
		} {
			for _, method := range []string{"GET", "HEAD", "OPTIONS"} {
				v.Open(method, edge.TokenPath+token+segment, nil, "Origin", "http://a.test", "Access-Control-Request-Method", "GET").Finish().Want(403, nil)
			}
		}
		v.Get(segment).Want(403, nil)
		v.Get(edge.TokenPath+good+"/objects/100/film/%2e%2e/other/1.m4s").Want(400, nil)
		if asked := n.Origin.Requests("/objects/"); len(asked) != 1 || asked[0].RequestURI != segment {
			t.Errorf("the origin was asked %d times, first for %s", len(asked), asked[0].RequestURI)
		}
	})
}

func TestATokenReachesEverySegmentAndNoOtherViewerOrLog(t *testing.T) {
	n := Start(t, strings.ReplaceAll(WithService(Tree, keyed), "http: ANY,", "http: ANY, access_log: access.log,"))
	serveText(n, "/film/a.m3u8", "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nlow/b.m3u8\n")
	serveText(n, "/film/low/b.m3u8", playlistOf("1.ts")+"#EXTINF:1,\n/film/low/2.ts\n")
	serveText(n, "/film/a.mpd", mpd)
	serveText(n, "/film/low/1.ts", "one")
	n.Origin.Handle("/film/low/2.ts", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "1.ts", http.StatusFound) })
	var tokens []string
	for i := range 4 {
		token := sign(n, "/film/", time.Duration(i+1)*time.Hour)
		form := []string{edge.TokenPath + "%[2]s%[1]s", "%s?URISigningPackage=%s"}[i%2]
		playlist := follow(t, n.Viewer("pop").Get(fmt.Sprintf(form, "/film/a.m3u8", token)), `(?m)^(\S+b\.m3u8)`)
		follow(t, playlist, `(?m)^(\S*1\.ts)`, "CMCD-Request", `nor="`+url.QueryEscape(edge.TokenPath+token+"/film/low/2.ts")+`"`, "CMCD-Session", `cid="`+token+`"`).Want(200, []byte("one"))
		follow(t, playlist, `(?m)^(\S*2\.ts)`).Want(302, nil).WantField("Location", edge.TokenPath+token+"/film/low/1.ts")
		n.Viewer("pop").Get(fmt.Sprintf(form, "/film/low/1.ts", token)).Want(307, nil).WantField("Location", edge.TokenPath+token+"/film/low/1.ts")
		text := string(n.Viewer("pop").Get(fmt.Sprintf(form, "/film/a.mpd", token)).Want(200, nil).Bytes)
		if !strings.Contains(text, edge.TokenPath+token+"/film/") || strings.Count(text, "/.vipeer/_") != strings.Count(text, token)+1 { // And steering.
			t.Errorf("viewer %d got %s", i, text)
		}
		tokens = append(tokens, token[strings.LastIndexByte(token, '.'):])
	}
	if rewrites := n.Metric("pop", "vipeer_manifest_rewrites_total"); rewrites > 4 {
		t.Errorf("%v rewrites were made, of two manifests in two forms", rewrites)
	}
	n.Viewer("edge").Get("/" + edge.TokenPath + sign(n, "/film/", time.Hour) + "/film/a.mpd")
	n.Remove("edge").Close()
	n.Remove("pop").Close()
	log, _ := os.ReadFile(n.Fleet.Resolve("access.log"))
	if !strings.Contains(string(log), `"path":"/film/low/1.ts"`) || regexp.MustCompile("eyJ|"+strings.Join(tokens, "|")).Match(log) {
		t.Errorf("the log is\n%s", log)
	}
}

func TestKeysRotateAtAReloadAndOtherSignersAreUnderstood(t *testing.T) {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, _ := x509.MarshalPKIXPublicKey(private.Public())
	public, file := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), filepath.Join(t.TempDir(), "portal.pem")
	_ = os.WriteFile(file, public, 0o600)
	t.Setenv("NEXT_KEY", nextSecret)
	n := Start(t, WithService(Tree, keyed))
	v, segment, old := n.Viewer("edge"), Object("a.m4s", 100), sign(n, "/", time.Hour)
	reload := func(keys string) {
		n.Write(strings.Replace(n.Text, regexp.MustCompile(`keys: \[.*?\]`).FindString(n.Text), "keys: ["+keys+"]", 1))
		if _, err := (node.Group{n.Node("edge")}).Reload(); err != nil {
			t.Fatal(err)
		}
	}
	reload(`{id: b, secret: "${env:NEXT_KEY}"}, {id: a, secret: ` + secret + `}`)
	for _, token := range []string{old, sign(n, "/", time.Hour)} {
		v.Get(edge.TokenPath+token+segment).Want(200, nil)
	}
	reload(`{id: portal, secret: "${file:` + file + `}"}`)
	v.Get(edge.TokenPath+old+segment).Want(403, nil)

	tracker := n.Fleet.Node("pop").PlayerURL(false)
	hash := sha256.Sum256([]byte(tracker + segment))
	for _, c := range []struct {
		status int
		claims jwt.MapClaims
	}{
		{200, jwt.MapClaims{"cdniuc": "regex:" + regexp.QuoteMeta(tracker) + `/objects/[0-9]+/.\.m4s`, "iss": "portal", "cdniv": 1}},
		{200, jwt.MapClaims{"cdniuc": "hash:sha-256;" + base64.RawURLEncoding.EncodeToString(hash[:]), "aud": []string{"other", "vod"}}},
		{403, jwt.MapClaims{"cdniuc": "regex:/objects/"}}, {403, jwt.MapClaims{"cdniuc": "regex:x)|(.*"}}, {403, jwt.MapClaims{"cdniuc": "regex:https?://[^/]+/objects/1|x.*"}},
		{403, jwt.MapClaims{"cdniuc": "regex:http://elsewhere/.*"}}, {403, jwt.MapClaims{"cdniuc": ""}}, {403, jwt.MapClaims{"exp": nil}},
		{403, jwt.MapClaims{"aud": "other"}}, {403, jwt.MapClaims{"jti": "once"}}, {403, jwt.MapClaims{"cdniip": "sealed"}}, {403, jwt.MapClaims{"cdniv": 2}},
		{403, jwt.MapClaims{"nbf": time.Now().Add(time.Minute).Unix()}}, {403, jwt.MapClaims{"cdnicrit": "geo"}},
	} {
		for key, value := range (jwt.MapClaims{"cdniuc": "regex:.*", "exp": time.Now().Add(time.Hour).Unix()}) {
			if _, given := c.claims[key]; !given {
				c.claims[key] = value
			}
		}
		token, _ := jwt.NewWithClaims(jwt.SigningMethodES256, c.claims).SignedString(private)
		if got := v.Get(edge.TokenPath + token + segment + "?CMCD=su"); got.StatusCode != c.status {
			t.Errorf("%v got %d %s", c.claims, got.StatusCode, got.Bytes)
		}
	}
	forged, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"cdniuc": "regex:.*", "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte(strings.TrimSpace(string(public))))
	v.Get(edge.TokenPath+forged+segment).Want(403, nil)
}

func TestTheOperatorsCheckIsAskedOnHitsAndRememberedOnlyForTheSameViewer(t *testing.T) {
	var asked atomic.Int64
	check := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		switch target := r.Header.Get("X-Original-URI"); {
		case strings.Contains(target, "broken"):
			http.Redirect(w, r, "/", http.StatusFound)
		case strings.Contains(target, "/adult/") || !strings.Contains(target, "sid=good") && r.Header.Get("Authorization") != "Bearer good" && r.Header.Get("Cookie") != "s=good":
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer check.Close()
	n := Start(t, WithService(Tree, "access: {auth_request: "+check.URL+", auth_ttl: 1h, auth_scope: folder, forward_query: [sid]}"))
	serveText(n, "/film/a.m3u8", playlistOf("1.ts"))
	serveText(n, "/film/1.ts", "one")
	v := n.Viewer("edge")
	for _, viewer := range []string{"good1", "good2"} {
		follow(t, v.Get("/film/a.m3u8?sid="+viewer), `(?m)^(\S*1\.ts)`).Want(200, []byte("one"))
	}
	v.Get("/film/1.ts", "Authorization", "Bearer good").Want(200, nil).WantField("Cache-Status", "hit")
	v.Get("/film/1.ts", "Cookie", "s=good").Want(200, nil)
	if fetches := n.Origin.Requests("/film/1.ts"); asked.Load() != 4 || len(fetches) != 1 || fetches[0].URL.RawQuery != "sid=good1" {
		t.Errorf("%d checks and %d fetches, the first with %q", asked.Load(), len(fetches), fetches[0].URL.RawQuery)
	}
	v.Get("/film/1.ts").Want(401, nil).WantField("WWW-Authenticate", "Bearer")
	v.Get("/film/1.ts?sid=bad").Want(401, nil)
	v.Get("/film/1.ts", "Cookie", "s=bad", "X-Original-URI", "/?sid=good").Want(401, nil)
	v.Get("/adult/1.ts?sid=good1").Want(401, nil)
	v.Get("/broken/1.ts?sid=good1").Want(503, nil)
	if r := v.Open("OPTIONS", "/film/1.ts", nil, "Origin", "http://a.test", "Access-Control-Request-Method", "GET").Finish(); len(r.Bytes) > 0 {
		t.Errorf("a preflight got %q", r.Bytes)
	}
	check.Close()
	v.Get("/film/1.ts?sid=good3").Want(503, nil)
}

func TestAddressesAreLetInAndLimitedEachByItself(t *testing.T) {
	n := Start(t, strings.Replace(WithService(Tree, `access: {allow: [10.0.0.0/8, "2001:db8::/32"], requests_per_second: 5, requests_at_once: 1}`), "name: edge,", "name: edge, proxies: [127.0.0.1],", 1))
	v, object := n.Viewer("edge"), Object("a", 100)
	from := func(address string) *Reply { return v.Get(object, "X-Forwarded-For", address) }
	from("10.0.0.1").Want(200, nil)
	from("192.0.2.1").Want(403, nil)
	began, served := time.Now(), 0
	for i := 0; from(fmt.Sprintf("2001:db8::%x", i)).StatusCode == 200 && i < 10_000; i++ {
		served++
	}
	if most := 10 + int(5*time.Since(began).Seconds()); served < 10 || served > most {
		t.Errorf("%d requests of one /64 were served, and not 10 to %d", served, most)
	}
	from("2001:db8:1::1").Want(200, nil)

	finish := make(chan struct{})
	n.Origin.Handle("/slow", func(w http.ResponseWriter, _ *http.Request) {
		Send(w, []byte("a"))
		<-finish
	})
	slow := v.Open("GET", "/slow", nil, "X-Forwarded-For", "10.0.0.2").Take(1)
	from("10.0.0.2").Want(429, nil).WantField("Retry-After", "1")
	close(finish)
	slow.Finish()
	Eventually(t, "its place is free", func() bool { return from("10.0.0.2").StatusCode == 200 })
}

func TestRulesPassLoginsAndLeaveManifestsAlone(t *testing.T) {
	n := Start(t, WithService(Tree, keyed+`, ignore_query: ["*"], rules: [{path: /login, pass: true, open: true}, {path: "/*/licence/", pass: true}, {path: /raw/*, rewrite: false}]`))
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Cache-Control", "max-age=3600")
		_, _ = fmt.Fprintf(w, "%s %s %s %s", r.Method, r.RequestURI, r.Header.Get("Cookie"), body)
	})
	serveText(n, "/raw/a/a.m3u8", playlistOf(n.Origin.URL+"/raw/1.ts"))
	token := edge.TokenPath + sign(n, "/", time.Hour)
	for _, name := range []string{"pop", "edge"} {
		v := n.Viewer(name)
		v.Open("POST", "/login?next=1", strings.NewReader("pin"), "Cookie", "a=1").Finish().Want(200, []byte("POST /login?next=1 a=1 pin"))
		v.Get(token+"/film/licence/x", "Cookie", name).Want(200, []byte("GET /film/licence/x "+name+" "))
		v.Get("/film/licence/x").Want(403, nil)
		v.Get("/login/more").Want(403, nil)
		v.Open("POST", token+"/film/x", nil).Finish().Want(405, nil)
	}
	moved := n.Viewer("pop").Get(token+"/raw/a/a.m3u8").Want(307, nil)
	NewViewer(t, "").Get(moved.Header.Get("Location")).Want(200, []byte(playlistOf(n.Origin.URL+"/raw/1.ts")))
}

func TestADecryptionKeyIsSharedOnlyIfTheServiceSaysSo(t *testing.T) {
	for keys, second := range map[string]string{"share_keys: false": "key for bob", "share_keys: true": "key for "} {
		n := Start(t, WithService(Tree, keys))
		serveText(n, "/film/a.m3u8", "#EXTM3U\n#EXT-X-KEY:METHOD=AES-128,URI=\"../keys/k?id=1\"\n#EXT-X-KEY:METHOD=SAMPLE-AES,URI=\"skd://k\"\n#EXTINF:1,\n1.ts\n#EXT-X-ENDLIST\n")
		n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("Cache-Control", "public, max-age=3600"); r.RequestURI == "/keys/k?id=1" {
				_, _ = io.WriteString(w, "key for "+r.Header.Get("Cookie"))
			} else {
				_, _ = w.Write(make([]byte, 16))
			}
		})
		follow(t, n.Viewer("edge").Get("/film/a.m3u8"), `URI="(.*)"`, "Cookie", "ann").Want(200, nil)
		playlist := n.Viewer("pop").Get("/film/a.m3u8")
		if follow(t, playlist, `URI="(.*)"`, "Cookie", "bob").Want(200, []byte(second)); !strings.Contains(string(playlist.Bytes), `URI="skd://k"`) {
			t.Errorf("got %s", playlist.Bytes)
		}
		n.Viewer("edge").Get("/unmarked.bin")
		n.Viewer("edge").Get("/unmarked.bin")
		n.Origin.WantRequests(t, "/unmarked.bin", map[string]int{"key for bob": 2, "key for ": 1}[second])
	}
}

func TestAStableShareOfViewersStaysOnTheOldTier(t *testing.T) {
	n := Start(t, behindProxy(WithService(Tree, "cutover: {old: http://old.example.net/vod/, share: 30%}")))
	serveText(n, "/a.mpd", mpd)
	staying := func() map[int]bool {
		old, v := map[int]bool{}, n.Viewer("pop")
		for i := range 500 {
			if r := v.Get("/a.mpd?x=1", "X-Forwarded-For", fmt.Sprintf("10.2.%d.%d", i/250, i%250), "X-Forwarded-Proto", "https"); r.StatusCode != 200 {
				old[i] = true
				r.Want(307, nil).WantField("Location", "https://old.example.net/vod/a.mpd?x=1")
			}
		}
		return old
	}
	before := staying()
	n.Write(strings.Replace(n.Text, "30%", "10%", 1))
	if _, err := (node.Group{n.Node("pop")}).Reload(); err != nil {
		t.Fatal(err)
	}
	after := staying()
	for viewer := range after {
		if !before[viewer] {
			t.Errorf("viewer %d has moved back", viewer)
		}
	}
	if len(before) < 120 || len(before) > 180 || len(after) < 30 || len(after) > 70 {
		t.Errorf("%d of 500 stayed, and then %d", len(before), len(after))
	}
}
