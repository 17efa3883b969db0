package tracker

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

// fleetOf returns a fleet of a tracker named pop and of edges, each given as its name
// and more keys. An edge is linked to pop at cost 1, unless links names it.
func fleetOf(t rapid.TB, dir, geofeed string, links []string, edges ...string) (*fleet.Fleet, fib.Topology) {
	var text strings.Builder
	if geofeed != "" {
		text.WriteString("geofeed: geofeed.csv\n")
		if err := os.WriteFile(filepath.Join(dir, "geofeed.csv"), []byte(geofeed), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text.WriteString("services: [{name: vod, origins: ['http://o.test'], fallback: 'http://cdn.test/v'}]\n")
	text.WriteString("nodes:\n  - {name: pop, roles: [pop, tracker], http: '127.0.0.1:1', peer: '127.0.0.1:2'}\n")
	given := strings.Join(links, " ")
	for i, edge := range edges {
		name, keys, _ := strings.Cut(edge, ",")
		if !strings.Contains(keys, "url:") {
			keys = fmt.Sprintf("url: 'http://%s', %s", name, keys)
		}
		fmt.Fprintf(&text, "  - {name: %s, roles: [edge], http: '127.0.0.1:%d', peer: '127.0.0.2:%[2]d', %s}\n", name, 10+i, keys)
		if !strings.Contains(given, " "+name+"]") {
			links = append(links, "{between: [pop, "+name+"]}")
		}
	}
	f, err := fleet.Parse(filepath.Join(dir, "fleet.yaml"), []byte(text.String()+"links: ["+strings.Join(links, ",\n ")+"]"))
	if err != nil {
		t.Fatal(err)
	}
	var topology fib.Topology
	for _, n := range f.Nodes {
		topology.Nodes = append(topology.Nodes, fib.Node{Name: n.Name, Capacity: n.Capacity()})
	}
	for _, l := range f.Links {
		topology.Links = append(topology.Links, fib.Link{A: l.Between[0], B: l.Between[1], Cost: l.Cost})
	}
	return f, topology
}

func mustNew(t rapid.TB, f *fleet.Fleet, topology fib.Topology) *Tracker {
	tracker, err := New(f, f.Node("pop"), topology)
	if err != nil {
		t.Fatal(err)
	}
	return tracker
}

func trackerOf(t testing.TB, geofeed string, links []string, edges ...string) *Tracker {
	f, topology := fleetOf(t, t.TempDir(), geofeed, links, edges...)
	return mustNew(t, f, topology)
}

func (t *Tracker) listed(viewer string, name ccn.Name) (names []string) {
	c := t.Choose(netip.MustParseAddr(viewer), name)
	for _, i := range c.edges[:c.count] {
		names = append(names, t.edges[i].Name)
	}
	return names
}

func title(i int) ccn.Name { return ccn.Name(fmt.Sprintf("/vod/%d/a.mpd", i)) }

func TestTheLongestPrefixPicksTheEdgeAndElseTheNearest(t *testing.T) {
	tracker := trackerOf(t, `10.2.0.0/16,FR,FR-ARA,Lyon
10.3.0.0/16,FR,FR-ARA,Grenoble
10.4.0.0/16,FR,FR-BRE,Brest
10.1.0.0/16,FR,FR-ARA,Lyon
10.5.0.0/16,DE,,
2001:db8:1::/48,fr,fr-ara,LYON`, []string{"{between: [pop, near], cost: 0.5}"},
		"wide, clients: [10.0.0.0/8, '2001:db8::/32']", "narrow, clients: [10.1.0.0/16]", "near",
		"city, region: [lyon]", "region, region: [fr-ARA]", "country, region: [Fr]")
	for viewer, want := range map[string]string{
		"10.9.0.1": "wide", "10.1.0.1": "narrow", "::ffff:10.1.0.1": "narrow", "2001:db8::1%eth0": "wide", "192.0.2.1": "near",
		"10.2.0.1": "city", "2001:db8:1::1": "city", "10.3.0.1": "region", "10.4.0.1": "country", "10.5.0.1": "wide",
	} {
		if got := tracker.listed(viewer, title(1))[0]; got != want {
			t.Errorf("%s goes to %s, want %s", viewer, got, want)
		}
	}
}

func TestEdgesOfASiteShareTitlesByCapacity(t *testing.T) {
	for want, keys := range map[float64][2]string{
		0.75: {"ram: 1GiB, bandwidth: 30Gbit", "ram: 4GiB, bandwidth: 10Gbit"},
		0.20: {"ram: 1GiB, bandwidth: 30Gbit", "ram: 4GiB"},
	} {
		tracker := trackerOf(t, "", nil, "a, site: Lyon, clients: [10.0.0.0/8], "+keys[0], "b, site: lyon, "+keys[1], "other")
		const titles = 4000
		got := 0.0
		for i := range titles {
			edges := tracker.listed("10.0.0.1", title(i))
			if edges[0] == "a" {
				got += 1.0 / titles
			}
			if edges[2] != "other" || !slices.Equal(edges, tracker.listed("10.9.9.9", ccn.Name(title(i).Folder()+"1.m4s?x=a/b"))) {
				t.Fatalf("title %d goes to %v, or is split between edges", i, edges)
			}
		}
		if math.Abs(got-want) > 0.03 {
			t.Errorf("with %q, a has %.2f of the titles, want %.2f", keys, got, want)
		}
	}
}

func TestAnOverloadedEdgeShedsItsShareAndAlwaysTheSameViewers(t *testing.T) {
	tracker := trackerOf(t, "", nil, "a, clients: [10.0.0.0/8]", "b")
	const viewers = 4000
	shedAt := func(conditions map[string]Condition) map[int]bool {
		tracker.SetConditions(conditions)
		shed := map[int]bool{}
		for i := range viewers {
			if tracker.listed(fmt.Sprintf("10.0.%d.%d", i/256, i%256), title(len(shed)))[0] == "b" {
				shed[i] = true
			}
		}
		return shed
	}
	few, many := shedAt(map[string]Condition{"a": {Shed: 0.2}}), shedAt(map[string]Condition{"a": {Shed: 0.6}})
	if math.Abs(float64(len(few))/viewers-0.2) > 0.03 || math.Abs(float64(len(many))/viewers-0.6) > 0.03 {
		t.Errorf("%d and %d of %d viewers were shed, want 20%% and 60%%", len(few), len(many), viewers)
	}
	for viewer := range few {
		if !many[viewer] {
			t.Fatalf("viewer %d came back as the load rose", viewer)
		}
	}
	if shed := shedAt(map[string]Condition{"a": {Shed: 1}, "b": {Shed: 0.1}}); len(shed) > 0 {
		t.Errorf("%d viewers moved although every edge is overloaded", len(shed))
	}
}

// naiveRanking orders the usable edges by plain searching and sorting.
func naiveRanking(f *fleet.Fleet, conditions map[string]Condition, viewer netip.Addr, name ccn.Name, sheds func(edge string) bool) (ranked []string) {
	edges := f.With(fleet.Edge)
	sameSite := func(a, b *fleet.Node) bool { return a == b || a.Site != "" && a.Site == b.Site }
	cost, longest := map[string]float64{"pop": 0}, -1
	for _, e := range edges {
		for _, clients := range e.Clients {
			if !clients.Contains(viewer) || clients.Bits() < longest {
				continue
			}
			if clients.Bits() > longest {
				cost, longest = map[string]float64{}, clients.Bits()
			}
			for _, mate := range edges {
				if sameSite(e, mate) {
					cost[mate.Name] = 0
				}
			}
		}
	}
	for range f.Nodes {
		for _, l := range f.Links {
			for side, from := range l.Between {
				before, reached := cost[from]
				if known, ok := cost[l.Between[1-side]]; reached && (!ok || before+l.Cost < known) {
					cost[l.Between[1-side]] = before + l.Cost
				}
			}
		}
	}
	tiers := map[float64][]*fleet.Node{}
	for _, e := range edges {
		distance := math.Inf(1)
		for _, mate := range edges {
			if sameSite(e, mate) {
				distance = min(distance, cost[mate.Name])
			}
		}
		tiers[distance] = append(tiers[distance], e)
	}
	for _, distance := range slices.Sorted(maps.Keys(tiers)) {
		tier := tiers[distance]
		byStorage := slices.ContainsFunc(tier, func(e *fleet.Node) bool { return e.Bandwidth == 0 })
		for range tier {
			var rest rendezvous.Set
			for _, e := range tier {
				if !slices.Contains(ranked, e.Name) {
					rest.Add(e.Name, map[bool]float64{true: float64(e.Capacity()), false: float64(e.Bandwidth)}[byStorage])
				}
			}
			ranked = append(ranked, rest.Pick(name.Folder()))
		}
	}
	ranked = slices.DeleteFunc(ranked, func(edge string) bool { return conditions[edge].Down || conditions[edge].Drained })
	if slices.ContainsFunc(ranked, func(edge string) bool { return conditions[edge].Shed == 0 }) {
		last := map[bool]int{true: 1}
		slices.SortStableFunc(ranked, func(a, b string) int { return cmp.Compare(last[sheds(a)], last[sheds(b)]) })
	}
	return ranked
}

func TestChoicesAgreeWithANaiveRanking(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		oneOf := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
		var edges, links []string
		conditions, nodes := map[string]Condition{}, []string{"pop"}
		for i := range rapid.IntRange(1, 9).Draw(t, "edges") {
			name := fmt.Sprint("e", i)
			edges = append(edges, name+","+oneOf("site", "", "site: x,", "site: y,")+oneOf("bandwidth", "bandwidth: 1Gbit,", "bandwidth: 9Gbit,", "")+
				oneOf("ram", "ram: 1GiB,", "ram: 3GiB,")+oneOf("clients", "", "clients: [10.0.0.0/8]", "clients: [10.1.0.0/16, '2001:db8::/32']", "clients: ['::/0']"))
			for _, other := range rapid.SliceOfNDistinct(rapid.SampledFrom(nodes), 1, min(2, len(nodes)), rapid.ID).Draw(t, "neighbours") {
				links = append(links, fmt.Sprintf("{between: [%s, %s], cost: %s}", other, name, oneOf("cost", "1", "2", "5")))
			}
			conditions[name] = rapid.SampledFrom([]Condition{{}, {}, {}, {Down: true}, {Drained: true}, {Shed: 1}, {Shed: 1e-12}}).Draw(t, "condition")
			nodes = append(nodes, name)
		}
		f, topology := fleetOf(t, dir, "", links, edges...)
		tracker := mustNew(t, f, topology)
		tracker.SetConditions(conditions)
		viewer, name := oneOf("viewer", "10.0.0.1", "10.1.0.1", "192.0.2.1", "2001:db8::1", "fd00::1"), title(rapid.Int().Draw(t, "title"))

		want := naiveRanking(f, conditions, netip.MustParseAddr(viewer), name, func(edge string) bool { return conditions[edge].Shed == 1 })
		elsewhere := func(edge string) bool { return f.Node(edge).Site == "" || f.Node(edge).Site != f.Node(want[0]).Site }
		if len(want) > 3 && !elsewhere(want[1]) {
			if i := 2 + slices.IndexFunc(want[2:], elsewhere); i > 2 {
				want = slices.Concat(want[:2], want[i:i+1], want[2:i], want[i+1:])
			}
		}
		if got := tracker.listed(viewer, name); !slices.Equal(got, want[:min(3, len(want))]) {
			t.Fatalf("chose %v of %v", got, want)
		}
		explained := tracker.Explain(netip.MustParseAddr(viewer), name)
		if len(explained.Edges) != len(edges) || explained.FallsBack != (len(want) == 0) ||
			!slices.EqualFunc(explained.Edges[:len(want)], want, func(e ExplainedEdge, name string) bool { return e.Name == name }) {
			t.Fatalf("explained %+v, want the order %v", explained, want)
		}
	})
}

