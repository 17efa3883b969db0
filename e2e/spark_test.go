//go:build spark

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/table"
)

// A lake is a folder of files on which jobs are launched. They run on a local Spark,
// or on Hadoop if VIPEER_STREAMING_JAR names its jar.
type lake struct {
	*testing.T
	dir, scratch string
}

func newLake(t *testing.T, files map[string]string) lake {
	t.Parallel()
	root := t.TempDir()
	l := lake{t, filepath.Join(root, "the lake"), filepath.Join(root, "scratch space")}
	l.must(os.Mkdir(l.scratch, 0o700))
	for name, text := range files {
		if strings.HasSuffix(name, ".gz") {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write([]byte(text))
			l.must(w.Close())
			text = packed.String()
		}
		l.must(os.MkdirAll(filepath.Dir(filepath.Join(l.dir, name)), 0o700))
		l.must(os.WriteFile(filepath.Join(l.dir, name), []byte(text), 0o600))
	}
	return l
}

func (l lake) must(err error) {
	if l.Helper(); err != nil {
		l.Fatal(err)
	}
}

func (l lake) names(dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	l.must(err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

const lakeOutput = "the result, 1"

// launch returns the lines of a job's result, and checks that it leaves nothing else.
func (l lake) launch(args ...string) (lines []string, said string, failure error) {
	l.Helper()
	launcher, err := filepath.Abs("../deploy/analytics/vipeer_jobs.py")
	l.must(err)
	command := []string{
		"spark-submit", "--master", "local[2]", "--conf", "spark.ui.enabled=false",
		"--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.driver.bindAddress=127.0.0.1", launcher, "spark",
	}
	if jar := os.Getenv("VIPEER_STREAMING_JAR"); jar != "" {
		command = []string{
			"python3", launcher, "hadoop", "--streaming-jar", jar, "-D", "fs.defaultFS=file:///", "-D", "mapreduce.framework.name=local",
			"-D", "fs.local.block.size=32768", // Local mode cuts only at blocks.
		}
	}
	c := exec.CommandContext(l.Context(), command[0], slices.Concat(command[1:], args, []string{"--vipeer", program, "--output", lakeOutput})...)
	c.Dir, c.Env = l.dir, append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "TMPDIR="+l.scratch)
	want := l.names(l.dir)
	out, failure := c.CombinedOutput()
	if failure == nil {
		want = slices.Sorted(slices.Values(append(want, lakeOutput)))
	}
	if got := l.names(l.dir); !slices.Equal(got, want) || len(l.names(l.scratch)) > 0 {
		l.Errorf("the job has left %q and %q, want %q", got, l.names(l.scratch), want)
	}
	parts, _ := filepath.Glob(filepath.Join(l.dir, lakeOutput, "part-*"))
	for _, part := range parts {
		text, err := os.ReadFile(part)
		l.must(err)
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	return lines, string(out), failure
}

// wantSame compares a launch with `vipeer jobs run`, and returns what the engine said.
// Keys may come in any order, but the lines of each key may not.
func (l lake) wantSame(launched, reference []string) string {
	l.Helper()
	stdout, stderr, err := run(l.dir, append([]string{"jobs", "run"}, reference...)...)
	if err != nil {
		l.Fatal(stderr)
	}
	got, said, err := l.launch(launched...)
	if err != nil {
		l.Fatalf("%v\n%s", err, said)
	}
	want := slices.Collect(strings.Lines(stdout))
	if !strings.HasPrefix(stdout, "{") {
		want = want[1:] // The header.
		key := func(line string) string { return line[:strings.IndexByte(line, '\t')+1] }
		for _, lines := range [][]string{got, want} {
			slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(key(a), key(b)) })
		}
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		l.Errorf("got %d lines, want %d:\n%.1000s\nwant:\n%.1000s", len(got), len(want), strings.Join(got, ""), strings.Join(want, ""))
	}
	return said
}

func (l lake) wantFailure(message string, args ...string) {
	l.Helper()
	if _, said, err := l.launch(args...); err == nil || !strings.Contains(said, message) {
		l.Errorf("%q: got %v, want a failure with %q:\n%s", args, err, message, said)
	}
}

// awkwardViews has its columns in an order that cannot be guessed without the header.
func awkwardViews(header string, seed uint64) string {
	titles := []string{"Me, Myself & Irene", `The "Burbs"`, "Amélie", "千と千尋の神隠し", "Ocean's 11", "a\ttab", `back\slash`, "=1+1", "#1 Hit", "line\u2028separator"}
	for i := range 40 {
		titles = append(titles, fmt.Sprint("Film ", i))
	}
	regions := []string{"Île-de-France", "Provence, Alpes", "nord", "東京"}
	random, log := rand.New(rand.NewPCG(seed, 0)), []byte(header+"\n")
	for i := range int64(4000) {
		user := random.IntN(300)
		log = table.AppendRow(log, 1_700_000_000+600*i, regions[user%len(regions)], titles[random.IntN(1+random.IntN(len(titles)))], fmt.Sprint("user ", user))
	}
	return string(log)
}

