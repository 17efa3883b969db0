package device

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyOthersAreVisitors(t *testing.T) {
	dir := t.TempDir()
	d, _ := Lock(dir)
	defer func() { _ = d.Close() }()
	want := func(visited bool, when string) {
		t.Helper()
		if d.Visited() != visited {
			t.Errorf("%s: want %v", when, visited)
		}
	}
	for range 2 {
		d.Visited()
		own, _ := d.Open("slots")
		own.Watch()
		if err := own.WriteDirect(0, make([]byte, 1<<20), nil); err != nil || own.Punch(0, 1<<20) != nil {
			t.Fatal(err)
		}
		want(false, "after its own writes")
		other, _ := os.Open(filepath.Join(dir, "slots"))
		want(true, "at an open")
		want(true, "while it lasts")
		_ = other.Close()
		want(true, "at its end")
		want(false, "after that")
		_ = own.Close()
	}
}
