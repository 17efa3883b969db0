package accesslog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/valyala/fastjson"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

var epoch = time.Date(2020, 3, 5, 19, 0, 0, 0, time.UTC)

// A request is what a test knows of a line.
type request struct {
	end                   time.Time
	took                  time.Duration
	node, viewer, session string
	id                    int
	path                  string
}

func (r request) line() []byte {
	return fmt.Appendf(nil, `{"time":%q,"level":"INFO","msg":"request","node":%q,"id":"%016x","viewer":%q,"protocol":"HTTP/1.1","method":"GET",`+
		`"host":"tv.example.net","path":"/vod/film/video/%s.m4s","status":200,"outcome":"hit","bytes_cache":1000,"bytes_peer":0,"bytes_origin":0,`+
		`"header_ns":41000,"took_ns":%d,"service":"vod","cmcd":{"bl":"21300","br":"3200","d":"4000","mtp":"48100","ot":"v","sid":%s,"time":"1999-01-01T00:00:00Z"}}`+"\n",
		r.end.Format(time.RFC3339Nano), r.node, r.id, r.viewer, r.path, r.took, must(json.Marshal(r.session)))
}

func pick[T any](random *rand.Rand, of ...T) T { return of[random.IntN(len(of))] }

var (
	viewers  = []string{"10.1.2.3", "10.1.2.30", "10.1.20.3", "110.1.2.3", "2001:db8::1", "2001:db8::10", "2001:db8:1::1", "fe80::1%eth0"}
	prefixes = []string{"10.1.2.3/32", "10.1.2.0/24", "10.1.2.0/28", "10.0.0.0/8", "0.0.0.0/0", "2001:db8::1/128", "2001:db8::/48", "fe80::1/128"}
	sessions = []string{"a", "ab", `a"b`, "<é>\n", `","viewer":"10.1.2.3`}
)

// randomLog returns lines with bursts, silences, changes of zone, and as much disorder as is allowed.
func randomLog(random *rand.Rand, n int) (requests []request) {
	now := epoch
	for id := range n {
		now = now.Add(pick(random, 0, 0, 0, time.Millisecond, time.Second, time.Duration(random.IntN(40))*time.Second))
		requests = append(requests, request{
			end:  now.Add(-pick(random, 0, 0, time.Millisecond, disorder)).In(pick(random, time.UTC, time.FixedZone("", -5*3600))),
			took: pick(random, 0, time.Millisecond, time.Second, overhang), node: pick(random, "edge", "edge", "edge2"),
			viewer: pick(random, viewers...), session: pick(random, sessions...), id: id, path: strings.Repeat("x", pick(random, 1, 1, 1, 1, 1, 1, 9, 5000)),
		})
	}
	return requests
}

func textOf(random *rand.Rand, requests []request) (text []byte, starts []int64) {
	for i, r := range requests {
		if i > 0 && random.IntN(50) == 0 {
			text = append(text, pick(random, "\n", "no line of ours\n", `{"time":"20`+"\n", strings.Repeat("\x00", 9000)+"\n")...)
		}
		text, starts = append(text, r.line()...), append(starts, int64(len(text)))
	}
	return text, starts
}

type countingReader struct {
	io.ReaderAt
	bytes int
}

func (c *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	c.bytes += len(p)
	return c.ReaderAt.ReadAt(p, offset)
}

func TestBisectionSkipsNoWantedLineAndNearlyAllOthers(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		requests := randomLog(random, pick(random, 0, 1, 10, 300, 3000))
		text, starts := textOf(random, requests)
		for range 20 {
			from := epoch.Add(time.Duration(random.IntN(len(requests)*4+20)-10) * time.Second)
			r := &countingReader{ReaderAt: bytes.NewReader(text)}
			start := bisect(r, int64(len(text)), from.Add(-disorder))
			if start > 0 && text[start-1] != '\n' || r.bytes > 256<<10 {
				t.Fatalf("seed %d: it starts at %d, after reading %d bytes", seed, start, r.bytes)
			}
			needless := 0
			for i, request := range requests {
				if starts[i] < start && !request.end.Before(from) {
					t.Fatalf("seed %d: line %d is skipped in a search from %s", seed, i, from)
				} else if starts[i] >= start && request.end.Before(from.Add(-2*disorder)) {
					needless++
				}
			}
			if needless > 12 { // 4 KiB of them.
				t.Fatalf("seed %d: %d early lines are left to read", seed, needless)
			}
		}
	}
}

func gzipped(text []byte) []byte {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(w.Write(text))
	check(w.Close())
	return out.Bytes()
}

func idsOf(found *Found) (ids []string) {
	for _, l := range found.Lines {
		ids = append(ids, l.ID)
	}
	return ids
}

