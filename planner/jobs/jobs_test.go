package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
	"github.com/vipeer-cdn/vipeer/planner/place"
	"github.com/vipeer-cdn/vipeer/planner/predict"
)

func saved(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func local(t *testing.T, spec Spec, asJSON bool, files ...string) string {
	t.Helper()
	dir := Folder(t.TempDir())
	kind, err := spec.KindOf()
	if err == nil {
		spec.Input, err = kind.Prepare(files, demand.Options{}, dir.Store)
	}
	var result []Blob
	if err == nil {
		result, err = spec.Local(t.Context(), dir, func(int, *Stage) {})
	}
	var out strings.Builder
	if err == nil {
		err = kind.Print(&out, Read(result, dir.Open), asJSON)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func randomLog(views int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), []byte("time,user,item,region\n")
	for i := range views {
		user := random.IntN(views / 10)
		text = table.AppendRow(text, int64(1700000000+60*i), fmt.Sprint("user", user), fmt.Sprint("film", random.IntN(1+random.IntN(80))), fmt.Sprint("r", user%3))
	}
	return string(text)
}

func TestPopularityKeepsAwkwardNamesAsText(t *testing.T) {
	file := saved(t, "user;title;time;region\n1;=cmd();1700000000;Île\n2;=cmd();1700000001;Île\n3;\"a\tb\n\x1b\"\"\\\";1700000002;Île\n4;z;1700000003;\n5;late;1800000000;\n")
	spec := Spec{Kind: "popularity", Until: 1800000000}
	if got, want := local(t, spec, false, file), "region\ttitle\tviews\n\tz\t1\nÎle\t\\x3dcmd()\t2\nÎle\ta\\x09b\\x0a\\x1b\"\\x5c\t1\n"; got != want {
		t.Errorf("got %q", got)
	}
	if got := local(t, spec, true, file); !strings.Contains(got, `{"region":"Île","title":"a\tb\n\u001b\"\\","views":1}`+"\n") {
		t.Errorf("got %s", got)
	}
}

func TestRecommendationsAreThoseOfPredictHoweverTheyAreDealt(t *testing.T) {
	file := saved(t, randomLog(3000))
	log, _ := demand.Read(file, demand.Options{Names: true})
	var want []string
	for user, recommend := int32(0), predict.ItemBased(predict.NewMatrix(log)); int(user) < log.Users; user++ {
		for _, s := range recommend(user, 3) {
			want = append(want, log.NameOf(user)+"\t"+log.Titles[s.Title])
		}
	}
	slices.Sort(want)
	for _, tasks := range []int{1, 7} {
		var got []string
		for line := range strings.Lines(strings.TrimPrefix(local(t, Spec{Kind: "recommend", Tasks: tasks, Top: 3}, false, file), "user\ttitle\tscore\n")) {
			got = append(got, line[:strings.LastIndexByte(line, '\t')])
		}
		if slices.Sort(got); !slices.Equal(got, want) || !strings.HasPrefix(got[0], "user") {
			t.Errorf("%d tasks give %d lines, such as %q, for %d", tasks, len(got), got[0], len(want))
		}
	}
}

func TestNoAddressIsStored(t *testing.T) {
	file := saved(t, "time,client,title\n1700000000,192.0.2.7,a\n1700000001,192.0.2.7,b\n1700000002,2001:db8::1,a\n")
	if got := local(t, Spec{Kind: "recommend"}, false, file); got != "user\ttitle\tscore\n#2\tb\t0.707107\n" {
		t.Errorf("got %q", got)
	}
}

func TestGenerationsOfTasksEndWhereOneProcessDoes(t *testing.T) {
	random, demands := rand.New(rand.NewPCG(3, 4)), []string{}
	for range 300 {
		demands = append(demands, fmt.Sprintf("[%d, %d, %d]", random.IntN(3), random.IntN(60), 1+random.IntN(9)))
	}
	text := `{"sites": [{"name": "a", "storage": 9}, {"name": "b", "storage": 7, "service": 200}, {"name": "c", "storage": 5}], "origin_cost": [9, 8, 7],
		"peer_cost": [[0, 2, null], [2, 0, 3], [null, 3, 0]], "demand": [` + strings.Join(demands, ",") + "]}"
	in, _ := place.Parse("instance", []byte(text))
	want, _ := place.Solve(t.Context(), in, place.Options{Method: place.Demes, Seed: 5})
	if got := local(t, Spec{Kind: "demes", Seed: 5}, false, saved(t, text)); want.Rounds < 5 ||
		!strings.HasPrefix(got, fmt.Sprintf(`{"cost":%v,"rounds":%d,"placement":{"a":%s,`, want.Cost, want.Rounds, strings.ReplaceAll(fmt.Sprint(want.Placement[0]), " ", ","))) {
		t.Errorf("got %s for %+v", got, want)
	}
}

func TestTrafficIsSummedByPeriodAndNode(t *testing.T) {
	line := func(time, node, outcome string, cache, origin int) string {
		return fmt.Sprintf(`{"time":"2027-01-02T%s+01:00","msg":"request","node":%q,"outcome":%q,"bytes_cache":%d,"bytes_peer":5,"bytes_origin":%d}`+"\n", time, node, outcome, cache, origin)
	}
	first := line("11:59:59.9", "nice", "hit", 60, 0) + `{"time":"2027-01-02T11:00:00Z","msg":"interest","node":"core"}` + "\n" + line("12:00:00", "nice", "failed", 0, 15)
	got := local(t, Spec{Kind: "traffic"}, false, saved(t, first), saved(t, line("11:00:00", "nice", "miss", 0, 30)))
	if want := "2027-01-02T10:00:00Z\tnice\t2\t0\t60\t10\t30\t0.7\n2027-01-02T11:00:00Z\tnice\t1\t1\t0\t5\t15\t0.25\n"; !strings.HasSuffix(got, "saved\n"+want) {
		t.Errorf("got %s", got)
	}
}

func TestAllLinesOfAKeyGoToOnePartHoweverTheyAreWritten(t *testing.T) {
	dir := Folder(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		lines, d := rapid.SliceOf(rapid.StringMatching(`[a-c]{0,3}(\t[a-c\t]{0,4})?\n`)).Draw(t, "lines"), &dealer{}
		for i := range rapid.IntRange(1, 5).Draw(t, "parts") {
			d.parts = append(d.parts, &part{path: dir.Path(fmt.Sprint(i))})
		}
		for some := range slices.Chunk([]byte(strings.Join(lines, "")), rapid.IntRange(1, 9).Draw(t, "size")) {
			_, _ = d.Write(some)
		}
		var dealt []string
		partOf := map[string]int{}
		for i, p := range d.parts {
			if p.close() == 0 {
				continue
			}
			text, _ := io.ReadAll(Read([]Blob{{Name: fmt.Sprint(i), Bytes: p.bytes}}, dir.Open))
			for line := range strings.Lines(string(text)) {
				key := line[:strings.IndexAny(line, "\t\n")]
				if other, seen := partOf[key]; seen && other != i {
					t.Fatalf("%q is in parts %d and %d", key, other, i)
				}
				partOf[key], dealt = i, append(dealt, line)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(dealt)), slices.Sorted(slices.Values(lines))) {
			t.Fatalf("got %q", dealt)
		}
	})
}

func TestABlobThatIsCutShortIsAFaultOfStorage(t *testing.T) {
	dir := Folder(t.TempDir())
	in := &Cutter{Store: dir.Store}
	for range 40 {
		_, _ = in.Write(bytes.Repeat([]byte("nice\tfilm\t1\n"), 40_000))
	}
	blobs, err := in.Blobs()
	task := &Task{Step: steps.PopularityReduce, Input: blobs, Outputs: 1}
	if outcome, fault := task.Run(t.Context(), dir, "whole", func(float64) {}); err != nil || fault != nil || len(blobs) != 2 || outcome.Bytes[0] != int64(len("nice\tfilm\t1600000\n")) {
		t.Fatalf("%d blobs: %+v, %v, %v", len(blobs), outcome, err, fault)
	}
	for _, size := range []int64{blobs[0].Stored / 2, 0} {
		_ = os.Truncate(dir.Path(blobs[0].Name), size)
		if _, err := task.Run(t.Context(), dir, "short", func(float64) {}); !errors.As(err, new(StorageError)) {
			t.Errorf("got %v", err)
		}
	}
}

func TestQuietLogsAmongOthersChangeNothing(t *testing.T) {
	const interest = `{"time":"2027-01-02T10:00:00Z","level":"INFO","msg":"interest","node":"pop","id":"1","name":"/v/a/1.m4s","chunk":0,"leg":"pop","hops":"pop"}` + "\n"
	const request = `{"time":"2027-01-02T10:00:01Z","msg":"request","node":"nice","viewer":"192.0.2.1","method":"GET","path":"/v/a/a.mpd","status":200,"bytes_cache":3,"bytes_peer":0,"bytes_origin":1}` + "\n"
	for _, kind := range []string{"traffic", "popularity"} {
		alone := local(t, Spec{Kind: kind}, false, saved(t, request))
		if among := local(t, Spec{Kind: kind}, false, saved(t, ""), saved(t, interest), saved(t, strings.Repeat(interest, 50000)+request), saved(t, "\n")); among != alone || alone == "" {
			t.Errorf("%s gives %q, and with quiet logs %q", kind, alone, among)
		}
	}
}
