package signed

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAPlainPathCoversWhatItsContainerMatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		container := anyHost + rapid.StringMatching(`/([ab/]|\\\.|\.|\\|\||\*){0,4}`).Draw(t, "pattern") + rapid.SampledFrom([]string{anyRest, anyQuery, ""}).Draw(t, "end")
		asked := rapid.StringMatching(`/[ab/.*]{0,5}`).Draw(t, "path")
		if path, folder := plainPath(container); path != "" && (asked == path || folder && strings.HasPrefix(asked, path)) && !Matcher(container)("http://h"+asked) {
			t.Fatalf("%s is taken for %s", container, path)
		}
	})
}

func FuzzVerify(f *testing.F) {
	key := Key{ID: "a"}
	_ = key.parse(strings.Repeat("k", 32))
	good, _ := key.Sign("vod", "/a (1)/", time.Time{}, time.Unix(2e9, 0))
	f.Add(good)
	f.Add(`a\.b/` + anyRest)
	f.Add("a" + anyQuery)
	f.Add("-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=\n-----END PUBLIC KEY-----\n")
	f.Fuzz(func(t *testing.T, token string) {
		wantSafeKeyAndContainer(t, token)
		grant, err := Verify(token, []Key{key}, []string{"vod"})
		if same := strings.NewReplacer("\r", "", "\n", "").Replace(token) == good; token == good && (err != nil || grant.Path != "/a (1)/" || !grant.Folder) || !same && err == nil {
			t.Errorf("%q: %+v, %v", token, grant, err)
		}
	})
}

// wantSafeKeyAndContainer reads text as each. No PEM may pass for a shared secret, and a
// plain path must stand for what its regular expression does.
func wantSafeKeyAndContainer(t *testing.T, text string) {
	var key Key
	if key.parse(text) == nil {
		if _, shared := key.check.([]byte); key.method == nil || shared && (len(text) < 32 || strings.Contains(text, "-----BEGIN")) {
			t.Errorf("%q is taken for a key of %v", text, key.method)
		}
	}
	container := anyHost + "/" + text
	if path, folder := plainPath(container); path != "" && !strings.Contains(path, "\n") {
		if holds := Matcher(container); !holds("http://h"+path) || !holds("http://h"+path+"?q") || holds("http://h"+path+"x") != folder {
			t.Errorf("%q is taken for the path %q, folder %v", container, path, folder)
		}
	}
}
