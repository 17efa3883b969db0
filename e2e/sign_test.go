package e2e

import (
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

const signingKeys = "keys: [{id: a, secret: 0123456789abcdef0123456789abcdef}]"

func signURL(t *testing.T, dir string, args ...string) string {
	t.Helper()
	stdout, stderr, err := run(dir, append([]string{"sign", "--fleet", "fleet.yaml"}, args...)...)
	if err != nil {
		t.Fatal(stderr)
	}
	return strings.TrimSpace(stdout)
}

func TestASignedURLCoversItsTitleForItsTime(t *testing.T) {
	origin := testnet.NewOrigin(t)
	d := deploy(t, testnet.WithService(testnet.Single, "access: {"+signingKeys+"}"), origin.URL)
	d.start("edge")
	siteAt(t, "", string(d.Node("edge").Admin)).awaitReady(t)
	v, file := testnet.NewViewer(t, ""), testnet.Object("un film/a.mp4", 10)
	alone, title := signURL(t, d.dir, "/objects/10/un film/a.mp4"), signURL(t, d.dir, origin.URL+"/objects/10/un%20film/a.mpd")
	v.Get(alone).Want(200, testnet.Body(file))
	v.Get(strings.Replace(alone, "a.mp4", "b.mp4", 1)).Want(403, nil)
	v.Get(strings.Replace(title, "a.mpd", "b.mp4", 1)).Want(200, nil)
	v.Get(strings.Replace(title, "un%20film/a.mpd", "b.mp4", 1)).Want(403, nil)
	v.Get(signURL(t, d.dir, file, "--query", "--scope", "/objects")).Want(200, testnet.Body(file))
	v.Get(signURL(t, d.dir, file, "--until", "2020-01-01")).Want(403, []byte("the token has expired\n"))
	v.Get(signURL(t, d.dir, file, "--from", "2200-01-01")).Want(403, []byte("the token is not valid yet\n"))
	for _, mistake := range [][]string{{"/a.mpd"}, {file, "--scope", "/other/"}, {file, "--key", "b"}} {
		if _, stderr, err := run(d.dir, append([]string{"sign", "--fleet", "fleet.yaml"}, mistake...)...); err == nil || !strings.Contains(stderr, ";") {
			t.Errorf("%v gave %q, which has no fix", mistake, stderr)
		}
	}
}
