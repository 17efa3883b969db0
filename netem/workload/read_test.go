package workload

import (
	"math"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

var threeEdges = Network{Edges: []string{"nice", "le-mans", "orleans"}, Storage: 1 << 30}

func saved(t testing.TB, text string) string {
	file := filepath.Join(t.TempDir(), "requests.csv")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func mustRead(t testing.TB, source Source, seed uint64) *Trace {
	t.Helper()
	trace, err := Read(source, threeEdges, seed)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func TestATraceIsSortedStablyAndStartsAtZero(t *testing.T) {
	got := mustRead(t, Source{File: saved(t, "time,edge,object,bytes,live\n12.5,Orléans,a/1.ts,10,\n10,nice,b,1KiB,no\n12.5,Le Mans,a/1.ts,30,yes\n12.5,nice,a/1.ts,20,\n")}, 1)
	want := &Trace{
		Edges: threeEdges.Edges, Objects: []Object{{Path: "a/1.ts", Bytes: 30, Live: true}, {Path: "b", Bytes: 1024}},
		Requests: []Request{{0, 1024, 0, 1}, {2.5, 10, 2, 0}, {2.5, 30, 1, 0}, {2.5, 20, 0, 0}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestABadSourceSaysWhy(t *testing.T) {
	const trace, log = "0,nice,a,1\n", "user,item,time\nu,i,1\n"
	for want, source := range map[string]Source{
		`:2: the fleet has no edge "pau"; its edges are nice, le-mans, orleans`: {File: trace + "1,pau,a,1\n"},
		":2: 2199023255552 bytes are more":                                      {File: trace + "1,nice,a,2TiB\n"},
		"the limit is 2048":                                                     {File: trace + "1,nice," + strings.Repeat("a", 3000) + ",1\n"},
		"has no requests":                                                       {File: "time,edge,object,bytes\n"},
		"has its own sizes":                                                     {File: trace, Size: 1},
		"give one of them":                                                      {File: log, Size: 1, Catalogue: 2},
		"size_range cannot be":                                                  {File: log, SizeRange: 0.5},
		"catalogue cannot be":                                                   {File: log, Catalogue: math.NaN()},
	} {
		source.File = saved(t, source.File)
		if _, err := Read(source, threeEdges, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnyTextHasAValidPathOfItsOwnThatKeepsFoldersAndNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(`/.\%2e~ca?#; `)))).Draw(t, "text")
		path := pathOf(text)
		if u, err := url.Parse("http://edge/" + path); err != nil || u.Path != "/"+path || filepath.Clean("/"+path) != "/"+path || ccn.Name("/v/"+path).Check() != nil {
			t.Fatalf("%q is no plain path", path)
		}
		if textOf(path) != text || strings.Count(path, "/") != strings.Count(text, "/") {
			t.Fatalf("%q gives %q back", path, textOf(path))
		}
		if first := ccn.Name(pathOf(text + "/é 9.ts")).Rendition(); first == 0 || first != ccn.Name(pathOf(text+"/é 10.ts")).Rendition() || ccn.Name(titlePath(text)).Rendition() != 0 {
			t.Fatal("renditions are not told apart")
		}
	})
}

// wantSameRequests compares what is asked for, whatever the objects' indexes.
func wantSameRequests(t *testing.T, trace *Trace) {
	t.Helper()
	var text strings.Builder
	if err := trace.Write(&text); err != nil {
		t.Fatal(err)
	}
	again := mustRead(t, Source{File: saved(t, text.String())}, 0)
	if len(again.Requests) != len(trace.Requests) {
		t.Fatalf("%d requests of %d came back", len(again.Requests), len(trace.Requests))
	}
	for i, r := range trace.Requests {
		got := again.Requests[i]
		if got.Time != r.Time-trace.Requests[0].Time || got.Bytes != r.Bytes || got.Edge != r.Edge || again.Objects[got.Object] != trace.Objects[r.Object] {
			t.Fatalf("%+v for %+v came back as %+v for %+v", r, trace.Objects[r.Object], got, again.Objects[got.Object])
		}
	}
}

func TestEveryGeneratedWorkloadComesBackFromItsFile(t *testing.T) {
	for _, kind := range Kinds() {
		trace, err := Generate(Spec{Kind: kind, Requests: 2000}, threeEdges, 1)
		if err != nil {
			t.Fatal(err)
		}
		wantSameRequests(t, trace)
	}
}

func FuzzWhatIsReadComesBackFromItsFile(f *testing.F) {
	f.Add("time,edge,object,bytes,release\n2,nice,\"=a,\"\"b\r\n\",5,1\n1e-3,NICE,/../é 1,1kB\n")
	f.Add("1::0104257::8::1364690142\n2::-x/y::8::1364690141\n")
	f.Fuzz(func(t *testing.T, text string) {
		if trace, err := Read(Source{File: saved(t, text)}, threeEdges, 1); err == nil {
			wantSameRequests(t, trace)
		}
	})
}

func BenchmarkReadTwoMillionRequests(b *testing.B) {
	trace, _ := Generate(Spec{}, threeEdges, 1)
	var text strings.Builder
	_ = trace.Write(&text)
	source := Source{File: saved(b, text.String())}
	for b.Loop() {
		mustRead(b, source, 1)
	}
}

func TestViewersKeepTheirEdgeUnlessARegionNamesOne(t *testing.T) {
	text := "user,item,time,region\n"
	for i := range 300 {
		user := "u" + strconv.Itoa(i)
		text += user + ",a,1,\n" + user + ",b,1,Mars\n" + user + ",c,1,Orléans\n"
	}
	source := Source{File: saved(t, text), Size: 7}
	trace, perEdge := mustRead(t, source, 1), make([]int, 3)
	for views := range slices.Chunk(trace.Requests, 3) {
		if perEdge[views[0].Edge]++; views[0].Edge != views[1].Edge || views[2].Edge != 2 || views[0].Bytes != 7 {
			t.Fatalf("%+v", views)
		}
	}
	if slices.Min(perEdge) < 70 || !reflect.DeepEqual(trace, mustRead(t, source, 1)) || reflect.DeepEqual(trace, mustRead(t, source, 2)) {
		t.Errorf("the edges have %v viewers, or the seed does not decide them", perEdge)
	}
}

func TestTitlesAddUpToTheCatalogueAndSpanTheRange(t *testing.T) {
	text := "user,item,time\n"
	for i := range 1000 {
		text += "u," + strconv.Itoa(i) + ",1\n"
	}
	for _, source := range []Source{{}, {Catalogue: 3, SizeRange: 64}} {
		source.File = saved(t, text)
		var sizes []float64
		var sum float64
		for _, o := range mustRead(t, source, 1).Objects {
			sizes, sum = append(sizes, float64(o.Bytes)), sum+float64(o.Bytes)
		}
		catalogue, span := sum/float64(threeEdges.Storage), slices.Max(sizes)/slices.Min(sizes)/max(1, source.SizeRange)
		if want := map[float64]float64{0: 10, 3: 3}[source.Catalogue]; math.Abs(catalogue-want) > 1e-5 || span > 1 || span < 0.9 {
			t.Errorf("%+v: a catalogue of %v over %v of the range", source, catalogue, span)
		}
	}
}

func TestMovieTweetingsIsReadWhole(t *testing.T) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with viewing/movietweetings-100k.dat")
	}
	trace := mustRead(t, Source{File: filepath.Join(data, "viewing", "movietweetings-100k.dat")}, 1)
	if weeks := trace.Requests[len(trace.Requests)-1].Time / (7 * 86400); len(trace.Requests) != 100_000 || len(trace.Objects) != 10_506 || int(weeks) != 26 {
		t.Errorf("%d views of %d titles in %.1f weeks", len(trace.Requests), len(trace.Objects), weeks)
	}
	wantSameRequests(t, trace)
}

func TestAViewingLogKeepsItsOwnSizesOrSaysThatItHasNone(t *testing.T) {
	sized := mustRead(t, Source{File: saved(t, "time,user,object,bytes\n1,ann,a,10\n2,bob,a,30\n")}, 1)
	if sized.Objects[0].Bytes != 30 || sized.Requests[0].Bytes != 10 || sized.Notes != nil {
		t.Errorf("got %+v", sized)
	}
	if plain := mustRead(t, Source{File: saved(t, "time,user,object\n1,ann,a\n")}, 1); len(plain.Notes) != 1 {
		t.Errorf("got %+v", plain)
	}
}
