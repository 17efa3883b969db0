package identity

import (
	"bytes"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var names = []string{"a", "b"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func found(t *testing.T) (state string) {
	state = t.TempDir()
	_, err := Issue(state, names)
	must(t, err)
	return state
}

func change(t *testing.T, state string, do func(*Authority) error) {
	t.Helper()
	a, err := Open(state, names)
	must(t, err)
	defer a.Close()
	must(t, do(a))
}

func revoke(t *testing.T, state, name string) (list []byte) {
	change(t, state, func(a *Authority) (err error) {
		list, err = a.Revoke(name)
		return err
	})
	return list
}

// deliver copies a node's folder as it is now to a machine of its own.
func deliver(t *testing.T, state, name string) (machine string) {
	machine = t.TempDir()
	must(t, os.CopyFS(filepath.Join(machine, name), os.DirFS(filepath.Join(state, name))))
	return machine
}

func load(t *testing.T, state, name string) *Credentials {
	t.Helper()
	c, err := Load(state, name)
	must(t, err)
	return c
}

// meet returns what either end has against a handshake.
func meet(t *testing.T, dialler, acceptor *Credentials) error {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", acceptor.Accepting(nil))
	must(t, err)
	defer func() { _ = listener.Close() }()
	raw, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer func() { _ = raw.Close() }()
	conn, err := listener.Accept()
	must(t, err)
	defer func() { _ = conn.Close() }()
	accepted := make(chan error)
	go func() { accepted <- conn.(*tls.Conn).Handshake() }()
	return errors.Join(tls.Client(raw, dialler.Dialling(acceptor.keys().own.Leaf.Subject.CommonName)).Handshake(), <-accepted)
}

func filesIn(t *testing.T, state string) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(state, "*", "*"))
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		files[path] = string(text)
	}
	return files
}

func TestIssuingAgainRestoresWhateverWasMovedOrHalfWritten(t *testing.T) {
	state := found(t)
	want := filesIn(t, state)
	harms := []func() error{func() error { return os.RemoveAll(filepath.Join(state, "a")) }}
	for path := range want {
		if file := filepath.Base(path); file != ledgerFile && path != TokenPath(state) {
			harms = append(harms, func() error { return os.Remove(path) }, func() error { return os.Truncate(path, 9) })
		}
	}
	for _, harm := range harms {
		must(t, harm())
		if issued, err := Issue(state, names); err != nil || len(issued) > 0 || !maps.Equal(filesIn(t, state), want) {
			t.Fatalf("issued %v (%v), or the files differ", issued, err)
		}
	}
}

func TestTheTokenSurvivesAnInterruptedFirstRunAndBeingMovedAway(t *testing.T) {
	const token = "written before the ledger"
	state := t.TempDir()
	must(t, Put(TokenPath(state), []byte(token)))
	for range 2 {
		_, err := Issue(state, names)
		if must(t, err); !load(t, state, "a").Admits(token) {
			t.Error("the token is lost")
		}
		_ = os.Remove(TokenPath(state))
	}
}

func TestIssuingOverwritesNeitherABadLedgerNorAnotherFleetsKeys(t *testing.T) {
	for want, harm := range map[string]func(state string) error{
		"damaged": func(state string) error { return os.Truncate(filepath.Join(state, AuthorityDir, ledgerFile), 99) },
		"format 7": func(state string) error {
			return Put(filepath.Join(state, AuthorityDir, ledgerFile), []byte(`{"format": 7, "members": 1}`))
		},
		"another fleet": func(state string) error {
			return errors.Join(os.RemoveAll(filepath.Join(state, "a")), os.Rename(filepath.Join(found(t), "a"), filepath.Join(state, "a")))
		},
		"not here": func(state string) error { // An operator's machine.
			return errors.Join(os.RemoveAll(filepath.Join(state, "a")), os.RemoveAll(filepath.Join(state, "b")), os.Remove(filepath.Join(state, AuthorityDir, ledgerFile)))
		},
	} {
		state := found(t)
		must(t, harm(state))
		before := filesIn(t, state)
		if _, err := Issue(state, names); err == nil || !strings.Contains(err.Error(), want) || !maps.Equal(before, filesIn(t, state)) {
			t.Errorf("want %q and no change, got %v", want, err)
		}
	}
}

