package node

import (
	"reflect"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// releaseCode unmaps the program's code, most of which ran once at the start or lay
// beside what did. What a node needs comes back from the page cache.
func releaseCode() {
	self, _ := procfs.Self()
	mappings, _ := self.ProcMaps() // Without /proc, it stays.
	here := reflect.ValueOf(releaseCode).Pointer()
	for _, m := range mappings {
		if m.StartAddr <= here && here < m.EndAddr && m.Inode != 0 && !m.Perms.Write {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED)
		}
	}
}
