package operate

import (
	"errors"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

func FuzzURLsAndMessages(f *testing.F) {
	network, err := fleet.Parse("f.yaml", []byte(`services:
  - {name: vod, path: /vod/, origins: [http://o.test/video/]}
  - {name: tv, hosts: [tv.test], origins: [http://tv.o.test/]}
nodes: [{name: a, roles: [edge, pop], http: "127.0.0.1:8080"}]
`))
	if err != nil {
		f.Fatal(err)
	}
	for _, text := range []string{
		"/vod/é a.m4s?v=1#t", "https://tv.test:443/a", "http://o.test/video/a/", "/v", string(question{Purge: []byte{1}}.encode()),
		`{"format":9,"node":"a","report":{"node":"a"}}`, `{"format":1,"node":"a","notes":["b"]}`, `{"node":"a","versions":{"messages":1}}`,
	} {
		f.Add(text)
	}
	n := newNamer(network)
	f.Fuzz(func(t *testing.T, text string) {
		names, err := n.all(text)
		if _, refused := errors.AsType[badRequest](err); refused == (len(names) > 0) {
			t.Fatalf("%q has the names %q, and the error %v", text, names, err)
		}
		prefixes, _ := n.prefixes(text)
		for _, name := range names {
			if s, _ := serviceOf(network, name); s == nil || name.Check() != nil || !slices.Contains(prefixes, name) {
				t.Errorf("%q has the name %q, and the prefixes %q", text, name, prefixes)
			}
		}
		if !strings.Contains(text, "%") {
			if back, err := url.PathUnescape(Escape(text)); err != nil || back != text {
				t.Errorf("%q is escaped as %q", text, Escape(text))
			}
		}

		if q, err := readQuestion([]byte(text)); err == nil {
			if _, err := readQuestion(q.encode()); err != nil {
				t.Errorf("the question %s cannot be sent on: %v", text, err)
			}
		}
		if r, err := readAnswer([]byte(text)); err == nil && r.Format != messageFormat && (!r.Refused || r.Error == "" && r.Report == nil) {
			t.Errorf("the answer %s has another format, and passes for a success", text)
		}
		if r, err := readReport([]byte(text)); err == nil && r.foreign() && !reflect.DeepEqual(r, Report{signature: r.signature}) {
			t.Errorf("more than the signature is taken from %s", text)
		}
	})
}
