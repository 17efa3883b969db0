package manifest

import "testing"

func TestResolveFollowsRFC3986(t *testing.T) {
	const base = "http://h/a/b/m.mpd?q"
	for ref, want := range map[string]string{
		"":                 base,
		"#f":               base + "#f",
		"?":                "http://h/a/b/m.mpd?",
		"?r":               "http://h/a/b/m.mpd?r",
		"x":                "http://h/a/b/x",
		".":                "http://h/a/b/",
		"..":               "http://h/a/",
		"./x/../y/.":       "http://h/a/b/y/",
		"../../../../x":    "http://h/x",
		"..x/.y":           "http://h/a/b/..x/.y",
		"x//y/../z":        "http://h/a/b/x//z",
		"x?p=/../y#/../z":  "http://h/a/b/x?p=/../y#/../z",
		"/./x":             "http://h/x",
		"//g":              "http://g",
		"//g:81/y/../x":    "http://g:81/x",
		"https://g/y/../x": "https://g/x",
		"skd:key":          "skd:key",
		"$Number%05d$.m4s": "http://h/a/b/$Number%05d$.m4s",
		"$Time$:1":         "http://h/a/b/$Time$:1",
		"{$name}/é 100%":   "http://h/a/b/{$name}/é 100%",
		"%2e%2e/x":         "http://h/a/b/%2e%2e/x",
	} {
		if got := Resolve(base, ref); got != want {
			t.Errorf("Resolve(%q) = %q, want %q", ref, got, want)
		}
	}
	if got := Resolve("http://h", "x"); got != "http://h/x" {
		t.Errorf("against a base with no path: got %q", got)
	}
}
