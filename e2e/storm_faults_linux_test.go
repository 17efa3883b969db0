package e2e

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A blow is a kind of fault. It hits one of its victims, and returns what mends that.
type blow struct {
	name    string
	victims []string
	strike  func(victim string) (mend func())
}

// mortal leaves out one node of each role, in which a leak would then add up.
var mortal, immortal = []string{"control", "pop", "core", "edge", "edge3"}, []string{"pop2", "core2", "edge2"}

func (s *storm) blows() []blow {
	signal := func(name string, signal os.Signal) { s.must(s.processes[name].Process.Signal(signal)) }
	links := func(name string, set func(*relay, bool)) func() {
		for _, r := range s.relays[name] {
			set(r, true)
		}
		return func() {
			for _, r := range s.relays[name] {
				set(r, false)
			}
		}
	}
	all := []blow{
		{"kill", mortal, func(name string) func() {
			s.kill(name)
			return func() { s.start(name) }
		}},
		{"restart", mortal, func(name string) func() {
			s.must(s.processes[name].stop())
			return func() { s.start(name) }
		}},
		{"damage", []string{"edge", "core"}, func(name string) func() {
			s.kill(name)
			s.damage(name)
			return func() { s.start(name) }
		}},
		{"freeze", s.Names(), func(name string) func() {
			signal(name, syscall.SIGSTOP)
			return func() { signal(name, syscall.SIGCONT) }
		}},
		{"partition", stormEdges, func(name string) func() { return links(name, func(r *relay, on bool) { r.losing.Store(on) }) }},
		{"loss", stormEdges, func(name string) func() { return links(name, func(r *relay, on bool) { r.lossy.Store(on) }) }},
		{"errors", []string{"origin"}, func(string) func() {
			s.origin.failing.Store(true)
			return func() { s.origin.failing.Store(false) }
		}},
		{"reload", []string{"fleet"}, func(string) func() {
			s.cost = 1 + s.random.IntN(4)
			return func() {
				for _, name := range s.Names() {
					s.give(name, s.fileOf(name))
				}
				s.reloadDue = true
			}
		}},
	}
	if len(s.disks) == 0 {
		return all
	}
	return append(all, blow{"full disk", []string{"edge", "edge2"}, func(name string) func() {
		filler := filepath.Join(s.disks[name].Name(), "filler")
		f, err := os.Create(filler)
		s.must(err)
		_ = unix.Fallocate(int(f.Fd()), 0, 0, 2*diskBytes) // It keeps what it gets before it fails.
		s.must(f.Close())
		return func() { s.must(os.Remove(filler)) }
	}}, blow{"hanging disk", []string{"edge", "edge2"}, func(name string) func() {
		s.must(unix.IoctlSetInt(int(s.disks[name].Fd()), freezeFileSystem, 0))
		return func() { s.must(unix.IoctlSetInt(int(s.disks[name].Fd()), thawFileSystem, 0)) }
	}})
}

// fileOf returns a node's fleet file, in which an edge dials its relays.
func (s *storm) fileOf(name string) string {
	text := strings.Replace(s.text, "[core, edge3]}", fmt.Sprintf("[core, edge3], cost: %d}", s.cost), 1)
	for address, r := range s.relays[name] {
		text = strings.Replace(text, address, r.address, 1)
	}
	return text
}

// damage overwrites a few places in the data of each file of a store.
func (s *storm) damage(name string) {
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	s.must(filepath.WalkDir(filepath.Join(s.dir, name, "disk"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		size, _ := f.Seek(0, 2)
		for range 3 {
			if at, err := f.Seek(random.Int64N(size+1), unix.SEEK_DATA); err == nil {
				_, _ = f.WriteAt([]byte("damage"), at)
			}
		}
		return f.Close()
	}))
}

const (
	diskBytes                        = 96 << 20
	freezeFileSystem, thawFileSystem = 0xC0045877, 0xC0045878 // FIFREEZE and FITHAW.
)

// mountDisk gives a node a small ext4 of its own, where the test may mount one.
func (s *storm) mountDisk(name string) {
	dir := filepath.Join(s.dir, name, "disk")
	s.must(os.Mkdir(dir, 0o700))
	mount := exec.Command("sh", "-ec", `truncate -s "$2" "$1.img"; mkfs.ext4 -q -b 4096 -m 0 "$1.img"; mount -o loop "$1.img" "$1"`, "sh", dir, fmt.Sprint(diskBytes))
	if out, err := mount.CombinedOutput(); err != nil {
		s.t.Logf("the disk of %s will neither fill up nor hang, as none can be mounted: %s", name, out)
		return
	}
	root, err := os.Open(dir)
	s.must(err)
	s.disks[name] = root
	s.t.Cleanup(func() {
		_ = root.Close()
		s.must(unix.Unmount(dir, unix.MNT_DETACH))
	})
}
