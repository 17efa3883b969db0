package device

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

type system struct{}

// createInMemory uses an unlinked file, as macOS has no memfd.
func createInMemory(name string) (*os.File, error) {
	f, err := os.CreateTemp("", name)
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}

// visits cannot be followed here.
type visits struct{}

func (*visits) any() bool { return true }

func (*visits) close() {}

func (f *file) Watch() {}

func (f *file) prepare() {}

func (f *file) Prefetch(int64, int64) {}

func (f *file) Forget(int64, int64) {}

func (f *file) ReadCached([]byte, int64) bool { return false }

func (f *file) WriteAt(offset int64, parts ...[]byte) error { return f.writeRest(offset, parts, 0) }

func (f *file) WriteDirect(offset int64, long, short []byte) error {
	return f.WriteAt(offset, long, short)
}

func (f *file) Punch(offset, length int64) error {
	return control(f.File, "punch a hole in", func(fd int) error {
		// struct fpunchhole of <sys/fcntl.h>. It is pinned because it is passed as a number.
		hole := &struct {
			flags, reserved uint32
			offset, length  int64
		}{offset: offset, length: length}
		var pinner runtime.Pinner
		pinner.Pin(hole)
		defer pinner.Unpin()
		_, err := unix.FcntlInt(uintptr(fd), unix.F_PUNCHHOLE, int(uintptr(unsafe.Pointer(hole))))
		return err
	})
}

// Cached says yes. Visited does too, so a chunk that is in use is checked all the same.
func (f *file) Cached(int64, int64) bool { return true }
