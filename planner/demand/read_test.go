package demand

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

func saved(t testing.TB, text string) string {
	file := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func read(t *testing.T, text string, options Options) (views []string, notes string) {
	t.Helper()
	options.Note = func(note string) { notes += note + "\n" }
	log, err := Read(saved(t, text), options)
	if err != nil {
		t.Fatal(err)
	}
	return spelled(log), notes
}

type request struct {
	time   int64
	viewer string
	path   string
	status int
}

func (r request) date(layout string) string { return time.Unix(r.time, 0).UTC().Format(layout) }

var requests = []request{
	{0, "a", "/vod/film/manifest.mpd?token=1", 200}, {1, "a", "/vod/film/720p/1.m4s", 200}, {1500, "a", "/vod/film/720p/2.m4s", 206},
	{3000, "a", "/vod/film/en.vtt", 200}, {5000, "a", "/vod/film/720p/3.m4s", 304}, // After a long pause.
	{10, "b", "/vod/show/master.m3u8", 200}, {10, "b", "/vod/show/low/index.m3u8", 200}, {10, "b", "/vod/show/low/1.ts", 200},
	{20, "c", "/vod/show/low/2.ts", 200}, {21, "c", "/vod/gone/manifest.mpd", 404}, {22, "c", "/favicon.ico", 200},
	{30, "d", "/vod/clip.mp4", 206}, {31, "d", "/vod/clip.mp4", 206},
}

var formats = map[string]func(request) string{
	"combined": func(r request) string {
		return fmt.Sprintf(`%s - - [%s] "GET %s HTTP/1.1" %d 512 "-" "Player \"1\" [x]"`, r.viewer, r.date("02/Jan/2006:15:04:05 -0700"), r.path, r.status)
	},
	"ours": func(r request) string {
		return fmt.Sprintf(`{"time":%[1]q,"msg":"interest","name":"/vod/a/1.m4s"}`+"\n"+`{"time":%[1]q,"msg":"request","viewer":%q,"method":"GET","path":%q,"status":%d}`,
			r.date(time.RFC3339), r.viewer, r.path, r.status)
	},
	"nginx's JSON": func(r request) string {
		return fmt.Sprintf(`{"request_time":0.1,"msec":"%d.25","remote_addr":%q,"request":"GET %s HTTP/2.0","status":"%d"}`, r.time, r.viewer, r.path, r.status)
	},
	"CSV": func(r request) string {
		return fmt.Sprintf("time,client,url,status\n%d,%s,https://tv.test%s,%d", r.time, r.viewer, r.path, r.status)
	},
}

func accessLog(format string) (text string) {
	for _, r := range slices.Backward(requests) {
		text += formats[format](r) + "\n"
	}
	return text
}

func TestARunOfSuccessfulRequestsIsOneView(t *testing.T) {
	want := []string{"0 /vod/film/ ", "10 /vod/show/ ", "20 /vod/show/ ", "30 /vod/clip.mp4 ", "5000 /vod/film/ "}
	for format := range formats {
		if got, notes := read(t, accessLog(format), Options{}); !slices.Equal(got, want) || !strings.Contains(notes, "no title: 1\n") {
			t.Errorf("%s: %q\n%s", format, got, notes)
		}
	}
}

func TestAFleetMapsPathsToTitlesAndCountsOnlyEdges(t *testing.T) {
	f, err := fleet.Parse("fleet.yaml", []byte(`
services:
  - {name: vod, path: /vod/, origins: ['http://origin.test/'], title: ['/vod/series/*/*/']}
  - {name: kids, path: /vod/, hosts: [kids.test], origins: ['http://origin.test/kids/']}
nodes:
  - {name: nice, roles: [edge, pop], http: '127.0.0.1:8001', url: 'http://nice.test', peer: '127.0.0.1:8002'}
  - {name: hub, roles: [tracker], http: '127.0.0.1:8003'}
`))
	if err != nil {
		t.Fatal(err)
	}
	got, _ := read(t, `time,viewer,node,host,path,method
1,a,nice,tv.test,/vod/series/s/e1/hd/1.m4s,GET
2,a,nice,tv.test,/vod/series/s/e1/audio/index.m3u8,GET
3,b,hub,tv.test,/vod/film/a.mpd,GET
4,b,nice,tv.test,/vod/film/hd/1.m4s,GET
5,c,nice,Kids.test:443,/vod/film/a.mpd,GET
6,d,nice,tv.test,/other/a.mpd,GET
7,e,nice,tv.test,/vod/film/a.mpd,HEAD
`, Options{Fleet: f})
	if want := []string{"1 /vod/series/s/e1/ nice", "4 /vod/film/ nice", "5 /.vipeer/kids/film/ nice"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestSpacesThatCannotBeSeenMakeNoOtherTitle(t *testing.T) {
	if got, _ := read(t, "user,item,time\na,\" Là haut \",1\nb,Là\u00a0haut,2\n", Options{}); !slices.Equal(got, []string{"1 Là haut ", "2 Là haut "}) {
		t.Errorf("%q", got)
	}
}

func TestABadRowStopsTheReadingOrIsCounted(t *testing.T) {
	for _, c := range []struct {
		text, line string
		views      int
	}{
		{"user,item,time\na,x,1\nb,,2\nc,y,soon\nd,z,4\n", "log:3: ", 2},
		{"stump\" 200 5\n" + accessLog("combined") + "a - - [01/Jan", "log:1: ", 5},
		{"stump\"}\n" + accessLog("ours") + `{"time":`, "log:1: ", 5},
		{"time,user,path,status\n1,a,/a/b.mpd,fine\n2,a,/a/b.mpd,200\n3,a,\"/a/b", "log:2: ", 1},
	} {
		if _, err := Read(saved(t, c.text), Options{}); err == nil || !strings.Contains(err.Error(), c.line) {
			t.Errorf("%.40q: %v", c.text, err)
		}
		if got, notes := read(t, c.text, Options{SkipBad: true}); len(got) != c.views || !strings.Contains(notes, "below: 2\n") || !strings.Contains(notes, c.line) {
			t.Errorf("%.40q: %q\n%s", c.text, got, notes)
		}
	}
}

func TestADoubtAboutAllRowsCannotBeSkipped(t *testing.T) {
	for _, rows := range []string{"a,x,01/02/2024\nb,x,03/02/2024", "a,x,soon\na,x,45323\na,x,late\nb,x,45324", "a,x,1\n" + strings.Repeat("x", 3<<20)} {
		if log, err := Read(saved(t, "user,item,time\n"+rows), Options{SkipBad: true}); err == nil {
			t.Errorf("%.40q: %v", rows, log)
		}
	}
}

func FuzzRead(f *testing.F) {
	for format := range formats {
		f.Add(accessLog(format), true)
	}
	f.Add("user,item,time,region\na,x,1,r\n", false)
	f.Add("\x01\x01x\x01\x01r\x00\x01\x01\x07\x00\x00\x00", false)
	f.Fuzz(func(t *testing.T, text string, skipBad bool) {
		if log, err := Unpack(strings.NewReader(PackedMark + "\n" + base64.StdEncoding.EncodeToString([]byte(text)))); err == nil {
			wantSameUnpacked(t, log)
		}
		log, err := Read(saved(t, text), Options{SkipBad: skipBad})
		if err != nil {
			return
		}
		wantSameUnpacked(t, log)
		for i, v := range log.Views {
			if log.Titles[v.Title] == "" || int(v.User) >= log.Users || v.Time < log.Views[max(0, i-1)].Time {
				t.Fatalf("view %d of %q", i, spelled(log))
			}
		}
	})
}

func wantSameUnpacked(t *testing.T, log *Log) {
	var packed bytes.Buffer
	if err := log.Pack(&packed); err != nil {
		t.Fatal(err)
	}
	if again, err := Unpack(&packed); err != nil || !slices.Equal(again.Views, log.Views) || !slices.Equal(spelled(again), spelled(log)) {
		t.Errorf("%q is not the same when packed and unpacked: %v", spelled(log), err)
	}
}

func BenchmarkRead(b *testing.B) {
	for format, line := range formats {
		b.Run(format, func(b *testing.B) {
			var text strings.Builder
			for i := range b.N {
				text.WriteString(line(request{int64(i / 100), fmt.Sprint(i % 999), fmt.Sprintf("/vod/%d/hd/%d.m4s", i%999, i), 200}) + "\n")
			}
			file := saved(b, text.String())
			b.ResetTimer()
			if _, err := Read(file, Options{}); err != nil {
				b.Fatal(err)
			}
		})
	}
}
