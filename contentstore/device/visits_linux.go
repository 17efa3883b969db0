package device

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// visits follows who else has a folder's files open.
type visits struct {
	mu      sync.Mutex
	inotify int         // 0 until there is a file to watch.
	open    int         // The kernel merges equal events, so visits that overlap can be miscounted.
	blind   atomic.Bool // Any file may be open elsewhere.
}

// Watch opens the second descriptor first, or that would be a visit.
func (f *file) Watch() {
	f.opening.Do(f.openDirect)
	v := f.visits
	if v == nil {
		return
	}
	v.mu.Lock()
	if v.inotify == 0 {
		v.inotify, _ = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	}
	inotify := v.inotify
	v.mu.Unlock() // Finding the file may wait for the device.
	if watch, err := unix.InotifyAddWatch(inotify, f.Name(), unix.IN_OPEN|unix.IN_CLOSE); err != nil {
		v.blind.Store(true)
	} else {
		f.unwatch = func() { _, _ = unix.InotifyRmWatch(inotify, uint32(watch)) }
	}
}

func (v *visits) any() (visited bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var event [unix.SizeofInotifyEvent]byte // Those of a file have no name after them.
	for v.inotify > 0 {
		// It runs on hits, and never waits.
		if _, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(v.inotify), uintptr(unsafe.Pointer(&event)), uintptr(len(event))); errno != 0 {
			break
		}
		switch mask := binary.NativeEndian.Uint32(event[4:]); {
		case mask&unix.IN_OPEN != 0:
			v.open++
		case mask&unix.IN_CLOSE != 0:
			v.open = max(0, v.open-1)
		case mask&unix.IN_Q_OVERFLOW != 0:
			v.blind.Store(true)
		}
		visited = true
	}
	return visited || v.open > 0 || v.blind.Load()
}

func (v *visits) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.inotify > 0 {
		_ = unix.Close(v.inotify)
	}
	v.inotify = -1
}
