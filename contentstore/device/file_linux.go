package device

import (
	"errors"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const block = 4096

type system struct {
	opening sync.Once
	direct  *os.File // Nil where the file system has no direct I/O.
	unwatch func()
	tail    []byte // Aligned, for the end of a direct write.
}

func createInMemory(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// prepare turns off read-ahead, which would fill the page cache with the holes
// between records.
func (f *file) prepare() { _ = unix.Fadvise(f.fd, 0, 0, unix.FADV_RANDOM) }

func (f *file) Prefetch(offset, length int64) {
	_ = unix.Fadvise(f.fd, offset, length, unix.FADV_WILLNEED)
}

func (f *file) Forget(offset, length int64) {
	_ = unix.Fadvise(f.fd, offset, length, unix.FADV_DONTNEED)
}

func (f *file) ReadCached(p []byte, offset int64) bool {
	n, err := unix.Preadv2(f.fd, [][]byte{p}, offset, unix.RWF_NOWAIT)
	return err == nil && n == len(p)
}

// Cached allocates nothing, as it runs on hits.
func (f *file) Cached(offset, length int64) bool {
	page := int64(os.Getpagesize())
	offset, length = offset-offset%page, length+offset%page
	span, stat := unix.CachestatRange{Off: uint64(offset), Len: uint64(length)}, unix.Cachestat_t{}
	// It never waits. Linux has it from 6.5 on, and mapping the range costs far more.
	if _, _, errno := unix.RawSyscall6(unix.SYS_CACHESTAT, uintptr(f.fd), uintptr(unsafe.Pointer(&span)), uintptr(unsafe.Pointer(&stat)), 0, 0, 0); errno == 0 {
		return int64(stat.Cache)*page >= length
	}
	pages, err := unix.MmapPtr(f.fd, offset, nil, uintptr(length), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return false
	}
	var room [513]byte
	present := room[:(length+page-1)/page]
	_, _, _ = unix.Syscall(unix.SYS_MINCORE, uintptr(pages), uintptr(length), uintptr(unsafe.Pointer(&present[0])))
	return unix.MunmapPtr(pages, uintptr(length)) == nil && !slices.ContainsFunc(present, func(b byte) bool { return b&1 == 0 })
}

func pwritev(f *os.File, offset int64, parts [][]byte) (n int, err error) {
	err = control(f, "write", func(fd int) (err error) {
		n, err = unix.Pwritev(fd, parts, offset)
		return err
	})
	return n, err
}

// WriteAt makes one system call of all the parts: large writes get large
// page-cache folios, which are cheaper to send.
func (f *file) WriteAt(offset int64, parts ...[]byte) error {
	n, err := pwritev(f.File, offset, parts)
	if err != nil {
		return err
	}
	return f.writeRest(offset, parts, n) // After a short write, the next tells why.
}

// misalignment returns how far b starts after a block boundary in memory.
func misalignment(b []byte) int { return int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) % block) }

func (f *file) openDirect() {
	if f.visits != nil {
		f.direct, _ = os.OpenFile(f.Name(), os.O_WRONLY|unix.O_DIRECT, 0)
	}
	f.tail = make([]byte, 3*block)
	f.tail = f.tail[block-misalignment(f.tail):]
}

// WriteDirect is not safe for concurrent use.
func (f *file) WriteDirect(offset int64, long, short []byte) error {
	f.opening.Do(f.openDirect)
	if f.direct == nil || misalignment(long) != 0 {
		return f.WriteAt(offset, long, short)
	}
	whole := len(long) / block * block
	parts := [][]byte{long[:whole], append(append(f.tail[:0], long[whole:]...), short...)}
	n, err := pwritev(f.direct, offset, parts)
	if errors.Is(err, unix.EINVAL) { // The device's blocks are larger than ours.
		_ = f.direct.Close()
		f.direct, n = nil, 0
	} else if err != nil {
		return err
	}
	return f.writeRest(offset, parts, n)
}

func (f *file) Punch(offset, length int64) error {
	return control(f.File, "punch a hole in", func(fd int) error {
		return unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
	})
}

func (f *file) Sync() error { return control(f.File, "sync", unix.Fdatasync) }

func (f *file) Close() error {
	if f.unwatch != nil {
		f.unwatch()
	}
	if f.direct != nil {
		_ = f.direct.Close()
	}
	return f.File.Close()
}
