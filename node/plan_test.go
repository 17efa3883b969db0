package node_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/plan"
	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

const (
	segmentsEach = 20
	titleBytes   = segmentsEach * (10_000 + 40_000 + 2_000)
	filmMPD      = `<MPD type="static" mediaPresentationDuration="PT20S"><Period>
<AdaptationSet mimeType="video/mp4"><SegmentTemplate media="$Bandwidth$/$Number$.m4s" duration="1"/>
<Representation id="low" bandwidth="10000"/><Representation id="high" bandwidth="40000"/></AdaptationSet>
<AdaptationSet mimeType="audio/mp4"><SegmentTemplate media="$Bandwidth$/$Number$.m4s" duration="1"/><Representation id="a" bandwidth="2000"/></AdaptationSet>
</Period></MPD>`
)

// startPlanned runs a fleet whose origin has a film in every folder, and a window that is closed.
func startPlanned(t *testing.T, settings, layout string) *Network {
	later := time.Now().UTC().Add(3 * time.Hour)
	if !strings.Contains(settings, "window") {
		settings = "window: " + later.Format("15:04-") + later.Add(time.Hour).Format("15:04") + ", " + settings
	}
	n := Prepare(t, "planning: {"+settings+"}\n"+layout)
	n.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		var size int64
		if _, err := fmt.Sscanf(filepath.Base(filepath.Dir(r.URL.Path)), "%d", &size); err == nil {
			Content(r.URL.Path).Serve(w, r, size)
		} else if w.Header().Set("Cache-Control", "max-age=3600"); strings.HasSuffix(r.URL.Path, "/manifest.mpd") {
			_, _ = io.WriteString(w, strings.Replace(filmMPD, "static", map[bool]string{false: "static", true: "dynamic"}[strings.Contains(r.URL.Path, "live")], 1))
		} else {
			http.NotFound(w, r)
		}
	})
	n.Run(n.Fleet.Names()...)
	n.AwaitLinks()
	return n
}

func look(n *Network, title string, viewers int) {
	for i, v := 0, n.Viewer("pop"); i < viewers; i++ {
		v.Get(title+"manifest.mpd", "User-Agent", fmt.Sprint("player ", i)).Want(200, nil)
	}
}

func play(n *Network, edge, title string, rates ...int64) {
	for _, rate := range rates {
		for i, v := 1, n.Viewer(edge); i <= segmentsEach; i++ {
			path := fmt.Sprintf("%s%d/%d.m4s", title, rate, i)
			v.Get(path).Want(200, Content(path).Bytes(0, rate))
		}
	}
}

// planFrom makes plans until one rests on so many views.
func planFrom(t *testing.T, c *operate.Client, views int) (preview *operate.Preview) {
	t.Helper()
	Eventually(t, "the views have arrived", func() bool {
		var err error
		if preview, err = c.Make(t.Context(), operate.MakeRequest{}, func(*operate.Preview) {}); err != nil || preview.Views > views {
			t.Fatalf("%+v, %v", preview, err)
		} else if preview.Views < views {
			time.Sleep(500 * time.Millisecond)
		}
		return preview.Views == views
	})
	return preview
}

