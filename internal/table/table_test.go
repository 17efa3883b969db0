package table

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func open(text, columns string, layouts ...*Layout) (*Reader, error) {
	return NewReader(&File{Reader: strings.NewReader(text), Name: "log"}, []string{columns}, layouts...)
}

func views(r *Reader, err error) (rows []string, _ error) {
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for r.Next() {
		rows = append(rows, fmt.Sprintf("%s|%s|%.3f", r.Text(User), r.Text(Item), r.Time()))
	}
	return rows, r.Err()
}

const plainLog = "user,item,time\nann,Amélie,1704067200\nbob,007,1705276800\n"

var plainRows = []string{"ann|Amélie|1704067200.000", "bob|007|1705276800.000"}

func TestEveryWayOfSavingALogGivesTheSameRows(t *testing.T) {
	for name, c := range map[string]struct{ text, columns string }{
		"tabs":            {text: strings.ReplaceAll(plainLog, ",", "\t")},
		"semicolons":      {text: "sep=;\n" + strings.ReplaceAll(plainLog, ",", ";")},
		"spaces":          {text: strings.ReplaceAll(plainLog, ",", "   ")},
		"CRLF":            {text: strings.ReplaceAll(plainLog, "\n", "\r\n")},
		"CR":              {text: strings.ReplaceAll(plainLog, "\n", "\r")},
		"title":           {text: "Views, January 2024\n\"By \"\"us\"\n,,\n" + plainLog + "\n\n# end"},
		"header as notes": {text: "# " + plainLog},
		"joined files":    {text: "user,item,time\nann,Amélie,1704067200\n\ufeffuser,item,time\nbob,007,1705276800"},
		"quoted gap":      {text: "note,user,item,time\n\"\n\",ann,Amélie,1704067200\n\"\",\"\"\n,bob,007,1705276800"},
		"markdown":        {text: "| user | item | time |\n|---|:-:|---|\n| ann | Amélie | 1704067200 |\n| bob | 007 | 1705276800 |\n"},
		"synonyms":        {text: ",Timestamp (ms),\"Movie\nID\",USER_ID,\n0, 1704067200000, \"Amélie\" ,ann,\n1,1705276800000,007,bob,\n"},
		"MovieTweetings":  {text: "ann::Amélie::7::1704067200\nbob::007::10::1705276800\n"},
		"date and time":   {text: "date,time,user,item\n01/01/2024,00:00,ann,Amélie\n15/01/2024,0:00:00,bob,007\n"},
		"order given":     {"who;at;n;what\nann;1704067200;1;Amélie\nbob;1705276800;2;007\n", "user,time,-,item"},
		"heading given":   {strings.Replace(plainLog, "item", "Œuvre", 1), "item=œuvre"},
		"JSON Lines":      {text: `{"userId":"ann","item":"Am\u00e9lie","ts":1704067200}` + "\n// note\n" + `{"ts":"2024-01-15","x":[{}],"item":"007","userId":"bob"}`},
	} {
		if rows, err := views(open(c.text, c.columns, ViewingLog())); err != nil || !slices.Equal(rows, plainRows) {
			t.Errorf("%s: %q, %v", name, rows, err)
		}
	}
}

func TestFilesAreUnpackedAndDecodedAndACutOneIsRefused(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(plainLog))
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(wide)
	_ = w.Close()
	read := func(content []byte) ([]string, error) {
		file := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(file, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return views(Open(file, nil, ViewingLog()))
	}
	for _, content := range [][]byte{[]byte("\ufeff" + plainLog), wide, packed.Bytes()} {
		if rows, err := read(content); err != nil || !slices.Equal(rows, plainRows) {
			t.Errorf("%.4q: %q, %v", content, rows, err)
		}
	}
	if rows, err := read(packed.Bytes()[:packed.Len()-6]); err == nil {
		t.Errorf("a cut file gave %q", rows)
	}
}

func TestTimesInEverySpelling(t *testing.T) {
	const evening = "1706732100.000" // 2024-01-31T20:15:00Z
	for cells, want := range map[string]string{
		"1706732100": evening, "1706732100000": evening, "1706732100000000000": evening, "1.7067321e9": evening, "1,706,732,100": evening,
		"2024-01-31T21:15:00+01:00": evening, "2024-01-31t20:15:00z": evening, "2024-01-31 20:15": evening, "2024-01-31 20:15:00 UTC": evening,
		"20240131201500": evening, "20240131T201500Z": evening, "31.01.2024 20:15": evening, "1/31/24 8:15 pm": evening,
		"[31/Jan/2024:15:15:00 -0500]": evening, "Wed, 31 Jan 2024 20:15:00 GMT": evening, "2024-01-31 20:15:00,25": "1706732100.250",
		"01/02/2024\n13/02/2024": "1706745600.000", "01/02/2024\n01/13/2024": "1704153600.000",
		"1,5": "1.500", "1.234": "1.234", "1,234\n2,5": "1.234", "1,234\n2.5": "1234.000", "1.234\n2,5": "1234.000", "1 234,5": "1234.500",
		"1.5e3": "1500.000", "-2": "-2.000", "250ms": "0.250", "1:02:03.5": "3723.500",
	} {
		text := "user\titem\ttime\nu\ti\t" + strings.ReplaceAll(cells, "\n", "\nu\ti\t")
		if rows, err := views(open(text, "", ViewingLog())); err != nil || rows[0] != "u|i|"+want {
			t.Errorf("%q: %q, %v; want %s", cells, rows, err, want)
		}
	}
	for columns, cell := range map[string]string{"time:dmy": "01/02/2024", "time:mdy": "02/01/2024", "time:excel": "45323", "time:h": "474096"} {
		if rows, err := views(open("user,item,time\nu,i,"+cell, columns, ViewingLog())); err != nil || rows[0] != "u|i|1706745600.000" {
			t.Errorf("%s: %q, %v", columns, rows, err)
		}
	}
}

