package identity

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func FuzzADamagedKeyFileIsRefusedOrHarmless(f *testing.F) {
	whole := f.TempDir()
	if _, err := Issue(whole, []string{"a"}); err != nil {
		f.Fatal(err)
	}
	original, err := Load(whole, "a")
	if err != nil {
		f.Fatal(err)
	}
	files := []string{formatFile, tokenSumFile, fleetKeyFile, nodeCert, nodeKey, authorityCert, revokedFile}
	for i := range files {
		f.Add(uint8(i), uint16(0), uint16(0), []byte("\n"))
		f.Add(uint8(i), uint16(12), uint16(1), []byte("7"))
		f.Add(uint8(i), uint16(0), uint16(60000), []byte{})
	}
	f.Fuzz(func(t *testing.T, file uint8, at, cut uint16, put []byte) {
		state := deliver(t, whole, "a")
		path := filepath.Join(state, "a", files[int(file)%len(files)])
		text, err := os.ReadFile(path)
		must(t, err)
		start := int(at) % len(text)
		must(t, os.WriteFile(path, slices.Replace(text, start, min(start+int(cut), len(text)), put...), 0o600))
		c, err := Load(state, "a")
		if err != nil {
			return
		}
		if k := c.keys(); !k.own.Leaf.Equal(original.keys().own.Leaf) || k.known.weight() != original.keys().known.weight() || len(c.FleetKey()) != fleetKeySize || c.Admits("") {
			t.Errorf("%s gives other keys", path)
		}
	})
}
