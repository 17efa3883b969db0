//go:build players

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

// A console is the page, open in Chromium.
type console struct {
	t    *testing.T
	page context.Context
}

func openConsole(t *testing.T, url string) console {
	c := console{t, browse(t, url)}
	c.do(chromedp.EmulateViewport(1280, 900))
	evaluate[bool](c.t, c.page, `(window.confirm = () => true)()`)
	t.Cleanup(func() {
		if foreign := evaluate[[]string](c.t, c.page, `performance.getEntriesByType("resource").filter(e => e.initiatorType != "iframe" && !e.name.startsWith(location.origin)).map(e => e.name)`); len(foreign) > 0 {
			t.Errorf("it has loaded %q", foreign)
		}
	})
	return c
}

func (c console) do(steps ...chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	if err := chromedp.Do(c.page, steps...); err != nil {
		c.t.Fatal(err)
	}
}

// shows waits until the text of an element, with single spaces, matches a pattern.
func (c console) shows(selector, pattern string) {
	c.t.Helper()
	wanted, text := regexp.MustCompile(pattern), ""
	for deadline := time.Now().Add(testnet.Patience); !wanted.MatchString(text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("%s shows %q, and not %s", selector, text, pattern)
		}
		text = strings.Join(strings.Fields(evaluate[string](c.t, c.page, fmt.Sprintf(`document.querySelector(%q).innerText`, selector))), " ")
	}
}

// enter types over what a field holds.
func (c console) enter(selector, keys string) {
	c.t.Helper()
	evaluate[bool](c.t, c.page, fmt.Sprintf(`(field => (field.focus(), field.select(), true))(document.querySelector(%q))`, selector))
	c.do(chromedp.KeyEvent(kb.Backspace + keys))
}

// press uses a button by keyboard.
func (c console) press(label string) {
	c.t.Helper()
	button := fmt.Sprintf(`document.querySelector('[aria-label="%s"]')`, label)
	await(c.t, c.page, fmt.Sprintf(`(%s?.focus(), document.activeElement === %[1]s)`, button))
	c.do(chromedp.KeyEvent(kb.Enter))
}

// look checks a size and a colour scheme. With VIPEER_SCREENSHOTS, it leaves a picture in that folder.
func (c console) look(name string, width int64, scheme string) {
	c.t.Helper()
	c.do(chromedp.EmulateViewport(width, 900))
	if _, err := chromedp.Call(c.page, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}); err != nil {
		c.t.Fatal(err)
	}
	await(c.t, c.page, `document.documentElement.scrollWidth <= innerWidth`)
	if faint := evaluate[[]string](c.t, c.page, faintText); len(faint) > 0 {
		c.t.Errorf("%s: too faint to read: %q", name, faint)
	}
	if dir := os.Getenv("VIPEER_SCREENSHOTS"); dir != "" {
		time.Sleep(time.Second)
		picture, err := chromedp.Run(c.page, chromedp.FullScreenshot(100))
		if err != nil || os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600) != nil {
			c.t.Fatal("no screenshot: ", err)
		}
	}
}

// faintText is what has less contrast than WCAG 2 asks for at level AA.
const faintText = `(() => {
	const light = colour => colour.match(/[\d.]+/g).slice(0, 3).map(v => v / 255).reduce((sum, v, i) => sum + [.2126, .7152, .0722][i] * (v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4), .05);
	const behind = e => getComputedStyle(e).backgroundColor == "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : getComputedStyle(e).backgroundColor;
	return [...document.querySelectorAll("body :not(iframe)")].filter(e => e.checkVisibility() && Math.abs(Math.log(light(getComputedStyle(e).color) / light(behind(e)))) < Math.log(4.5)).map(e => e.outerHTML.slice(0, 80));
})()`

