// Package device is what a store keeps its files on: a directory, or memory.
package device

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A Device is a flat set of sparse files.
type Device interface {
	// Open opens a file, and creates it if it is missing and the device is writable.
	Open(name string) (File, error)
	List() ([]string, error)
	Remove(name string) error
	// Sync makes the list of files durable.
	Sync() error
	// Visited reports whether another process may have had a watched file open since
	// the last call. It never waits for the device.
	Visited() bool
	io.Closer
}

// A File is a sparse file.
type File interface {
	io.ReaderAt
	// ReadCached fills p only if that needs no waiting for the device.
	ReadCached(p []byte, offset int64) bool
	// Cached reports whether a range of up to 2 MiB is in the page cache.
	Cached(offset, length int64) bool
	// Prefetch starts to read a range into the page cache. Nothing else reads ahead.
	Prefetch(offset, length int64)
	// Forget drops a range from the page cache.
	Forget(offset, length int64)
	// WriteAt writes the parts one after another.
	WriteAt(offset int64, parts ...[]byte) error
	// WriteDirect is WriteAt past the page cache, where that can be done. The
	// offset, and the length of both parts together, are whole blocks.
	WriteDirect(offset int64, long, short []byte) error
	// Punch gives a range's blocks back to the device. It then reads as zeros.
	Punch(offset, length int64) error
	// NextData returns the first range at or after an offset that is no hole, or
	// io.EOF.
	NextData(offset int64) (start, end int64, err error)
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes what was written durable.
	Sync() error
	// Watch makes the device's Visited heed this file.
	Watch()
	// Descriptor returns the descriptor for sendfile, or -1.
	Descriptor() int
	io.Closer
}

// ErrInUse says that another process has a directory.
var ErrInUse = errors.New("another process is using it; stop that one, or give this one another folder")

// A Directory keeps files in a folder.
type Directory struct {
	folder *os.File
	flags  int
	visits *visits
}

// Lock opens a folder, which it makes if need be, for this process alone.
func Lock(path string) (*Directory, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// The kernel lets go of the lock however the process ends, but one that was
	// just killed may still be finishing a write.
	for range 50 {
		if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		if _ = folder.Close(); errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrInUse
		}
		return nil, fmt.Errorf("the store in %s: %w", path, err)
	}
	return &Directory{folder, os.O_RDWR | os.O_CREATE, new(visits)}, nil
}

// Peek opens a folder for reading, whether or not a node is using it.
func Peek(path string) (*Directory, error) {
	folder, err := os.Open(path)
	return &Directory{folder, os.O_RDONLY, nil}, err
}

// FileSystemSize returns the size of the file system that the folder is on, or 0.
func (d *Directory) FileSystemSize() int64 {
	var stat syscall.Statfs_t
	_ = syscall.Fstatfs(int(d.folder.Fd()), &stat)
	return int64(stat.Blocks * uint64(stat.Bsize))
}

// InUse reports whether a process has locked the folder.
func (d *Directory) InUse() bool {
	fd := int(d.folder.Fd())
	defer func() { _ = syscall.Flock(fd, syscall.LOCK_UN) }()
	return errors.Is(syscall.Flock(fd, syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Open implements Device.
func (d *Directory) Open(name string) (File, error) {
	f, err := os.OpenFile(filepath.Join(d.folder.Name(), name), d.flags, 0o600)
	if err != nil {
		return nil, err
	}
	return newFile(f, d.visits), nil
}

// List implements Device.
func (d *Directory) List() (names []string, err error) {
	entries, err := os.ReadDir(d.folder.Name())
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// Remove implements Device.
func (d *Directory) Remove(name string) error { return os.Remove(filepath.Join(d.folder.Name(), name)) }

// Sync implements Device.
func (d *Directory) Sync() error { return d.folder.Sync() }

// Visited implements Device.
func (d *Directory) Visited() bool { return d.visits == nil || d.visits.any() }

// Close implements Device.
func (d *Directory) Close() error {
	if d.visits != nil {
		d.visits.close()
	}
	return d.folder.Close()
}

// Memory keeps files in RAM. Each vanishes when it is closed.
type Memory struct{}

// Open implements Device.
func (Memory) Open(name string) (File, error) {
	f, err := createInMemory("vipeer-" + name)
	if err != nil {
		return nil, err
	}
	return newFile(f, nil), nil
}

// List implements Device.
func (Memory) List() ([]string, error) { return nil, nil }

// Remove implements Device.
func (Memory) Remove(string) error { return nil }

// Sync implements Device.
func (Memory) Sync() error { return nil }

// Visited implements Device.
func (Memory) Visited() bool { return false }

// Close implements Device.
func (Memory) Close() error { return nil }

// Failed is a device that could not be opened.
type Failed struct {
	Memory
	Err error
}

// Open implements Device.
func (f Failed) Open(string) (File, error) { return nil, f.Err }
