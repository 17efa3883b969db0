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
	f.Fuzz(func(t *testing.T, token string) {
		grant, err := Verify(token, []Key{key}, []string{"vod"})
		if same := strings.NewReplacer("\r", "", "\n", "").Replace(token) == good; token == good && (err != nil || grant.Path != "/a (1)/" || !grant.Folder) || !same && err == nil {
			t.Errorf("%q: %+v, %v", token, grant, err)
		}
	})
}
