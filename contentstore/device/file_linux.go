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

// Cached allocates nothing, as it runs on hits. It takes up to 2 MiB.
func (f *file) Cached(offset, length int64) bool {
	page := int64(os.Getpagesize())
	offset, length = offset-offset%page, length+offset%page
	pages, err := unix.MmapPtr(f.fd, offset, nil, uintptr(length), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return false
	}
	var room [513]byte
	present := room[:(length+page-1)/page]
	_, _, _ = unix.Syscall(unix.SYS_MINCORE, uintptr(pages), uintptr(length), uintptr(unsafe.Pointer(&present[0])))
	return unix.MunmapPtr(pages, uintptr(length)) == nil && !slices.ContainsFunc(present, func(b byte) bool { return b&1 == 0 })
}
