package table

import (
	"bytes"
	"slices"
	"testing"
)

const combinedLog = `192.0.2.1 - - [01/Jan/2024:01:00:00 +0100] "GET /a/1.m4s HTTP/1.1" 200 5 "-" "VLC"
2001:db8::1 - ann lee [01/Jan/2024:00:00:01 +0000] "GET /a/\"2\".m4s HTTP/1.1" 206 -
192.0.2.1 - - [01/Jan/2024:00:00:02 +0000] "" 400 0 "-" "-"
192.0.2.1 - - [01/Jan/2024:00:00:03 +0000] "POST /a/ HTTP/1.1" 200 0 "-" "-"
`

func TestTheCombinedFormatGivesSuccessfulGets(t *testing.T) {
	r, err := open(combinedLog, "", ViewingLog(), AccessLog())
	rows, err := views(r, err)
	want := []string{"192.0.2.1|GET /a/1.m4s HTTP/1.1|1704067200.000", `ann lee|GET /a/\"2\".m4s HTTP/1.1|1704067201.000`}
	if err != nil || !slices.Equal(rows, want) || r.Skipped().Ignored != 2 {
		t.Errorf("%q, %v", rows, err)
	}
}

func TestALoneTimeIsReadAsInATable(t *testing.T) {
	for text, want := range map[string]bool{"1704067200": true, "1704067200000": true, "2024-01-01": true, "2024-01-01T01:00+01:00": true, "01/02/2024": false, "1,234": false, "": false} {
		if seconds, ok := ParseTime(text); ok != want || ok && seconds != 1704067200 {
			t.Errorf("%q: %v, %v", text, seconds, ok)
		}
	}
}

func FuzzCombined(f *testing.F) {
	for line := range bytes.Lines([]byte(combinedLog)) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		cells, err := splitCombined(line, nil)
		if err == nil && (len(cells[Status]) != 3 || !bytes.Contains(line, slices.Concat([]byte(`"`), cells[Item], []byte(`"`)))) {
			t.Fatalf("%q", cells)
		}
	})
}
