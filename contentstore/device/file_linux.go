package device

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

func createInMemory(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// WriteAt makes one system call of all the parts: large writes get large
// page-cache folios, which are cheaper to send.
func (f *file) WriteAt(offset int64, parts ...[]byte) error {
	var n int
	err := f.control("pwritev", func(fd int) (err error) {
		n, err = unix.Pwritev(fd, parts, offset)
		return err
	})
	for _, part := range parts {
		if err == nil && n < len(part) { // A short write: the next tells why.
			_, err = f.File.WriteAt(part[n:], offset+int64(n))
		}
		n, offset = max(0, n-len(part)), offset+int64(len(part))
	}
	return err
}

func (f *file) Punch(offset, length int64) error {
	return f.control("punch a hole in", func(fd int) error {
		return unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
	})
}

func (f *file) Cached(offset, length int64) bool {
	if f.inMemory {
		return true
	}
	page := int64(os.Getpagesize())
	offset, length = offset-offset%page, length+offset%page
	present := make([]byte, (length+page-1)/page)
	err := f.control("mincore", func(fd int) error {
		pages, err := unix.Mmap(fd, offset, int(length), unix.PROT_READ, unix.MAP_SHARED)
		if err != nil {
			return err
		}
		_, _, _ = unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&pages[0])), uintptr(length), uintptr(unsafe.Pointer(&present[0])))
		return unix.Munmap(pages)
	})
	return err == nil && !slices.ContainsFunc(present, func(b byte) bool { return b&1 == 0 })
}
