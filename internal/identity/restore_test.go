package identity

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// backUp returns a copy of a state folder, which stands for it once it is restored.
func backUp(t *testing.T, state string) string {
	backup := t.TempDir()
	must(t, os.CopyFS(backup, os.DirFS(state)))
	return backup
}

func renew(t *testing.T, state, name string) {
	change(t, state, func(a *Authority) error { return a.Renew([]string{name}, time.Hour) })
}

func replace(t *testing.T, state string, what Rotation) {
	change(t, state, func(a *Authority) error { return errors.Join(a.Rotate(what, time.Hour), a.Finish()) })
}

func TestNoLaterListMakesANodeForgetARevocation(t *testing.T) {
	state := found(t)
	restored, machine, stolen := backUp(t, state), deliver(t, state, "b"), load(t, state, "a").keys().own.Leaf
	b, neighbour := load(t, machine, "b"), load(t, deliver(t, state, "b"), "b")
	must(t, b.Adopt(revoke(t, state, "a")))
	must(t, b.Adopt(revoke(t, restored, "b")))
	lists, _ := b.Revocations()
	must(t, neighbour.Adopt(lists))
	for when, c := range map[string]*Credentials{"at once": b, "after a restart": load(t, machine, "b"), "at a neighbour": neighbour} {
		if !c.keys().revokes(stolen) || c.Err() == nil {
			t.Errorf("%s: a revocation is forgotten", when)
		}
	}
}

func TestARestoredLedgerLearnsWhatItsAuthorityHasRevoked(t *testing.T) {
	state := found(t)
	restored, renewed := backUp(t, state), backUp(t, state)
	list := revoke(t, state, "a")
	change(t, restored, func(a *Authority) error {
		if lost, _ := a.Learn(revoke(t, found(t), "a"), []byte("nonsense")); lost {
			t.Error("it believes another fleet")
		}
		lost, err := a.Learn(list)
		if !lost || !a.Roll()[0].Revoked || a.Roll()[1].Revoked {
			t.Errorf("it has learnt %+v", a.Roll())
		}
		return err
	})
	renew(t, renewed, "a")
	change(t, renewed, func(a *Authority) error {
		stolen := a.Users()[0]
		_, err := a.Learn(list)
		if slices.Contains(a.Users(), stolen) || a.Roll()[0].Revoked {
			t.Errorf("NATS would let in %v", a.Users())
		}
		return err
	})
}

func TestARevocationCoversCertificatesThatTheLedgerHasLost(t *testing.T) {
	state := found(t)
	restored := backUp(t, state)
	renew(t, state, "a")
	a := load(t, state, "a")
	if must(t, a.Adopt(revoke(t, restored, "a"))); a.Err() == nil {
		t.Error("the newer certificate still works")
	}
}

func TestOlderKeysAreRefusedUntilARestoredLedgerHasReplacedThem(t *testing.T) {
	for want, advance := range map[string]func(state string){
		"certificate is older": func(state string) { renew(t, state, "a") },
		"is revoked":           func(state string) { revoke(t, state, "a"); renew(t, state, "a") },
		"token is older":       func(state string) { replace(t, state, Rotation{Token: true}) },
		"authority is older":   func(state string) { replace(t, state, Rotation{Authority: true}) },
	} {
		state := found(t)
		restored := backUp(t, state)
		advance(state)
		used := load(t, state, "a")
		if err := load(t, restored, "a").MayFollow(used); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		renew(t, restored, "a")
		if err := load(t, restored, "a").MayFollow(used); (err != nil) != (want == "token is older" || want == "authority is older") {
			t.Errorf("%s: after a renewal: %v", want, err)
		}
		advance(restored)
		must(t, load(t, restored, "a").MayFollow(used))
	}
}

func TestANodeDoesNotStartWithATokenThatItHasRetired(t *testing.T) {
	state := found(t)
	path := state + "/a/" + tokenSumFile
	old, _ := os.ReadFile(path)
	replace(t, state, Rotation{Token: true})
	must(t, load(t, state, "a").Resume())
	must(t, Put(path, old))
	if err := load(t, state, "a").Resume(); err == nil || !strings.Contains(err.Error(), usedFile) {
		t.Errorf("got %v", err)
	}
}

func TestARotationDoesNotFinishWithoutItsToken(t *testing.T) {
	state := found(t)
	change(t, state, func(a *Authority) error {
		must(t, a.Rotate(Rotation{true, true}, time.Hour))
		must(t, os.Remove(NextTokenPath(state)))
		if a.Finish() == nil || a.Rotation() != (Rotation{true, true}) {
			t.Error("it has finished")
		}
		must(t, a.Rotate(Rotation{Token: true}, time.Hour))
		must(t, os.Rename(NextTokenPath(state), TokenPath(state))) // As an interrupted Finish leaves it.
		return a.Finish()
	})
	if token, _ := os.ReadFile(TokenPath(state)); !load(t, state, "a").Admits(string(token)) {
		t.Error("the operator is locked out")
	}
}