func TestASearchFindsWhatReadingEveryLineWould(t *testing.T) {
	matches := 0
	for seed := range uint64(8) {
		random, path := rand.New(rand.NewPCG(seed, 1)), filepath.Join(t.TempDir(), "access.log")
		requests := randomLog(random, 1200)
		for i, suffix := range []string{"-20200305.gz", ".1", ownMark + "20200305T190000.000Z", ""} {
			text, _ := textOf(random, requests[i*300:][:300])
			files := map[string][]byte{suffix: text, suffix + pick(random, ".bak", ".gz"): text[:random.IntN(len(text)+1)]} // A copy is being made.
			for suffix, text := range files {
				if strings.HasSuffix(suffix, ".gz") {
					text = gzipped(text)
				}
				check(os.WriteFile(path+suffix, text, 0o600))
			}
		}
		l := open(t, new(Set), path, 1<<30)
		for range 12 {
			q := Query{From: pick(random, requests...).end, MostLines: pick(random, 1, 20, 5000), MostBytes: 1 << 30}
			q.Until = q.From.Add(pick(random, time.Second, time.Minute, time.Hour))
			switch random.IntN(4) {
			case 0:
				q.Session = pick(random, sessions...)
			case 1:
				q.ID = fmt.Sprintf("%016x", pick(random, requests...).id)
			default:
				q.Viewer, q.Session = netip.MustParsePrefix(pick(random, prefixes...)), pick(random, "", "", "a")
			}
			want := slices.DeleteFunc(slices.Clone(requests), func(r request) bool {
				return r.node != "edge" || r.end.Before(q.From) || !r.end.Add(-r.took).Before(q.Until) || q.Session != "" && r.session != q.Session ||
					q.ID != "" && fmt.Sprintf("%016x", r.id) != q.ID || q.Viewer.IsValid() && !q.Viewer.Contains(netip.MustParseAddr(r.viewer).WithZone(""))
			})
			slices.SortFunc(want, func(a, b request) int { return a.end.Add(-a.took).Compare(b.end.Add(-b.took)) })
			found, _, err := l.Search(t.Context(), "edge", q)
			check(err)
			same := func(l Line, r request) bool { return l.Began().Equal(r.end.Add(-r.took)) }
			if !slices.EqualFunc(found.Lines, want[:min(len(want), q.MostLines)], same) || int(found.Summary.Requests) != len(want) || found.Cut.IsZero() != (len(want) <= q.MostLines) {
				t.Fatalf("seed %d: %+v finds %d, lists %v and cuts at %s; want %d", seed, q, found.Summary.Requests, idsOf(found), found.Cut, len(want))
			}
			matches += len(want)
		}
	}
	if matches < 1000 {
		t.Errorf("the searches were for only %d lines", matches)
	}
}

