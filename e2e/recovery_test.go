package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

// backUp returns what puts the authority's whole state folder back as it is now.
func (d *deployment) backUp() (restore func()) {
	backup := d.t.TempDir()
	d.must(os.CopyFS(backup, os.DirFS(d.StateDir())))
	return func() {
		d.must(os.RemoveAll(d.StateDir()))
		d.must(os.CopyFS(d.StateDir(), os.DirFS(backup)))
	}
}

// wantAdvice runs `vipeer keys`, whose next steps must have a text.
func (d *deployment) wantAdvice(text string, args ...string) (all string) {
	d.t.Helper()
	var status struct{ Next []string }
	d.must(d.operate(&status, append([]string{"keys"}, args...)...))
	if all = strings.Join(status.Next, "\n"); !strings.Contains(all, text) {
		d.t.Fatalf("%v: want %q in the advice:\n%s", args, text, all)
	}
	return all
}

func TestKeysFromABackupUndoNothingAndGetAheadAgain(t *testing.T) {
	d := deploy(t, pair, testnet.NewOrigin(t).URL)
	d.startAll()
	d.keys("renew")
	d.update("pop", "edge")
	restore := d.backUp()
	d.keys("revoke", "edge")
	restore()
	if lacking := d.keys("status"); !slices.Equal(lacking, []string{"edge"}) {
		t.Fatalf("%v are not current", lacking)
	}
	if advice := d.wantAdvice("SIGHUP", "renew", "edge"); strings.Contains(advice, "vipeer reload") {
		t.Errorf("a reload cannot reach it:\n%s", advice)
	}
	d.update("edge")
	d.awaitWell()

	restore = d.backUp()
	d.wantAdvice("vipeer reload", "rotate", "--days", "30")
	d.update("pop", "edge")
	d.awaitCurrent()
	d.wantAdvice("authority.crt", "finish")
	d.update("pop", "edge")
	restore()
	d.wantRefusal("replace "+filepath.Join("state", identity.AuthorityDir, "authority.crt"), "status")
	d.copyKeys("pop")
	d.signalReload("pop", "authority is older")
	d.wantAdvice("keys rotate --fleet", "status")
	d.wantAdvice("keys finish --force", "rotate")
	d.wantAdvice("SIGHUP", "finish", "--force")
	d.update("pop", "edge")
	d.awaitCurrent()
	d.awaitWell()
}

func TestKeysAdviceLeadsOutOfALostToken(t *testing.T) {
	d := deploy(t, pair, testnet.NewOrigin(t).URL)
	d.startAll()
	d.must(os.WriteFile(identity.TokenPath(d.StateDir()), []byte("not the token of this fleet"), 0o600))
	d.wantAdvice("keys rotate token", "status")
	d.must(os.Remove(identity.TokenPath(d.StateDir())))
	d.wantAdvice("keys rotate token", "status")
	d.keys("rotate", "token")
	d.must(os.Remove(identity.NextTokenPath(d.StateDir())))
	d.wantRefusal("lock you out", "keys", "finish", "--force")
	if advice := d.wantAdvice("SIGHUP", "rotate", "token"); strings.Contains(advice, "vipeer reload") {
		t.Errorf("a reload needs the token:\n%s", advice)
	}
	d.update("pop", "edge")
	d.wantAdvice("vipeer reload", "finish")
	d.must(d.operate(new(any), "reload"))
}

func TestKeysLastAsLongAsARotationSaysAndInitNamesAFileOnce(t *testing.T) {
	const access = `origins: [ORIGIN], access: {keys: [{id: a, secret: "${file:a.key}"}]}}`
	d := deploy(t, strings.Replace(pair, "SERVICES", "services: [{name: a, path: /a/, "+access+", {name: b, path: /b/, "+access+"]", 1), "http://127.0.0.1:1")
	if stdout, _, _ := run(d.dir, "init", "fleet.yaml"); strings.Count(stdout, "a.key") != len(d.Nodes) {
		t.Errorf("init says\n%s", stdout)
	}
	var status struct{ Holders []struct{ Expires time.Time } }
	if d.must(d.operate(&status, "keys", "rotate", "--days", "2")); time.Until(status.Holders[0].Expires).Round(time.Hour) != 48*time.Hour {
		t.Errorf("the keys end at %v", status.Holders)
	}
}

func TestNoCommandWritesASignedURLToANodesLog(t *testing.T) {
	d := deploy(t, testnet.WithService(pair, "access: {keys: [{id: a, secret: 0123456789abcdef0123456789abcdef}]}"), testnet.NewOrigin(t).URL)
	d.startAll()
	var signed struct{ URL, Token string }
	d.must(d.operate(&signed, "sign", "/film/a.mpd"))
	for _, url := range []string{signed.URL, "/film/a.mpd;URISigningPackage=" + signed.Token, "/film/a.mpd?URISigningPackage=" + signed.Token} {
		d.purge([]string{url})
		for _, command := range [][]string{{"prefetch"}, {"explain"}, {"plan", "announce"}} {
			_ = d.operate(new(any), append(command, url)...) // Failures must not be logged with it either.
		}
	}
	for name, p := range d.processes {
		if log := p.stderr.String(); strings.Contains(log, signed.Token) {
			t.Errorf("the log of %s is\n%s", name, log)
		}
	}
}
