package identity

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestIssuingAgainAddsNodesAndReplacesNothing(t *testing.T) {
	state := t.TempDir()
	if _, err := Issue(state, []string{"a"}); err != nil {
		t.Fatal(err)
	}
	before, _ := Load(state, "a")
	if issued, err := Issue(state, []string{"a", "b_1.x"}); err != nil || !slices.Equal(issued, []string{"b_1.x"}) {
		t.Fatalf("issued %v, %v", issued, err)
	}
	after, _ := Load(state, "a")
	added, err := Load(state, "b_1.x")
	if err != nil || *before.Secret("x") != *after.Secret("x") || !added.keys().authorities[0].Equal(before.keys().authorities[0]) {
		t.Errorf("the keys changed (%v)", err)
	}
	if info, _ := os.Stat(filepath.Join(state, "a", nodeKey)); info.Mode().Perm() != 0o600 {
		t.Errorf("the key has the mode %v", info.Mode())
	}
}

func TestASecondAuthorityIsNeverMade(t *testing.T) {
	state := t.TempDir()
	_, _ = Issue(state, []string{"a"})
	_ = os.RemoveAll(filepath.Join(state, AuthorityDir))
	if _, err := Issue(state, []string{"a", "b"}); err == nil {
		t.Error("keys were made that the other nodes would refuse")
	}
}

func TestAnotherNodesKeysAreRefusedAtStart(t *testing.T) {
	state := t.TempDir()
	_, _ = Issue(state, []string{"a"})
	_ = os.Rename(filepath.Join(state, "a"), filepath.Join(state, "b"))
	if _, err := Load(state, "b"); err == nil || !strings.Contains(err.Error(), "not valid for node b") {
		t.Errorf("got %v", err)
	}
}