func TestAnExplanationGivesThePrefixAndAReasonForEachEdge(t *testing.T) {
	tracker := trackerOf(t, "# ours\n10.1.0.0/16,FR,,", []string{
		"{between: [pop, c], cost: 2}", "{between: [pop, d], cost: 3}", "{between: [pop, e], cost: 4}", "{between: [pop, f], cost: 5}",
	}, "a, region: [FR]", "b, clients: [10.0.0.0/8]", "c", "d", "e", "f", "g")
	tracker.SetConditions(map[string]Condition{"a": {Shed: 1}, "b": {Down: true}, "g": {Drained: true}})
	x := tracker.Explain(netip.MustParseAddr("10.1.2.3"), title(1))
	got := fmt.Sprintln(x.Prefix, x.Source, x.Line, x.Fallback, x.FallsBack)
	for _, e := range x.Edges {
		got += fmt.Sprintln(e.URL, e.Distance, e.Reason)
	}
	const want = `10.1.0.0/16 geofeed 2 http://cdn.test/v/ false
http://c 3 chosen
http://d 4 alternative
http://e 5 alternative
http://f 6 further away
http://a 0 overloaded: sheds 100% of its viewers, this one too
http://g 2 drained
http://b 2 down
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	for viewer, want := range map[string]string{"10.2.0.1": "clients", "::1": "none"} {
		if got := tracker.Explain(netip.MustParseAddr(viewer), title(1)).Source; got != want {
			t.Errorf("%s matches by %s, want %s", viewer, got, want)
		}
	}
}

// largeFleet has 2,000 edges, each with a city of its own, and 100,000 prefixes.
func largeFleet(t testing.TB) (*fleet.Fleet, fib.Topology) {
	var geofeed strings.Builder
	var edges []string
	for i := range 1999 {
		edges = append(edges, fmt.Sprintf("e%d, region: [city%[1]d]", i))
	}
	for i := range 50_000 {
		fmt.Fprintf(&geofeed, "10.%d.%d.0/24,FR,,city%d\n2001:db8:%x::/48,FR,,city%[3]d\n", i/256, i%256, i%len(edges), i)
	}
	return fleetOf(t, t.TempDir(), geofeed.String(), nil, edges...)
}

func TestALargeFleetTakesLittleMemoryAndChoosingTakesNone(t *testing.T) {
	inUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	f, topology := largeFleet(t)
	before := inUse()
	tracker := mustNew(t, f, topology)
	grown := inUse() - before
	if t.Logf("the tracker takes %d KiB", grown>>10); grown > 8<<20 {
		t.Error("that is more than 8 MiB")
	}
	conditions, name := map[string]Condition{"e7": {Shed: 0.5}}, title(1)
	for _, viewer := range []netip.Addr{netip.MustParseAddr("10.0.7.1"), netip.MustParseAddr("2001:db8:9::1"), netip.MustParseAddr("192.0.2.1")} {
		if n := testing.AllocsPerRun(10, func() { tracker.SetConditions(conditions); tracker.Choose(viewer, name) }); n > 0 {
			t.Errorf("choosing for %s takes %v allocations", viewer, n)
		}
	}
	if got := tracker.listed("2001:db8:9::1", name)[0]; got != "e9" {
		t.Errorf("a viewer in city9 goes to %s", got)
	}
}

func BenchmarkLargeFleet(b *testing.B) {
	f, topology := largeFleet(b)
	tracker := mustNew(b, f, topology)
	b.Run("New", func(b *testing.B) {
		for b.Loop() {
			mustNew(b, f, topology)
		}
	})
	b.Run("FirstViewerOfASite", func(b *testing.B) {
		for b.Loop() {
			tracker.orderBy(tracker.distances(tracker.audiences[1]))
		}
	})
	b.Run("Choose", func(b *testing.B) {
		for viewer, name := netip.MustParseAddr("10.0.7.1"), title(1); b.Loop(); {
			tracker.Choose(viewer, name)
		}
	})
}