const viewsHeader = "time,region,title,user"

func nodeRequests() string {
	var log strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&log, `{"time":%d,"node":"edge-%d","msg":"request","viewer":"192.0.2.%d","method":"GET","path":"/vod/film-%d/manifest.mpd","status":200,`+
			`"outcome":%q,"bytes_cache":%d,"bytes_peer":%d,"bytes_origin":%d}`+"\n", 1_700_000_000+7*i, i%3, i%20, i%7, []string{"hit", "failed"}[i%11/10], i, i%13, i%101)
	}
	return log.String()
}

func smallInstance() string {
	random := rand.New(rand.NewPCG(1, 0))
	var demand []string
	for i := range 3 * 60 {
		demand = append(demand, fmt.Sprintf("[%d, %d, %d]", i%3, i/3, 1+random.IntN(100)))
	}
	return `{"sites": [{"name": "a", "storage": 8}, {"name": "b", "storage": 8}, {"name": "c", "storage": 8}],
"origin_cost": [10, 10, 10], "peer_cost": [[0, 2, 3], [2, 0, 2], [3, 2, 0]], "demand": [` + strings.Join(demand, ",\n") + "]}"
}

func TestSparkGivesEverySplitItsHeader(t *testing.T) {
	const name = "last week.csv"
	for about, c := range map[string]struct {
		header string
		flags  []string
	}{
		"plain":   {"\ufeffViews of the week\n" + viewsHeader, nil},
		"comment": {"# " + viewsHeader, []string{"--from", "2023-11-20 10:00"}},
		"renamed": {`time,region,it's a $title; really,user`, []string{"--columns", `item=it's a $title; really`, "--top", "20"}},
	} {
		t.Run(about, func(t *testing.T) {
			l, job := newLake(t, map[string]string{name: awkwardViews(c.header, 1)}), append([]string{"popularity", name}, c.flags...)
			said := l.wantSame(append(job, "--split-size", "32KiB", "--reduces", "6"), job)
			if !strings.Contains(said, name+":65536+32768") {
				t.Errorf("no task has read the third split:\n%s", said)
			}
		})
	}
}

func TestSparkReadsFoldersOfUnlikeFiles(t *testing.T) {
	files := map[string]string{
		"logs/a, [1].csv": awkwardViews(viewsHeader, 1), "logs/old/b.csv.gz": awkwardViews("time,user,title,region", 2),
		"logs/access.log": nodeRequests(), "logs/empty": "", "logs/_notes": "no log",
	}
	newLake(t, files).wantSame([]string{"popularity", "logs"}, []string{"popularity", "logs/a, [1].csv", "logs/old/b.csv.gz", "logs/access.log"})
}

func TestSparkJoinsTheFilesOfAWholeLog(t *testing.T) {
	a, b := awkwardViews(viewsHeader, 1), awkwardViews(viewsHeader, 2)
	l := newLake(t, map[string]string{"day 1.csv": strings.TrimSpace(a), "day 2.csv.gz": b, "all.csv": a + b})
	l.wantSame([]string{"similarity", "day *", "--tasks", "3", "--top", "5"}, []string{"similarity", "all.csv", "--top", "5"})
}

func TestSparkGivesTheResultsOfOneProcess(t *testing.T) {
	files := map[string]string{"views.csv": awkwardViews(viewsHeader, 1), "access.log": nodeRequests(), "instance.json": smallInstance()}
	for job, more := range map[string]string{
		"recommend views.csv --tasks 3 --until 1701000000":   "",
		"recommend views.csv --tasks 3 --by-region --top 15": "",
		"forecast views.csv --horizon 48h":                   "",
		"traffic access.log --every 30m":                     " --split-size 128KiB --reduces 2",
		"place instance.json --seed 3":                       "",
		"demes instance.json --seed 3 --generations 3":       "",
	} {
		t.Run(strings.Fields(job)[0], func(t *testing.T) { newLake(t, files).wantSame(strings.Fields(job+more), strings.Fields(job)) })
	}
}

func TestSparkFailsWithItsStep(t *testing.T) {
	l := newLake(t, map[string]string{"views.csv": awkwardViews(viewsHeader, 1) + "teatime,nord,Up,ann\n"})
	l.wantFailure(`"teatime" is no time`, "popularity", "views.csv")
	l.wantSame([]string{"popularity", "views.csv", "--skip-bad"}, []string{"popularity", "views.csv", "--skip-bad"})
}

func TestSparkRefusesWhatItCannotDo(t *testing.T) {
	l := newLake(t, map[string]string{"a.csv": awkwardViews(viewsHeader, 1), "b.csv": awkwardViews("time,user,title,region", 2)})
	l.wantFailure("has no use for seed", "popularity", "a.csv", "--seed", "2")
	l.wantFailure("c.csv names no file", "popularity", "a.csv", "c.csv")
	l.wantFailure("have different headers", "popularity", "*.csv", "--split-size", "32KiB")
	l.must(os.Mkdir(filepath.Join(l.dir, lakeOutput), 0o700))
	l.wantFailure("exists; remove it", "popularity", "a.csv")
}