func TestASearchSaysWhatItMayHaveMissed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "access.log")
	r := request{end: epoch, node: "edge", viewer: "10.1.2.3", session: "a"}
	check(os.WriteFile(path, slices.Concat(r.line(), r.line()[:200], newline, bytes.Repeat([]byte("x"), 2*longestLine), newline, r.line()), 0o600))
	check(os.WriteFile(path+".1.xz", nil, 0o600))
	check(os.WriteFile(path+".2.gz", []byte("this is not gzipped"), 0o600))
	l := open(t, new(Set), path, 1<<30)
	l.drop(r.line())
	q := Query{Viewer: netip.MustParsePrefix("10.0.0.0/8"), From: epoch.Add(-time.Hour), Until: epoch.Add(time.Hour), MostLines: 10, MostBytes: 1 << 20}
	found, gaps, _ := l.Search(t.Context(), "edge", q)
	for _, want := range []string{"only to 2020-03-05T19:00:00Z", "damaged lines were passed over: 1", "access.log.1.xz is not read", "access.log.2.gz: gzip", "dropped 1"} {
		if !strings.Contains(strings.Join(gaps, "\n"), want) || len(found.Lines) != 2 {
			t.Errorf("it finds %d lines, and the gaps %q lack %q", len(found.Lines), gaps, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s := newSearch("edge", q)
	if s.run(ctx, path); !strings.Contains(strings.Join(s.gaps, "\n"), "ran out of time") {
		t.Errorf("without time, the gaps are %q", s.gaps)
	}
}

func TestAMergedListEndsWhereTheFirstNodesWasCut(t *testing.T) {
	at := func(second int) Line {
		return Line{ID: fmt.Sprint(second), Time: epoch.Add(time.Duration(second) * time.Second)}
	}
	var all Found
	all.Merge(&Found{Lines: []Line{at(2), at(5)}})
	all.Merge(&Found{Lines: []Line{at(1), at(3)}, Cut: at(4).Time})
	if all.Trim(10, 10); fmt.Sprint(idsOf(&all)) != "[1 2 3]" || !all.Cut.Equal(at(4).Time) {
		t.Errorf("it lists %v, and is cut at %s", idsOf(&all), all.Cut)
	}
}

func TestASummaryNamesEachProblemAndWhereTheTimeWent(t *testing.T) {
	hops := func(pop, core, edge time.Duration) []ccn.Hop {
		return []ccn.Hop{{Node: "pop", Took: pop}, {Node: "core", Took: core}, {Node: "edge", Took: edge}}
	}
	q, s, listed := Query{Slow: 100, Problems: true}, Summary{}, 0
	for _, l := range []Line{
		{Header: 99, Took: 500, Plays: 400},
		{Header: 100, Hops: hops(90, 95, 99)}, {Header: 200, Hops: hops(10, 190, 195)}, {Header: 300, Hops: hops(1, 2, 3)},
		{Status: 404}, {Status: 200, Error: "broken"}, {Status: 200, Error: ViewerLeft}, {Took: 501, Plays: 400}, {Stalled: true},
	} {
		l.Node = "edge"
		if s.add(&l, q.IsSlow(&l)); q.lists(&l) {
			listed++
		}
	}
	if got := fmt.Sprint(listed, s.Slow, s.Errors, s.Left, s.Late, s.Stalls, s.LongestHeader); got != "8 map[core:1 edge:1 pop:1] map[200 broken:1 404:1] 1 1 1 300ns" {
		t.Error(got)
	}
}

func FuzzALineStaysTheSameInASCII(f *testing.F) {
	f.Add(request{end: epoch, session: "\u009b\u202e😀\x7f", path: "<&>"}.line())
	f.Fuzz(func(t *testing.T, text []byte) {
		wantFoundBySession(t, string(text))
		var l Line
		if json.Unmarshal(text, &l) != nil || l.text == nil {
			return
		}
		sent := must(json.Marshal(l))
		again := must(parse(new(fastjson.Parser), sent))
		if len(sent) > len(l.text) || bytes.ContainsFunc(sent, func(r rune) bool { return r < ' ' || r > '~' }) || again.Session != string([]rune(l.Session)) {
			t.Errorf("%q is sent as %q", text, sent)
		}
	})
}

// wantFoundBySession checks that what a search judges without parsing loses no line.
func wantFoundBySession(t *testing.T, session string) {
	if !utf8.ValidString(session) {
		return
	}
	text := request{end: epoch, session: session}.line()
	q := Query{Session: session, From: epoch, Until: epoch.Add(time.Second)}
	l := must(parse(new(fastjson.Parser), text))
	if stamp, ok := stampOf(text); !ok || !stamp.Equal(l.Time) || !bytes.Contains(text, q.needle()) || !q.mayPick(text) || !q.picks(&l) {
		t.Errorf("the session %q is not found in %s", session, text)
	}
}

// BenchmarkSearch reports the CPU seconds of searches in 1 GB, which are an hour of 2,000 viewers.
func BenchmarkSearch(b *testing.B) {
	const size, crowd = 1e9, 2000
	plain, packed := filepath.Join(b.TempDir(), "access.log"), filepath.Join(b.TempDir(), "access.log")
	random, file, packedFile := rand.New(rand.NewPCG(1, 1)), must(os.Create(plain)), must(os.Create(packed+".1.gz"))
	packer := gzip.NewWriter(packedFile)
	w := bufio.NewWriterSize(io.MultiWriter(file, packer), 1<<20)
	session := func(viewer int) string {
		return fmt.Sprintf("%08x-7a1c-4e0b-9d52-3f6b8c2e1a90", uint32(viewer)*2654435761)
	}
	for written := 0; written < size; {
		viewer := random.IntN(crowd)
		written += must(w.Write(request{
			end: epoch.Add(time.Duration(float64(time.Hour) / size * float64(written))), took: time.Duration(random.IntN(1e8)), node: "edge", id: random.Int(),
			viewer: fmt.Sprintf("10.1.%d.%d", viewer/256, viewer%256), session: session(viewer), path: fmt.Sprint(random.IntN(2000)),
		}.line()))
	}
	for _, finish := range []func() error{w.Flush, packer.Close, packedFile.Close, file.Close} {
		check(finish())
	}
	cpu := func() time.Duration {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	one, end := netip.MustParsePrefix("10.1.2.3/32"), epoch.Add(time.Hour)
	for _, c := range []struct {
		name, path string
		Query
	}{
		{"viewer-5m", plain, Query{Viewer: one, From: epoch.Add(30 * time.Minute), Until: epoch.Add(35 * time.Minute)}},
		{"viewer", plain, Query{Viewer: one, From: epoch, Until: end}},
		{"session", plain, Query{Session: session(7), From: epoch, Until: end}},
		{"gzipped", packed, Query{Viewer: one, From: epoch, Until: end}},
		{"everybody", plain, Query{Viewer: netip.MustParsePrefix("10.0.0.0/8"), From: epoch, Until: end}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.MostLines, c.MostBytes, c.Slow = 1000, 768<<10, time.Second
			l, before := open(b, new(Set), c.path, 1<<40), cpu()
			for b.Loop() {
				found, _, err := l.Search(b.Context(), "edge", c.Query)
				check(err)
				b.ReportMetric(float64(found.Summary.Requests), "requests")
			}
			b.ReportMetric((cpu()-before).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}