func TestSizesInEverySpelling(t *testing.T) {
	layout := &Layout{Columns: []Column{TimeColumn(), SizeColumn("size")}}
	for text, want := range map[string]int64{
		"size\n0;1048576": 1 << 20, "size\n0;1.048.576": 1 << 20, "size\n0;1,024": 1024, "size\n0;1.5e3": 1500, "size\n0;20.0": 20,
		"size\n0;1,5 MiB": 3 << 19, "size\n0;1.234MB": 1234000, "Size (kB)\n0;2.5": 2500, "size\n0;7 bytes": 7,
		"size\n0;1.5": -1, "size\n0;-1": -1, "size\n0;3 cows": -1, "size\n0;1e30": -1,
	} {
		r, err := open("time;"+text, "", layout)
		if err != nil || !r.Next() {
			t.Fatalf("%q has no row: %v", text, err)
		}
		if got := r.Size(1); (r.Err() != nil) != (want < 0) || want >= 0 && got != want {
			t.Errorf("%q: %d, %v", text, got, r.Err())
		}
	}
}

func TestWhatCannotBeReadIsNamedAndNeverDropped(t *testing.T) {
	for _, c := range []struct{ text, columns, want string }{
		{plainLog + "cy,Up,soon\n", "", `log:4: "soon" is no time`},
		{plainLog + "cy,Up,2024-01-31 20:15:00 CST\n", "", "is no time"},
		{plainLog + "cy,,5\n", "", "log:4: the row has no item"},
		{plainLog + "cy,Up,2,5\n", "", "log:4: the row has 4 cells"},
		{plainLog + "cy,\"Up,5\ndi,Up,6\n", "", "log:4: a quote is never closed"},
		{plainLog + "cy,\"Up,5\ndi,\"Up,6\n", "", "log:4: text follows a closing quote"},
		{plainLog + "#1fan,Up,5\n", "", "log:4: the line may be a comment or a row"},
		{plainLog + "cy,Up,\"1,234\"\n", "", "log:4: the comma of 1,234"},
		{plainLog + strings.Repeat("x", 3*MaxRow), "", "log:4: the row is longer"},
		{plainLog + "x" + strings.Repeat(",", MaxColumns), "", "log:4: the row has more than"},
		{"time,user,item\n#N/A,u,i\n", "", `log:2: "#N/A" is no time`},
		{"user,item,time\nu,i,01/02/2024\n", "", "log:2: \"01/02/2024\" may have the day or the month first"},
		{"user,item,time\nu,i,13/02/2024\nu,i,02/13/2024\n", "", "log:3: \"02/13/2024\" has day and month in another order"},
		{"user,item,time\nu,i,45323.5\n", "", "log:2: the time 45323.5 may be seconds or a spreadsheet's date"},
		{"user,item,time,Time\nu,i,1,2\n", "", "log:1: columns 3 and 4"},
		{"Views\nuser,thing,time\nu,i,1704067200\n", "", "log:2: no column is named item"},
		{"1::2::7::oops\n1::3::7::1704067200\n", "", `log:1: "oops" is no time`},
		{"u,i\nu,i,5\n", "user,item,time", "log:1: the row has no time"},
		{"#1fan,i,4\nu,i,5\n", "user,item,time", "log:1: the line may be a comment or a row"},
		{`{"user":1,"item":2,"time":3}` + "\n{\"user\":1,\n", "", "log:2: "},
		{plainLog, "user,thing", "--columns cannot be"},
		{"PK\x03\x04\x00\x00", "", "log:1: this is not text"},
		{"", "", "log has no rows"},
	} {
		if rows, err := views(open(c.text, c.columns, ViewingLog())); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.90q: %q, %v; want %s", c.text, rows, err, c.want)
		}
	}
}

func TestAnOptionalKeyMayFirstComeInALaterObject(t *testing.T) {
	r, _ := open(`{"user":1,"item":2,"time":3}`+"\n"+`{"user":1,"item":2,"time":3,"region":"Nice"}`+"\n"+`{"user":1,"item":2,"time":3}`, "", ViewingLog())
	var regions []string
	for r.Next() {
		regions = append(regions, string(r.Text(Region)))
	}
	if !slices.Equal(regions, []string{"", "Nice", ""}) {
		t.Errorf("%q, %v", regions, r.Err())
	}
}

