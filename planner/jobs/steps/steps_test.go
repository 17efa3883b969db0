package steps

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/vipeer-cdn/vipeer/internal/table"
)

func pipe(name Name, in, side string) (string, error) {
	var out strings.Builder
	step, _ := Named(name)
	err := step.Run(context.Background(), &Call{In: strings.NewReader(in), Side: func() (*table.File, error) { return table.NewFile("side", strings.NewReader(side)) }}, &out)
	return out.String(), err
}

const (
	views    = "time,user,item\n1700000000,ann,a\n1700000001,ann,b\n1700000002,bob,a\n"
	instance = `{"sites": [{"name": "x", "storage": 1}], "origin_cost": [9], "peer_cost": [[0]], "demand": [[0, 0, 5], [0, 1, 4]]}`
)

func TestAStepTakesWhatOtherEnginesGiveIt(t *testing.T) {
	packed, _ := pipe(Pack, views, "")
	for _, c := range []struct {
		step           Name
		in, side, want string
	}{
		{PopularityMap, "", "", ""},
		{TrafficMap, "\n", "", ""},
		{PopularityReduce, "b\tx\t1\r\na\tx\t2\nb\ty\t2\nb\tx\t2\n", "", "a\tx\t2\nb\tx\t3\nb\ty\t2\n"},
		{SimilarityMap, "0\t2/2\n", views, "b\ta\t0.707107\n"},
		{RecommendMap, "1/1\t\n", strings.ReplaceAll(packed, "\n", "\t\n"), "bob\tb\t0.707107\n"},
	} {
		if got, err := pipe(c.step, c.in, c.side); err != nil || got != c.want {
			t.Errorf("%s of %q gave %q, %v", c.step, c.in, got, err)
		}
	}
	if _, err := pipe(PopularityReduce, "a\tx\t1\na\tx\tmany\n", ""); err == nil || !strings.HasPrefix(err.Error(), `stdin:2: "many" is no whole number`) {
		t.Errorf("got %v", err)
	}
}

func TestReportsOfOneSittingAreOneView(t *testing.T) {
	reports := `{"format":1,"views":[{"t":9000,"v":10,"f":"/a/720p/","m":"i.m3u8","p":true},{"t":9000,"v":10,"e":"nice","f":"/a/","m":"m.m3u8"},{"t":9500,"v":10,"f":"/a/"}]}
{"format":1,"views":[{"t":20000,"v":10,"f":"/a/"},{"t":20001,"v":10,"f":"/a/","m":"m.mpd"},{"t":9000,"v":11,"f":"/a/720p/","m":"i.m3u8","p":true}]}
{"format":2,"views":[{"t":1,"v":12,"f":"/b/"}]}`
	mapped, _ := pipe(ViewsMap, reports, "")
	if got, err := pipe(ViewsReduce, mapped, ""); err != nil || got != "time_s,user,item,region,manifest\n9000,a,/a/,nice,m.m3u8\n20000,a,/a/,,m.mpd\n9000,b,/a/720p/,,i.m3u8\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzText(f *testing.F) {
	f.Add("=a\t\\x41\xff\u009b")
	f.Fuzz(func(t *testing.T, text string) {
		cell := AppendText(nil, text)
		if _ = Text([]byte(text)); Text(cell) != text || !utf8.Valid(cell) || bytes.ContainsFunc(cell, unicode.IsControl) {
			t.Errorf("%q became %q", text, cell)
		}
	})
}

func FuzzSteps(f *testing.F) {
	packed, _ := pipe(Pack, views, "")
	seeds, _ := pipe(DemesMap, "", instance)
	bred, _ := pipe(DemesReduce, seeds, instance)
	for i := range All {
		for _, in := range []string{views, packed, bred, "a\tb\t3\n", "2/3\n"} {
			f.Add(uint8(i), in)
		}
	}
	f.Fuzz(func(t *testing.T, number uint8, in string) {
		step := All[int(number)%len(All)]
		out, err := pipe(step.Name, in, map[bool]string{false: views, true: instance}[step.Side == "an instance"])
		if err == nil && out != "" && !strings.HasSuffix(out, "\n") {
			t.Errorf("%s left a line unfinished: %q", step.Name, out)
		}
	})
}