func TestConsoleShowsTheDemoHeal(t *testing.T) {
	d := startDemo(t)
	c := openConsole(t, d.Console)
	c.shows("#tiles", `Transit saved [1-9]\d?%.*To players [\d.]+ Mbit/s.*Nodes up 9 of 9`)
	c.shows("#titles", `/titles/\d+/ \d`)
	c.shows("#latency", `Median [\d.]+ .?s`)
	c.shows("#jobs", `1 worker`)
	testnet.Eventually(t, "the sample video plays", func() bool {
		var x operate.Explanation
		site, _, _ := strings.Cut(d.Console, "#")
		return json.Unmarshal(testnet.NewViewer(t, site).Get("api/v1/explain?url=/clip/track0-1.m4s").Bytes, &x) == nil && len(x.Holders) > 0
	})
	if address := evaluate[string](c.t, c.page, `location.href`); strings.Contains(address, "token") {
		t.Errorf("the token stays in %s", address)
	}
	if wait, err := time.ParseDuration(os.Getenv("VIPEER_SCREENSHOTS_AFTER")); err == nil {
		time.Sleep(wait)
	}
	c.look("demo-phone", 375, "light")
	c.look("demo-light", 1280, "light")

	c.press("Stop lyon")
	c.shows("#tiles", `8 of 9 1 down`)
	await(t, c.page, `document.querySelectorAll("#map .link.down").length == 5`)
	c.enter("#explain [name=url]", "/clip/manifest.mpd\t10.3.0.1\r")
	c.shows("#explain output", `Edges: grenoble.*grenoble → nice`)
	c.look("demo-dark", 1280, "dark")
	c.press("Start lyon")
	c.shows("#tiles", `9 of 9`)
	await(t, c.page, `!document.querySelector("#map .link.down")`)
}

func TestConsoleOperatesAFleetByKeyboard(t *testing.T) {
	const hostile = `/<img src=x onerror=alert(1)>/`
	origin := filmOrigin(t)
	origin.Handle(hostile+"a.m3u8", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nb.m3u8\n")
	})
	d := deploy(t, pair, origin.URL)
	d.startAll()
	object, admin := testnet.Object("a", 100_000), "http://"+string(d.Node("edge").Admin)
	d.viewer("edge").Fetch(object)
	d.viewer("pop").Get((&url.URL{Path: hostile + "a.m3u8"}).EscapedPath()).Want(200, nil)
	c := openConsole(t, admin)
	c.shows("#titles", `<img src=x onerror=alert`)
	c.enter("#explain [name=url]", object+"\r")
	c.shows("#explain output", `edge → pop.*Held by: .*edge`)

	c.enter("#purge textarea", object+"\t\r")
	c.shows("#purge output", `needs the admin token`)
	c.enter("#token input", "wrong")
	c.enter("#purge textarea", object+"\t\r")
	c.shows("#purge output", `not the admin token`)
	d.viewer("edge").Fetch(object).WantStatus("hit")
	c.enter("#token input", strings.TrimSpace(readText(t, identity.TokenPath(d.StateDir()))))
	c.enter("#purge textarea", object+"\t\r")
	c.shows("#purge output", `Done on 2 of 2`)
	d.viewer("edge").Fetch(object).WantStatus("miss")

	c.enter("#prefetch input", "/film/film.mpd\r")
	c.shows("#prefetch output", `^Stored 9 of 9 objects, [\d.]+ MiB.$`)
	c.enter("#prefetch input", hostile+"missing.mpd\r")
	c.shows("#prefetch output", `onerror`)
	if evaluate[bool](c.t, c.page, `Boolean(document.querySelector("main img"))`) {
		t.Error("a name has become markup")
	}
	c.press("Drain edge")
	c.shows("#nodes tbody", `edge drained`)
	testnet.NewViewer(t, admin).Get("/readyz").Want(503, nil)
	c.press("Undrain edge")
	c.shows("#tiles", `2 of 2`)

	d.must(os.WriteFile(filepath.Join(d.dir, "views.csv"), []byte("time,user,title\n1,a,x\n2,b,x\n"), 0o600))
	d.must(d.operate(new(any), "jobs", "submit", "popularity", "views.csv"))
	c.shows("#jobs tbody", `popularity .*done`)
	d.must(d.operate(new(any), "plan", "announce", "/film/film.mpd", "--at", time.Now().Add(time.Hour).Format(time.RFC3339), "--views", "5000"))
	d.must(d.operate(new(any), "plan", "--time", "100ms"))
	d.must(d.operate(new(any), "plan", "apply", "--now"))
	c.shows("#plan", `Plan 1 is in force, with 1 title.* 1 of 1`)
	c.look("operated", 1280, "light")

	d.kill("edge")
	c.shows("#problem", `does not answer`)
}

