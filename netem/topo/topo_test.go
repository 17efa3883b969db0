package topo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

func must(t *testing.T) func(*Result, error) *Result {
	return func(r *Result, err error) *Result {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
}

func names(f *fleet.Fleet, role fleet.Role) string {
	var names []string
	for _, n := range f.With(role) {
		names = append(names, n.Name)
	}
	return strings.Join(names, " ")
}

func between(f *fleet.Fleet, a, b string) fleet.Link {
	for _, l := range f.Links {
		if slices.Contains(l.Between, a) && slices.Contains(l.Between, b) {
			return l
		}
	}
	return fleet.Link{}
}

func TestTheDefaultTreeIsTheReferenceNetwork(t *testing.T) {
	f := must(t)(Tree(Options{})).Fleet
	if len(f.Nodes) != 11 || len(f.With(fleet.Edge)) != 8 || names(f, fleet.Core) != "core1 core2" || f.ControlHost() != f.Node("pop") || names(f, fleet.Tracker) != "pop" {
		t.Errorf("nodes: %+v", f.Nodes)
	}
	if len(f.Links) != 10 || between(f, "core1", "edge4").Cost != 1 || between(f, "core2", "edge5").Cost != 1 ||
		slices.ContainsFunc(f.Nodes, func(n fleet.Node) bool { return n.Capacity() != 1000<<20 }) {
		t.Errorf("%+v", f)
	}
}

func TestNodesWithNoSizeShareWhatIsLeftOfTheTotal(t *testing.T) {
	f := must(t)(Tree(Options{Total: 15 << 30, PoPSize: 5 << 30})).Fleet
	if pop, edge := f.Node("pop"), f.Node("edge8"); pop.Disk != 5<<30 || edge.RAM != 1<<30 || edge.HasDisk() {
		t.Errorf("%+v\n%+v", pop, edge)
	}
}

func TestFrancePeersAtHalfTheCost(t *testing.T) {
	f := must(t)(France(Options{})).Fleet
	for _, edge := range f.With(fleet.Edge) {
		if between(f, "paris", edge.Name).Cost == 0 {
			t.Errorf("%s has no link to paris", edge.Name)
		}
	}
	transit, peering := between(f, "paris", "nice"), between(f, "lille", "reims")
	if len(f.With(fleet.Edge)) != 13 || transit.Cost != 685 || transit.Delay != 3425e3 || peering.Cost != 84 || peering.Delay != 840e3 {
		t.Errorf("%+v, %+v", transit, peering)
	}
}

// awkward has what real files have.
const awkward = `# A comment.
graph [ Network "Tiny &amp; odd" Creator "Topology Zoo Toolset" Source "a
nodes: []"
  node [ id 0 label "Saint-&#201;tienne?" Latitude 0 Longitude 0 graphics [ label "no" ] ]
  node [ id 1 label "Twin" Latitude 0 Longitude 2 ]
  node [ id 2 label "Twin" Latitude 1 Longitude 0 ]
  node [ id 3 label "None" hyperedge 1 ]
  node [ id 4 label "Lost" ]
  node [ id 5 label "Internet" Internal 0 ]
  node [ id 6 label "Island" Latitude 0 Longitude 3 ]
  edge [ source 0 target 3 LinkSpeedRaw 1.0E9 ] edge [ source 3 target 0 LinkLabel "2.5 Gbps" ]
  edge [ source 3 target 1 LinkLabel "OC-3c" ] edge [ source 0 target 2 ] edge [ source 2 target 2 ]
  edge [ source 0 target 4 ] edge [ source 0 target 5 ]
]`

func TestAnAwkwardNetworkBecomesAFleetThatSaysWhatWasGuessed(t *testing.T) {
	r := must(t)(convert(awkward, Options{}))
	if got := strings.Join(r.Fleet.Names(), " "); got != "saint-etienne junction-3 twin-1 twin-2 lost" || names(r.Fleet, fleet.Core) != "junction-3" {
		t.Errorf("the nodes are %s", got)
	}
	for i, want := range []string{"111 155520000", "111 3500000000", "111 155520000", "111 155520000"} {
		if l := r.Fleet.Links[i]; fmt.Sprint(l.Cost, l.Rate) != want {
			t.Errorf("%+v, want %s", l, want)
		}
	}
	for _, want := range []string{"Tiny & odd", "CC BY 4.0", "internet", "island", "merged", "median length", "role pop", "rate: 3500Mbit"} {
		if !strings.Contains(string(r.Text), want) {
			t.Errorf("no %q in\n%s", want, r.Text)
		}
	}
}

func TestOptionsChooseRolesAndKeepNodes(t *testing.T) {
	for want, o := range map[string]Options{
		"island/junction-3 saint-etienne twin-1/lost twin-2":          {PoP: []string{"ISLAND"}},
		"twin-2/junction-3 lost twin-1/saint-etienne":                 {PoP: []string{"twin-2"}, Edge: []string{"Saint-Étienne?"}},
		"saint-etienne/junction-3/internet island lost twin-1 twin-2": {Join: true, External: true, Core: []string{"0"}},
		"saint-etienne twin-2/junction-3 lost/twin-1":                 {PoP: []string{"2"}, Edge: []string{"1"}},
	} {
		f := must(t)(convert(awkward, o)).Fleet
		slices.SortFunc(f.Nodes, func(a, b fleet.Node) int { return strings.Compare(a.Name, b.Name) })
		if got := names(f, fleet.PoP) + "/" + names(f, fleet.Core) + "/" + names(f, fleet.Edge); got != want {
			t.Errorf("%+v gives %s, want %s", o, got, want)
		}
	}
}

func TestSpeedsInLabels(t *testing.T) {
	for label, want := range map[string]float64{
		"155 Mbps": 155e6, "2x10G": 20e9, "10GE": 10e9, "2,5 Gbit/s": 2.5e9, "34-155Mb/s": 155e6, "STM-4": 622.08e6, "2xOC-12": 1244.16e6, "GigE": 1e9,
		"Lit Fibre": 0, "120 km": 0, "Route 66 toll": 0,
	} {
		if got := speedIn(label); got != want {
			t.Errorf("%s is %v", label, got)
		}
	}
}

const tiny = `<?xml version="1.0" encoding="ISO-8859-1"?>
<graphml><key id="k" for="edge" attr.name="LinkLabel"><default>1 Gbps</default></key><key id="l" for="node" attr.name="label"/>
<graph><node id="n0"><data key="l">N` + "\xee" + `mes</data></node><node id="Pau"/><edge source="n0" target="Pau"/></graph></graphml>`

func TestGraphMLHasItsEncodingAndDefaults(t *testing.T) {
	if l := between(must(t)(convert(tiny, Options{})).Fleet, "nimes", "pau"); l.Rate != 1e9 || l.Cost != 1 {
		t.Errorf("%+v", l)
	}
}

func TestARefusalNamesTheFileTheLineAndTheCause(t *testing.T) {
	for _, c := range []struct {
		text, want string
		Options
	}{
		{text: "graph [\nnode [ id 1", want: "net:2: this [ is never closed"},
		{text: "graph [\nnode [ id 1 ]\nnode [ id 1 ] ]", want: "net:3: each node needs an id"},
		{text: "graph [ node [ id 1 ]\nedge [ source 1 target 2 ] ]", want: "net:2: the edge from"},
		{text: "graph [ node [ id 1 Latitude 91 Longitude 0 ] ]", want: "net:1: latitude"},
		{text: "graph [ node [ id 1 ] ]", want: "no two nodes"},
		{text: "graph [" + strings.Repeat("node [ ]", 3000), want: "up to 2000 nodes"},
		{text: strings.Repeat("a [", 1e6), want: "nests more than"},
		{text: strings.Repeat("<a>", 1e6), want: "nests more than"},
		{text: strings.Repeat(" ", maxFileSize+1), want: "larger than 16MiB"},
		{text: tiny[:len(tiny)-30], want: "net:3: XML syntax error"},
		{tiny, "no coordinates", Options{Cost: "km"}},
		{awkward, `did you mean "lost"`, Options{PoP: []string{"last"}}},
		{awkward, "name one of twin-1, twin-2", Options{PoP: []string{"Twin"}}},
		{awkward, "give it one role", Options{PoP: []string{"lost"}, Edge: []string{"lost"}}},
		{awkward, "give lower counts", Options{Edge: []string{"9"}}},
		{awkward, "left to be an edge", Options{Core: []string{"3"}}},
		{awkward, "less than 1MiB", Options{Total: 1 << 20}},
		{awkward, "give --port", Options{Port: 65530}},
	} {
		file := filepath.Join(t.TempDir(), "net")
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(file, c.Options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
	if _, err := Tree(Options{Fanout: []int{50, 1 << 62}}); err == nil {
		t.Error("a huge tree was made")
	}
}

func TestAnyNetworkGivesOneValidFleetInBothFormatsAndAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 12).Draw(t, "nodes")
		var gml, graphML []string
		for id := range size {
			label := rapid.StringOfN(rapid.RuneFrom([]rune("aAé1-. #")), 0, 3, -1).Draw(t, "label")
			values := map[string]any{"label": label}
			if rapid.Bool().Draw(t, "placed") {
				values["Latitude"], values["Longitude"] = rapid.Float64Range(-90, 90).Draw(t, "latitude"), rapid.Float64Range(-180, 180).Draw(t, "longitude")
			}
			a, b := fmt.Sprintf("node [ id %d", id), fmt.Sprintf(`<node id="%d">`, id)
			for key, value := range values {
				a, b = a+fmt.Sprintf(` %s "%v"`, key, value), b+fmt.Sprintf(`<data key="%s">%v</data>`, key, value)
			}
			gml, graphML = append(gml, a+" ]"), append(graphML, b+"</node>")
		}
		for _, ends := range rapid.SliceOfN(rapid.IntRange(0, size*size-1), 0, 20).Draw(t, "links") {
			gml = append(gml, fmt.Sprintf("edge [ source %d target %d ]", ends/size, ends%size))
			graphML = append(graphML, fmt.Sprintf(`<edge target="%d" source="%d"/>`, ends/size, ends%size))
		}
		slices.Reverse(graphML)
		a, errA := convert("graph [ "+strings.Join(gml, "\n")+" ]", Options{Join: true})
		b, errB := convert("<graphml><graph>"+strings.Join(graphML, "\n")+"</graph></graphml>", Options{Join: true})
		if errA != nil || errB != nil {
			t.Fatal(errA, errB)
		} else if string(a.Text) != string(b.Text) || len(a.Fleet.Nodes) != size {
			t.Fatalf("%s\n%s", a.Text, b.Text)
		}
	})
}

func FuzzAFileIsRefusedOrGivesAValidFleet(f *testing.F) {
	f.Add(awkward, true)
	f.Add(tiny, false)
	f.Fuzz(func(t *testing.T, text string, join bool) {
		if _, err := convert(text, Options{Join: join}); errors.As(err, new(fleet.Faults)) {
			t.Fatalf("the fleet file is not valid: %v", err)
		}
	})
}

func TestTheZoosNetworksGiveTheSameFleetInBothFormats(t *testing.T) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with Topology Zoo files under topologies/")
	}
	for name, want := range map[string][2]int{"Abilene": {11, 14}, "DeutscheTelekom": {30, 55}, "Geant2012": {40, 61}, "Kdl": {754, 895}, "Renater2010": {38, 49}} {
		file := filepath.Join(data, "topologies", name)
		a, b := must(t)(Read(file+".gml", Options{})), must(t)(Read(file+".graphml", Options{}))
		if got := [2]int{len(a.Fleet.Nodes), len(a.Fleet.Links)}; got != want || string(a.Text) != string(b.Text) {
			t.Errorf("%s has %v nodes and links, or differs between the formats", name, got)
		}
	}
}
