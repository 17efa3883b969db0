package device

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

type file struct {
	*os.File
	fd     int
	visits *visits // Nil unless it is in a folder that this process has locked.
	system
}

func newFile(f *os.File, visits *visits) *file {
	opened := &file{File: f, fd: int(f.Fd()), visits: visits}
	opened.prepare()
	return opened
}

func (f *file) Descriptor() int { return f.fd }

func (f *file) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

func (f *file) NextData(offset int64) (start, end int64, err error) {
	if start, err = f.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
		return 0, 0, io.EOF
	} else if err != nil {
		return 0, 0, err
	}
	end, err = f.Seek(start, unix.SEEK_HOLE)
	return start, end, err
}

// writeRest writes what follows the first done bytes of the parts.
func (f *file) writeRest(offset int64, parts [][]byte, done int) error {
	for _, part := range parts {
		if done < len(part) {
			if _, err := f.File.WriteAt(part[done:], offset+int64(done)); err != nil {
				return err
			}
		}
		done, offset = max(0, done-len(part)), offset+int64(len(part))
	}
	return nil
}

// control runs a system call on a descriptor, which cannot be closed meanwhile.
func control(f *os.File, op string, call func(fd int) error) error {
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