func TestNodesOneStepApartInARotationAcceptEachOther(t *testing.T) {
	state := found(t)
	type step struct {
		a, b  *Credentials
		token string // The one that commands send.
	}
	var steps []step
	begin, finish := func(a *Authority) error { return a.Rotate(Rotation{true, true}, DefaultValidity) }, (*Authority).Finish
	renew := func(a *Authority) error { return a.Renew(names, time.Hour) }
	for _, do := range []func(*Authority) error{renew, renew, begin, finish, begin, finish} {
		change(t, state, do)
		token, _ := os.ReadFile(TokenPath(state))
		steps = append(steps, step{load(t, state, "a"), load(t, state, "b"), string(token)})
	}
	for i, next := range steps[1:] {
		last := steps[i]
		if err := errors.Join(meet(t, last.a, next.b), meet(t, next.a, last.b), meet(t, next.a, next.b)); err != nil {
			t.Errorf("step %d: %v", i+1, err)
		}
		if !last.a.Admits(next.token) || !next.a.Admits(next.token) || !bytes.Equal(last.a.FleetKey(), next.b.FleetKey()) {
			t.Errorf("step %d: the token is refused, or the fleet key has changed", i+1)
		}
	}
	if before, after := steps[1], steps[3]; meet(t, before.a, after.b) == nil || meet(t, after.a, before.b) == nil || after.a.Admits(before.token) {
		t.Error("the old keys still work")
	}
}

func TestARevocationCoversEveryKeyOfANameAndOutlastsRestartsAndRotations(t *testing.T) {
	state := found(t)
	first, machine := load(t, state, "a"), deliver(t, state, "b")
	older, _ := first.Revocations()
	change(t, state, func(a *Authority) error { return a.Rotate(Rotation{Authority: true}, DefaultValidity) })
	second := load(t, state, "a")
	b := load(t, machine, "b") // It knows nothing of the rotation.
	must(t, b.Adopt(revoke(t, state, "a")))
	must(t, b.Adopt(older))
	if issued, _ := Issue(state, names); len(issued) > 0 {
		t.Error("init lets it in again")
	}
	change(t, state, func(a *Authority) error { return a.Renew([]string{"a"}, time.Hour) })
	third := load(t, state, "a")
	change(t, state, (*Authority).Finish)
	for when, b := range map[string]*Credentials{"at once": b, "after a restart": load(t, machine, "b"), "after the rotation": load(t, state, "b")} {
		for _, a := range []*Credentials{first, second} {
			if !errors.Is(meet(t, b, a), ErrRevoked) || meet(t, a, b) == nil {
				t.Errorf("%s: a revoked key works", when)
			}
		}
		if err := meet(t, third, b); err != nil {
			t.Errorf("%s: the name's new keys are refused: %v", when, err)
		}
	}
}

func TestOnlyTheAuthorityCanRevoke(t *testing.T) {
	state := found(t)
	b := load(t, state, "b")
	altered := slices.Clone(revoke(t, state, "a"))
	altered[len(altered)-80] ^= 1
	for name, list := range map[string][]byte{"another fleet's": revoke(t, found(t), "a"), "an altered": altered, "an empty": nil} {
		if b.Adopt(list) == nil {
			t.Errorf("%s list is adopted", name)
		}
	}
}

func TestAnOpenConnectionEndsAtARevocationAndSoonAfterARotation(t *testing.T) {
	state, now := found(t), time.Now()
	b := load(t, state, "b")
	peer := func() *Peer {
		chain, _ := parseCertificates(load(t, state, "a").keys().own.Certificate...)
		return b.Peer(tls.ConnectionState{PeerCertificates: chain})
	}
	old := peer()
	change(t, state, func(a *Authority) error {
		return errors.Join(a.Rotate(Rotation{Authority: true}, DefaultValidity), a.Finish())
	})
	b.Replace(load(t, state, "b"))
	current := peer()
	if old.Err(now) != nil || old.Err(now.Add(2*retirementGrace)) == nil || current.Err(now) != nil {
		t.Error("the grace is not kept")
	}
	if must(t, b.Adopt(revoke(t, state, "a"))); !errors.Is(current.Err(now), ErrRevoked) {
		t.Error("the revoked node stays")
	}
}
