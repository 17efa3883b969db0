package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const good = `services:
  - name: vod
    origins: [http://127.0.0.1:9000/media]
nodes:
  - name: paris
    roles: [pop, tracker]
    http: 127.0.0.1:8080
    peer: 127.0.0.1:7001
    ram: 1GiB
  - name: nice
    roles: [edge]
    http: 127.0.0.1:8081
    clients: [10.0.0.0/8]
links:
  - {between: [paris, nice], cost: 3, delay: 4ms, rate: 1Gbit}
`

func TestAFaultNamesItsLineAndTheFix(t *testing.T) {
	for _, c := range []struct {
		old, new string
		line     int
		want     string
	}{
		{"roles: [edge]", "role: [edge]", 11, `unknown key "role" in nodes; did you mean "roles"?`},
		{"links:", "colour: red\nlinks:", 14, "use one of version, state"},
		{"1GiB", "1024", 9, "has no unit; write one, as in 1024MiB"},
		{"1GiB", "1,5GiB", 9, "is no size"},
		{"1GiB", "1KiB", 9, "give at least 1MiB"},
		{"8081", "8080", 12, "used twice: as nice's http here, and as paris's http on line 7"},
		{"127.0.0.1:8081", "localhost:7001", 12, "used twice"},
		{"127.0.0.1:8081", "8081", 12, "write a host and a port"},
		{"127.0.0.1:8081", "0.0.0.0:8081", 12, `add "url:`},
		{"  - {between: [paris, nice], cost: 3, delay: 4ms, rate: 1Gbit}", "  []", 10, `nice has no path to a PoP; add a link, as in "{between: [nice, paris]}"`},
		{"[pop, tracker]", "[core, tracker]", 5, "give the role pop"},
		{"[paris, nice]", "[paris, nize]", 15, `did you mean "nice"?`},
		{"    peer: 127.0.0.1:7001\n", "", 14, "neither paris nor nice can be dialled"},
		{"[edge]", "[egde]", 11, `did you mean "edge"?`},
		{"name: nice", "name: Paris", 10, "already taken by the node on line 5"},
		{"name: nice", "name: ../nice", 10, "cannot be the name of a node"},
		{"cost: 3", "cost: 0", 15, "above zero"},
		{"4ms", "4", 15, "as in 4ms"},
		{"1Gbit", "1GBps", 15, "as in 100Mbit"},
		{"10.0.0.0/8", "10.0.0/8", 13, "no address prefix"},
		{"http://127.0.0.1:9000", "127.0.0.1:9000", 3, "no HTTP URL"},
		{"http://", "http://me:secret@", 3, "me:xxxxx@"},
		{"    ram: 1GiB", "    ram: 1GiB\n    RAM: 2GiB", 10, "given twice"},
		{"    ram", "\tram", 8, "indent with plain spaces"},
		{"services:", "version: 2\nservices:", 1, "upgrade"},
		{"    ram: 1GiB", "    https: 127.0.0.1:8443\n    certificates: {cert: a, key: b}", 13, "to nice in the clear"},
		{"    origins", "    ignore_query: utm_*\n    origins", 3, "each name in full"},
		{"    origins", "    keep_query: []\n    origins", 3, "to keep none"},
		{"    origins", "    cors: https://*.example.net\n    origins", 3, "is no site"},
		{good, "# nothing\n", 1, "empty"},
	} {
		_, err := Parse("f.yaml", []byte(strings.Replace(good, c.old, c.new, 1)))
		if err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("f.yaml:%d: ", c.line)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q:\n got %v\nwant line %d and %q", c.new, err, c.line, c.want)
		}
	}
}

func meaning(t *testing.T, text string) string {
	t.Helper()
	f, err := Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	out, _ := json.Marshal(f)
	return string(out)
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	for _, c := range [][2]string{
		{"\n", "\r\n"}, {"services:", "\ufeff---\nServices:"}, {"[pop, tracker]", "VPP, Tracker"}, {"[edge]", "edge"},
		{"1GiB", "1024 mib"}, {"1Gbit", "1000 Mbit/s"}, {"4ms", "4 ms"}, {"10.0.0.0/8", "10.1.2.3/8"}, {"/media]", "/media/]"},
		{"    ram: 1GiB", "    <<: {ram: 1GiB, http: ':1'}\n    disk:"},
	} {
		if got, want := meaning(t, strings.ReplaceAll(good, c[0], c[1])), meaning(t, good); got != want {
			t.Errorf("%q:\n got %s\nwant %s", c[1], got, want)
		}
	}
}

func TestMachinesMayEachUseTheSameLocalAddresses(t *testing.T) {
	meaning(t, `
services: [{name: vod, origins: ["https://cdn.example"]}]
nodes:
  - {name: a, roles: [pop], peer: "0.0.0.0:7001", advertise: "a.example:7001", admin: "127.0.0.1:9101"}
  - {name: b, roles: [edge], peer: "192.0.2.2:7001", http: ":80", admin: "127.0.0.1:9101"}
  - {name: c, roles: [edge], url: "http://c.example", http: ":80", admin: "127.0.0.1:9101"}`)
}

func TestAnchorsCannotMultiplyAFile(t *testing.T) {
	text := "nodes:\n  - &n {name: a, clients: [" + strings.Repeat("10.0.0.1,", 3000) + "]}\n" + strings.Repeat("  - *n\n", 3000)
	for _, text := range []string{text, "nodes: [&a {<<: [*a, *a]}]"} {
		if _, err := Parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), "values") {
			t.Errorf("got %.200v", err)
		}
	}
}

func TestPublicPathTakesTheLongestOrigin(t *testing.T) {
	f := &Fleet{Services: []Service{{Path: "/all/", Origins: []Origin{"http://o.test/"}}, {Path: "/vod/", Origins: []Origin{"http://o.test/media/"}}}}
	for url, want := range map[string]string{
		"HTTP://O.test:80/media/$Number%05d$?a": "/vod/$Number%05d$?a", "http://o.test/mediax": "/all/mediax", "http://o.test": "/all/",
		"https://o.test/a": "", "http://o.test.evil/a": "", "http://o.test:8080/a": "",
	} {
		if got, _ := f.PublicPath(url); got != want {
			t.Errorf("%s: %q, want %q", url, got, want)
		}
	}
}

func TestTheDocumentedKeysAreAccepted(t *testing.T) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("VIPEER_TESTDATA is not set")
	}
	if _, err := Load(filepath.Join(data, "..", "examples", "fleet.yaml")); err != nil {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(good))
	f.Add(Starter)
	f.Fuzz(func(t *testing.T, text []byte) {
		fleet, err := Parse("f.yaml", text)
		if _, ok := errors.AsType[Faults](err); err != nil && !ok {
			t.Fatalf("an error without a line: %v", err)
		} else if err != nil {
			return
		}
		again, err := Format(fleet)
		if err == nil {
			_, err = Parse("f.yaml", again)
		}
		if err != nil {
			t.Errorf("what was accepted is refused when written out: %v\n%s", err, again)
		}
	})
}

func TestASyntaxErrorQuotesNoValue(t *testing.T) {
	file := filepath.Join(t.TempDir(), "fleet.yaml")
	for _, line := range []string{`  - {origin_headers: {Authorization: "hunter2}`, "\tsecret:\u00a0hunter2", ` "hunter2`} {
		if err := os.WriteFile(file, []byte("services:\n"+line+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(file); err == nil || !strings.Contains(err.Error(), "not valid YAML") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", line, err)
		}
	}
}