func TestAnyTextComesBackFromItsCell(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringN(1, 9, -1), rapid.StringOfN(rapid.RuneFrom([]rune("a'\"=-#,;|/` \r\n\t\ufeff")), 1, 6, -1))
		user, item := text.Draw(t, "user"), text.Draw(t, "item")
		rows, err := views(open("user,item,time\n"+Cell(user)+","+Cell(item)+",1\n", "", ViewingLog()))
		if err != nil || !slices.Equal(rows, []string{user + "|" + item + "|1.000"}) {
			t.Fatalf("%q, %v", rows, err)
		}
		if first := strings.TrimPrefix(Cell(item), `"`)[0]; strings.IndexByte("=+-@\t\r", first) >= 0 {
			t.Fatalf("%s is a formula", Cell(item))
		}
	})
}

var rowsOf = map[string]string{
	"csv":    "ann,/films/1234/7.m4s,1704067200.125\n",
	"quoted": "ann,\"Up, \"\"and\"\"\naway\",\"2024-01-31 20:15:00\"\n",
	"iso":    "ann,1234,2024-01-31T20:15:00+01:00\n",
	"json":   `{"user":17,"item":"1234","time":1704067200}` + "\n",
}

func logOf(kind string, rows int) string {
	return map[bool]string{true: "user,item,time\n"}[kind != "json"] + strings.Repeat(rowsOf[kind], rows)
}

func TestRowsCostNoAllocationAndSurviveTheEndOfTheBuffer(t *testing.T) {
	const rows = 100_000
	for kind := range rowsOf {
		r, err := open(logOf(kind, rows+2), "", ViewingLog())
		if err != nil || !r.Next() {
			t.Fatal(kind, err)
		}
		user, item := string(r.Text(User)), string(r.Text(Item))
		allocations := testing.AllocsPerRun(rows, func() {
			if !r.Next() || string(r.Text(User)) != user || string(r.Text(Item)) != item {
				t.Fatalf("%s: %q, %q, %v", kind, r.Text(User), r.Text(Item), r.Err())
			}
		})
		if allocations > 0 || r.Next() || r.Err() != nil {
			t.Errorf("%s: %v allocations a row, %v", kind, allocations, r.Err())
		}
	}
}

func BenchmarkRow(b *testing.B) {
	for kind := range rowsOf {
		b.Run(kind, func(b *testing.B) {
			text := logOf(kind, b.N)
			b.ResetTimer()
			r, _ := open(text, "", ViewingLog())
			for range b.N {
				if !r.Next() {
					b.Fatal(r.Err())
				}
			}
		})
	}
}

func FuzzReader(f *testing.F) {
	for kind := range rowsOf {
		f.Add(logOf(kind, 2), "")
	}
	f.Add("t\nu;i;1,5;x\n# c\nu;i;01/02/2024", "user,item,time:dmy,-")
	f.Add("-1234.5678e-3", "")
	f.Add("2024-01-31T20:15:00.5+01:00", "")
	f.Add("'=a,\"b\"\r\n", "")
	f.Fuzz(func(t *testing.T, text, columns string) {
		wantAsLibrariesRead(t, text)
		r, err := open(text, columns, ViewingLog())
		for err == nil && r.Next() {
			if time := r.Time(); len(r.Text(User)) == 0 || len(r.Text(Item)) == 0 || !(-1e12 < time && time < 1e12) {
				t.Fatalf("a row of %q, %q, %v", r.Text(User), r.Text(Item), time)
			}
			r.Size(Item)
		}
		if err == nil {
			err = r.Err()
		}
		if err != nil && !strings.HasPrefix(err.Error(), "log") {
			t.Fatalf("%v names no file", err)
		}
	})
}

// wantAsLibrariesRead takes text for one cell.
func wantAsLibrariesRead(t *testing.T, text string) {
	if got, _, ok := anyNumber([]byte(text)); ok && !strings.Contains(text, "_") {
		if want, err := strconv.ParseFloat(text, 64); err == nil && got != want {
			t.Errorf("%q is read as %v, want %v", text, got, want)
		}
	}
	if date, err := time.Parse(time.RFC3339, text); err == nil && date.Format(time.RFC3339Nano) == text {
		if got, ok := ParseTime(text); !ok || got != unixSeconds(date) {
			t.Errorf("%q is read as %v, %v", text, got, ok)
		}
	}
	row := AppendRow(nil, 1, text, "end")
	ours := records{failed: io.EOF, rest: row, newline: '\n', separator: []byte(",")}
	line, err := ours.beginRow()
	if err == nil {
		err = ours.split(line)
	}
	if err != nil || len(ours.cells) != 3 || string(unguard(ours.cells[1])) != text {
		t.Fatalf("%q is read as %q, %v", row, ours.cells, err)
	}
	if cells, err := csv.NewReader(bytes.NewReader(row)).Read(); err != nil || cells[1] != strings.ReplaceAll(string(ours.cells[1]), "\r\n", "\n") {
		t.Errorf("encoding/csv reads %q as %q, %v", row, cells, err)
	}
}
