package device

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// createInMemory uses an unlinked file, as macOS has no memfd.
func createInMemory(name string) (*os.File, error) {
	f, err := os.CreateTemp("", name)
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}

func (f *file) WriteAt(offset int64, parts ...[]byte) error {
	for _, part := range parts {
		if _, err := f.File.WriteAt(part, offset); err != nil {
			return err
		}
		offset += int64(len(part))
	}
	return nil
}

func (f *file) Punch(offset, length int64) error {
	return f.control("punch a hole in", func(fd int) error {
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

func (f *file) Cached(int64, int64) bool { return false }
