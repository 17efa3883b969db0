package control

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

// smallDisk returns a folder on a disk of its own, and what takes and gives back its room.
func smallDisk(t *testing.T) (dir string, fill, free func()) {
	dir = t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"); err != nil {
		t.Skip("it takes root to mount a small disk: ", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	filler := filepath.Join(dir, "filler")
	return dir, func() { _ = os.WriteFile(filler, make([]byte, 16<<20), 0o600) }, func() { must(t, os.Remove(filler)) }
}

func TestALogTakesRecordsAgainWhenItsDiskHasRoom(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "started on the full disk": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, fill, free := smallDisk(t)
			p := newPlaneIn(t, dir)
			c := p.host()
			must(t, add(t, c, "before"))
			if fill(); restart {
				p.server.Close()
				p = newPlaneIn(t, dir)
				c = p.host()
			}
			port := p.server.Port()
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			if c.Append(ctx, testLog, func([]byte) ([]byte, error) { return noise(64 << 10), nil }) == nil {
				t.Fatal("a full disk took a record")
			}
			free()
			must(t, add(t, c, "after"))
			now := p.server.running.Load().Addr().(*net.TCPAddr).Port
			if got := replayed(t, c); !slices.Equal(got, []string{"before", "after"}) || now != port {
				t.Errorf("it has %.20q, and its port went from %d to %d", got, port, now)
			}
		})
	}
}