func TestConsoleCannotBeDrivenByAnotherSite(t *testing.T) {
	n := testnet.Start(t, testnet.Single)
	admin, path := "http://"+string(n.Fleet.Node("edge").Admin), testnet.Object("a", 10)
	n.Viewer("edge").Fetch(path)
	n.Origin.Handle("/site", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><p>Another site")
	})
	token := strings.TrimSpace(readText(t, identity.TokenPath(n.Fleet.StateDir())))
	c := openConsole(t, admin+"/#token="+token)
	c.shows("#tiles", `1 of 1`)
	c.do(chromedp.Navigate(n.Origin.URL + "/site"))
	read := evaluate[int](c.t, c.page, fmt.Sprintf(`Promise.allSettled([
		fetch("%s/api/v1/status"),
		fetch("%[1]s/api/v1/purge", {method: "POST", body: '{"paths": ["/*"]}', credentials: "include"}),
		fetch("%[1]s/api/v1/purge", {method: "POST", body: '{"paths": ["/*"]}', headers: {Authorization: "Bearer %s"}}),
	]).then(all => (performance.clearResourceTimings(), all.filter(r => r.status == "fulfilled").length))`, admin, token))
	if read != 0 {
		t.Errorf("the other site has read %d answers", read)
	}
	n.Viewer("edge").Fetch(path).WantStatus("hit")
	testnet.NewViewer(t, admin).Get("/").WantField("Content-Security-Policy", "frame-ancestors 'none'")
	c.do(chromedp.Navigate(admin))
}

func TestConsoleStaysUsableWith200Nodes(t *testing.T) {
	nodes := "  - {name: pop, roles: [pop, tracker, planner], http: ANY, peer: ANY, admin: ANY}\n"
	var links string
	for i := range 199 {
		if i < 12 {
			nodes += fmt.Sprintf("  - {name: core%d, roles: [core], peer: ANY, ram: 32MiB}\n", i)
			links += fmt.Sprintf("  - {between: [pop, core%d], transport: tls}\n", i)
		} else {
			nodes += fmt.Sprintf("  - {name: edge%d, roles: [edge], http: ANY, ram: 32MiB}\n", i)
			links += fmt.Sprintf("  - {between: [core%d, edge%d], transport: tls}\n", i%12, i)
		}
	}
	n := testnet.Start(t, "SERVICES\ncontrol: ANY\nnodes:\n"+nodes+"links:\n"+links)
	c := openConsole(t, "http://"+string(n.Fleet.Node("pop").Admin))
	for i := 12; i < 199; i += 3 {
		n.Viewer(fmt.Sprint("edge", i)).Fetch(testnet.Object(i%20, 300_000))
	}
	n.Remove("edge77").Close()
	c.shows("#tiles", `Transit saved [1-9].*199 of 200 1 down`)
	if drawn := evaluate[[]int](c.t, c.page, `["#map .node", "#map .link", "#nodes tbody tr"].map(s => document.querySelectorAll(s).length)`); fmt.Sprint(drawn) != "[200 199 200]" {
		t.Errorf("it has drawn %v nodes, links and rows", drawn)
	}
	c.look("200-phone", 375, "dark")
	c.look("200", 1280, "light")
	t.Log(evaluate[string](c.t, c.page, `(() => {
		const began = performance.now(), last = performance.getEntriesByType("resource").findLast(e => e.name.includes("overview"));
		dispatchEvent(new Event("resize"));
		document.body.getBoundingClientRect();
		return "drawn in " + Math.round(performance.now() - began) + " ms; the last " + last.decodedBodySize + " bytes came in " + Math.round(last.duration) + " ms";
	})()`))
	c.enter("#filter", "down")
	c.shows("#nodes tbody", `^edge77 down[^0-9]*$`)
}
