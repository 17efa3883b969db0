// Package device is what a store keeps its files on: a directory, or memory.
package device

import (
	"io"
	"os"
	"path/filepath"
)

// A Device is a flat set of sparse files.
type Device interface {
	// Open opens a file, and creates it if it is missing.
	Open(name string) (File, error)
}

// A File is a sparse file.
type File interface {
	io.ReaderAt
	io.Closer
	// WriteAt writes the parts one after another.
	WriteAt(offset int64, parts ...[]byte) error
	// Punch gives a range's blocks back to the device. It then reads as zeros.
	Punch(offset, length int64) error
	// Cached reports whether a range can be read without the device.
	Cached(offset, length int64) bool
	// Descriptor returns the descriptor for sendfile, or -1.
	Descriptor() int
}

// Directory keeps files in a directory that exists.
type Directory string

// Open implements Device.
func (d Directory) Open(name string) (File, error) {
	f, err := os.OpenFile(filepath.Join(string(d), name), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return newFile(f), nil
}

// Memory keeps files in RAM. They vanish with the process.
type Memory struct{}

// Open implements Device.
func (Memory) Open(name string) (File, error) {
	f, err := createInMemory("vipeer-" + name)
	if err != nil {
		return nil, err
	}
	return newFile(f), nil
}

type file struct {
	*os.File
	fd int
}

func newFile(f *os.File) *file { return &file{f, int(f.Fd())} }

func (f *file) Descriptor() int { return f.fd }

// control runs a system call on the descriptor, which cannot be closed meanwhile.
func (f *file) control(op string, call func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = call(int(fd)) }); closed != nil {
		err = closed
	}
	if err != nil {
		return &os.PathError{Op: op, Path: f.Name(), Err: err}
	}
	return nil
}