func apply(t *testing.T, c *operate.Client, request operate.ApplyRequest) int {
	t.Helper()
	result, err := c.Apply(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return result.Version
}

func awaitFilled(t *testing.T, n *Network, via ...string) (status *operate.PlanStatus) {
	t.Helper()
	for _, name := range via {
		c := n.Operator(name)
		Eventually(t, name+" knows the plan to be filled", func() bool {
			status, _ = c.PlanStatus(t.Context())
			return len(status.Titles) > 0 && !slices.ContainsFunc(status.Titles, func(t operate.PlannedTitle) bool { return len(t.Ready) < len(t.Nodes) })
		})
	}
	time.Sleep(200 * time.Millisecond) // For the routes.
	return status
}

func announce(t *testing.T, c *operate.Client, url string) {
	t.Helper()
	if _, err := c.Announce(t.Context(), operate.AnnounceRequest{URL: url}); err != nil {
		t.Fatal(err)
	}
}

func pinnedBytes(n *Network) (bytes float64) {
	for _, name := range n.Fleet.Names() {
		bytes += n.Metric(name, "vipeer_store_pinned_bytes")
	}
	return bytes
}

func TestViewsBecomeAPlanWhoseTitlesCostTheirFirstViewerNoTransit(t *testing.T) {
	t.Parallel()
	n := startPlanned(t, "", Operated)
	c := n.Operator("pop2")
	look(n, "/film/", 30)
	look(n, "/film/", 30) // The same viewers.
	look(n, "/live/", 30)
	preview := planFrom(t, c, 30)
	if len(preview.Changes) != 1 || !slices.Contains(preview.Changes[0].Added, "edge") || preview.Changes[0].Bytes/1000 != titleBytes/1000 || preview.Cost >= 0.5 || preview.CostBefore != 1 {
		t.Fatalf("%+v", preview)
	}
	sent := n.Origin.Sent()
	apply(t, c, operate.ApplyRequest{})
	if time.Sleep(1500 * time.Millisecond); n.Origin.Sent() != sent {
		t.Errorf("%d bytes crossed transit outside the window", n.Origin.Sent()-sent)
	}
	apply(t, c, operate.ApplyRequest{Now: true})
	awaitFilled(t, n, "edge", "edge2", "edge3")
	if filled := n.Origin.Sent() - sent; filled/1000 != titleBytes/1000 {
		t.Errorf("the fill took %d bytes from the origin, for a title of %d", filled, titleBytes)
	}

	if copies := len(preview.Changes[0].Added); pinnedBytes(n) < float64(copies*titleBytes) {
		t.Errorf("%v bytes are pinned, for %d copies", pinnedBytes(n), copies)
	}
	requests := len(n.Origin.Requests("/film/"))
	for _, edge := range []string{"edge", "edge2", "edge3"} {
		play(n, edge, "/film/", 10_000, 40_000, 2_000)
	}
	n.Origin.WantRequests(t, "/film/", requests)
}

func TestOnlyTheChosenRenditionsArePinnedUntilThePlanIsRolledBack(t *testing.T) {
	t.Parallel()
	n := startPlanned(t, "window: always, renditions: 1", Operated)
	c := n.Operator("control")
	announce(t, c, "/new/manifest.mpd")
	first := planFrom(t, c, 0).Version
	apply(t, c, operate.ApplyRequest{})
	awaitFilled(t, n, "control")
	n.Origin.WantRequests(t, "/new/10000/", 0)
	before := pinnedBytes(n)
	play(n, "edge", "/new/", 10_000)
	if time.Sleep(300 * time.Millisecond); pinnedBytes(n) != before || before < segmentsEach*42_000 {
		t.Errorf("%v bytes were pinned, and %v after the other rendition was played", before, pinnedBytes(n))
	}

	announce(t, c, "/newer/manifest.mpd")
	if second := planFrom(t, c, 0); len(second.Changes) != 1 || second.Changes[0].Folder != "/newer/" || apply(t, c, operate.ApplyRequest{}) != first+1 {
		t.Fatalf("%+v", second)
	}
	awaitFilled(t, n, "control")
	for _, want := range []float64{before, 0} {
		apply(t, c, operate.ApplyRequest{Back: true})
		Eventually(t, "the pins are as they were", func() bool { return pinnedBytes(n) == want })
	}
	if _, err := c.Apply(t.Context(), operate.ApplyRequest{Version: new(99)}); err == nil || !strings.Contains(err.Error(), "no plan 99") {
		t.Errorf("got %v", err)
	}
}

func TestAFillKeepsToItsRateAndResumesAfterARestart(t *testing.T) {
	single := "control: ANY\n" + strings.NewReplacer("tracker]", "tracker, planner]", "ram:", "disk: 64MiB, ram:").Replace(Single)
	n := startPlanned(t, "window: always, rate: 8Mbit", single)
	c := n.Operator("edge")
	for _, title := range []string{"/a/", "/b/", "/c/"} {
		announce(t, c, title+"manifest.mpd")
	}
	planFrom(t, c, 0)
	began := time.Now()
	apply(t, c, operate.ApplyRequest{})
	Eventually(t, "most is filled", func() bool { return n.Metric("edge", "vipeer_plan_filled_bytes_total") > 2.5*titleBytes })
	// A megabyte a second, after a burst and the objects in flight.
	if allowed := time.Since(began).Seconds()*1e6 + 2*MiB + 4*40_000 + 5000; float64(n.Origin.Sent()) > allowed+200_000 {
		t.Errorf("%d bytes came where %.0f may", n.Origin.Sent(), allowed)
	}
	n.Remove("edge").Close()
	n.Run("edge")
	awaitFilled(t, n, "edge")
	if extra := n.Origin.Sent() - 3*titleBytes; extra > 4*40_000+10_000 {
		t.Errorf("%d bytes came twice", extra)
	}
}

func TestAnEmptiedNodeIsWarmedFromItsPeersAtAnyHour(t *testing.T) {
	t.Parallel()
	n := startPlanned(t, "", Operated)
	c := n.Operator("pop")
	announce(t, c, "/film/manifest.mpd")
	planFrom(t, c, 0)
	apply(t, c, operate.ApplyRequest{Now: true})
	if nodes := awaitFilled(t, n, "pop").Titles[0].Nodes; len(nodes) < 2 || !slices.Contains(nodes, "edge") {
		t.Fatalf("it is planned on %v", nodes)
	}
	apply(t, c, operate.ApplyRequest{}) // The window rules again.
	n.Remove("edge").Close()
	_ = os.RemoveAll(n.Fleet.Stores(n.Fleet.Node("edge"))[0].Dir)
	sent := n.Origin.Sent()
	n.Run("edge")
	if awaitFilled(t, n, "edge"); n.Origin.Sent() != sent || n.Metric("edge", "vipeer_store_pinned_bytes") < titleBytes {
		t.Errorf("the origin sent %d bytes, and %v are pinned", n.Origin.Sent()-sent, n.Metric("edge", "vipeer_store_pinned_bytes"))
	}
}

func TestOnePlannerLeadsAndAnotherKeepsItsSchedule(t *testing.T) {
	t.Parallel()
	n := Prepare(t, "planning: {every: 1s}\n"+strings.ReplaceAll(Operated, "[core], peer", "[core, planner], peer"))
	n.Run(n.Fleet.Names()...)
	n.AwaitLinks()
	c, status := n.Operator("pop"), &operate.PlanStatus{}
	plansAfter := func(version int, old string) {
		Eventually(t, "a plan is made", func() bool {
			time.Sleep(50 * time.Millisecond)
			status, _ = c.PlanStatus(t.Context())
			return status.Version() > version && status.Planner != "" && status.Planner != old
		})
	}
	plansAfter(1, "")
	for i, p := range status.Plans[1:] {
		if !p.Made.After(status.Plans[i].Made) {
			t.Errorf("two plans for one second: %+v", status.Plans)
		}
	}
	leader := status.Planner
	n.Remove(leader).Close()
	if leader == "control" { // It has NATS too. Back, but draining, it lets another lead.
		n.Run(leader)
		drain(t, n.Operator(leader), operate.DrainRequest{Node: leader})
	}
	plansAfter(status.Version()+1, leader)
}

func TestViewsNameNoAddressAndNeverHoldUpARequest(t *testing.T) {
	t.Parallel()
	n := startPlanned(t, "retention: 1h", WithService(Operated, "title: ['/shows/*/']"))
	c := n.Operator("pop")
	look(n, "/shows/one/dash/", 1)
	play(n, "edge2", "/shows/two/dash/", 2_000) // Without a manifest.
	imported, err := c.Import(t.Context(), plan.Views{Views: []plan.View{{Time: time.Now().Unix(), Title: "/shows/three/"}, {Time: 1, Title: "/shows/four/"}}})
	if err != nil || *imported != (operate.ImportResult{Imported: 1, Expired: 1}) {
		t.Errorf("%+v, %v", imported, err)
	}
	planFrom(t, c, 3)
	n.Remove("control").Close()
	var stored []byte
	_ = filepath.WalkDir(filepath.Join(n.Fleet.StateDir(), "control", "control"), func(path string, _ os.DirEntry, _ error) error {
		text, _ := os.ReadFile(path)
		stored = append(stored, text...)
		return nil
	})
	if text := string(stored); !strings.Contains(text, `"f":"/shows/one/","m":"dash/manifest.mpd"`) || strings.Contains(text, "127.0.0.1") || strings.Contains(text, "player") {
		t.Error("the records lack the view, or name its viewer")
	}
	together(4, func(i int) {
		for j, v := 0, n.Viewer("pop"); j < 5000; j++ {
			v.Get("/shows/one/dash/manifest.mpd", "User-Agent", fmt.Sprint(i, " ", j)).Want(200, nil)
		}
	})
	if n.Metric("pop", "vipeer_views_dropped_total") == 0 {
		t.Error("views pile up without a limit")
	}
}

func TestARestartKeepsTitlesReadyAndAPurgeHasThemFilledAgain(t *testing.T) {
	t.Parallel()
	n := startPlanned(t, "", Operated)
	c := n.Operator("pop")
	announce(t, c, "/film/manifest.mpd")
	planFrom(t, c, 0)
	apply(t, c, operate.ApplyRequest{Now: true})
	awaitFilled(t, n, "pop")
	apply(t, c, operate.ApplyRequest{})
	n.Remove("edge").Close()
	n.Run("edge")
	awaitFilled(t, n, "edge")

	if _, err := c.Purge(t.Context(), operate.PurgeRequest{Paths: []string{"/film/40000/*"}}); err != nil {
		t.Fatal(err)
	}
	Eventually(t, "no node has all of it", func() bool {
		status, err := c.PlanStatus(t.Context())
		return err == nil && len(status.Titles[0].Ready) == 0
	})
	apply(t, c, operate.ApplyRequest{Now: true})
	awaitFilled(t, n, "pop")
	n.Origin.WantRequests(t, "/film/2000/1.m4s", len(n.Origin.Requests("/film/10000/1.m4s")))
}

func TestImportedTitlesAreSpelledAsPlayersSendThem(t *testing.T) {
	t.Parallel()
	n := startPlanned(t, "", Operated)
	c, batch := n.Operator("pop"), plan.Views{Format: plan.Format, Views: []plan.View{{Time: time.Now().AddDate(1, 0, 0).Unix(), Title: "/typo/"}}}
	for viewer := range uint64(30) {
		batch.Views = append(batch.Views, plan.View{Time: time.Now().Unix() - 60, Viewer: viewer, Title: "/un été/"})
	}
	if result, err := c.Import(t.Context(), batch); err != nil || *result != (operate.ImportResult{Imported: 30, Future: 1}) {
		t.Fatalf("%+v, %v", result, err)
	}
	if preview := planFrom(t, c, 30); len(preview.Changes) != 1 || preview.Changes[0].Folder != "/un%20%C3%A9t%C3%A9/" || len(preview.Jobs) != 2 {
		t.Errorf("%+v", preview)
	}
}
