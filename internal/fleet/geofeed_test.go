package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const cleanGeofeed = "192.0.2.0/24,FR,FR-ARA,Saint-Étienne,\n198.51.100.7,FR,,,\n2001:db8::/32,US,US-NY,New York,\n"

func (g *Geofeed) spelled() (text string) {
	for _, row := range g.Rows {
		text += fmt.Sprintf("%s %q\n", row.Prefix, g.Places[row.Place])
	}
	return text
}

func savedGeofeeds() map[string]string {
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanGeofeed) }
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t"))
	return map[string]string{
		"clean": cleanGeofeed, "BOM and CRLF": "\ufeff" + with("\n", "\r\n"), "CR": with("\n", "\r"), "UTF-16": wide,
		"semicolons": "sep=;\n" + with(",", ";"), "tabs": with(",", "\t"), "spaces": with(",", " , "), "short rows": with(",,,", "", ",\n", "\n"),
		"quotes": `"` + with(",", `","`, "\n", "\"\n\"") + `"`, "comments": "# a; b; \"c\n" + with(",\n", " # ours, all\n"),
		"empty rows": with("\n", "\n\n,,,,\n  \n"), "title and header": "Our ranges, as of 02.01.2027\n\nIP Prefix,Country Code,Region,City,ZIP\n" + cleanGeofeed,
		"case": strings.ToUpper(cleanGeofeed), "host bits": with("2.0/24", "2.9/24"), "bare region": with("FR-ARA", "ARA"),
		"decomposed": with("É", "E\u0301"), "repeated": cleanGeofeed + cleanGeofeed, "empty column": "," + with("\n", "\n,"),
		"other order": "city,country,prefix,region\nSaint-Étienne,FR,192.0.2.0/24,FR-ARA\n,FR,198.51.100.7,\nNew York,US,2001:db8::/32,US-NY",
		"own header":  "Prefix,Pays,Région,Ville\n" + cleanGeofeed, "partly own header": "prefix,country,iso,place\n" + cleanGeofeed,
	}
}

func TestAGeofeedIsReadHoweverItWasSaved(t *testing.T) {
	const want = `192.0.2.0/24 ["saint-étienne" "fr-ara" "fr"]
198.51.100.7/32 ["" "" "fr"]
2001:db8::/32 ["new york" "us-ny" "us"]
`
	for way, text := range savedGeofeeds() {
		if g, err := parseGeofeed("g.csv", []byte(text)); err != nil {
			t.Errorf("%s: %v", way, err)
		} else if g.spelled() != want {
			t.Errorf("%s:\n%s", way, g.spelled())
		}
	}
}

func TestABadGeofeedIsRefusedWithItsLineAndAFix(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.0/33,FR\n" + cleanGeofeed:         `g.csv:1: "192.0.2.0/33" is no address prefix; write`,
		"lyon,FR\n" + cleanGeofeed:                 `g.csv:1: "lyon" is no address prefix`,
		cleanGeofeed + "\nTotal,3":                 `g.csv:5: "Total" is no address prefix`,
		"Lyon,FR,192.0.2.0/24":                     "g.csv:1: the prefix is not in the first column",
		"192.0.2.0/24,France":                      `g.csv:1: "france" is no country code`,
		"192.0.2.0/24,FR,Lyon":                     `g.csv:1: "Lyon" is no ISO 3166-2 region`,
		"192.0.2.0/24,FR,,Orl\xe9ans":              "is not in UTF-8; save",
		"10.0.0.0/8,FR,,\"Lyon\n" + cleanGeofeed:   "g.csv:1: a quote is not closed",
		cleanGeofeed + "192.0.2.0/24,DE":           "g.csv:4: 192.0.2.0/24 has another place on line 1",
		"<html>Not found</html>":                   "g.csv:1: the geofeed has no rows",
		strings.Repeat("\n", maxGeofeedSize) + "x": "g.csv: the geofeed is larger than 32MiB",
	} {
		if _, err := parseGeofeed("g.csv", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %q", text, err, want)
		}
	}
}

func TestAGeofeedLiesBesideItsFleetFileAndUnknownRegionsAreNoted(t *testing.T) {
	dir := t.TempDir()
	f, err := Parse(filepath.Join(dir, "f.yaml"), []byte(`services: [{name: vod, origins: ["http://o.test"]}]
geofeed: g.csv
nodes: [{name: a, roles: [edge, pop], http: "127.0.0.1:1", region: [new york, FR-ARA, Lion]}]`))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := f.LoadGeofeed(); err == nil || !strings.Contains(err.Error(), "f.yaml:2: the geofeed cannot be read") {
		t.Errorf("without the file: %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "g.csv"), []byte(cleanGeofeed), 0o600); err != nil {
		t.Fatal(err)
	}
	g, err := f.LoadGeofeed()
	if err != nil {
		t.Fatal(err)
	}
	if notes := g.Notes(f); len(notes) != 1 || !strings.Contains(notes[0], `"Lion"`) {
		t.Errorf("the notes are %q", notes)
	}
}

func FuzzGeofeed(f *testing.F) {
	for _, text := range savedGeofeeds() {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		g, err := parseGeofeed("g.csv", text)
		if err != nil {
			if faults, ok := errors.AsType[Faults](err); !ok || faults[0].Line < 1 {
				t.Fatalf("%v names no line", err)
			}
			return
		}
		for i, row := range g.Rows {
			if !row.Prefix.IsValid() || row.Prefix != row.Prefix.Masked() || int(row.Place) >= len(g.Places) || i > 0 && g.Rows[i-1].Prefix.Compare(row.Prefix) >= 0 {
				t.Fatalf("row %d is %+v", i, row)
			}
		}
	})
}
