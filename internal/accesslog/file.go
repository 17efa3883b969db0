package accesslog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
)

var (
	newline   = []byte{'\n'}
	errLocked = errors.New("another process has locked it")
)

// A file is whatever is at a log's path at the moment. It takes whole lines.
type file struct {
	path      string
	stream    bool // It is standard output, a pipe or a device: not rotated, and not searched.
	limit     atomic.Int64
	rotations atomic.Int64

	out  *os.File
	torn bool // It ends within a line.
}

func openFile(path string, limit int64) (*file, error) {
	f := &file{path: path, stream: true, out: os.Stdout}
	if f.limit.Store(limit); path == Stdout {
		return f, nil
	}
	// These lead to a regular file if output is redirected, but that one is not ours to move.
	descriptor := strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
	info, err := os.Stat(path)
	f.stream = descriptor || err == nil && !info.Mode().IsRegular()
	return f, f.open()
}

func (f *file) isAt(path string) bool {
	if path == f.path || path == Stdout || f.path == Stdout {
		return path == f.path
	}
	info, err := os.Stat(path)
	return err == nil && leadsTo(f.path, info)
}

func leadsTo(path string, info os.FileInfo) bool {
	there, err := os.Stat(path)
	return err == nil && os.SameFile(there, info)
}

// target returns the path without symbolic links. Older parts lie beside that.
func (f *file) target() string {
	target, _ := filepath.EvalSymlinks(f.path)
	return cmp.Or(target, f.path)
}

// open keeps the file that it had if it fails. With O_APPEND, writing goes on at
// the start of a file that somebody has truncated.
func (f *file) open() error {
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	f.close()
	f.out, f.torn = out, !f.stream && endsWithinLine(f.path)
	return nil
}

func endsWithinLine(path string) bool {
	in, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = in.Close() }()
	var last [1]byte
	size, _ := in.Seek(0, io.SeekEnd)
	n, _ := in.ReadAt(last[:], size-1)
	return n == 1 && last[0] != '\n'
}

func (f *file) close() {
	if f.out != os.Stdout {
		_ = f.out.Close()
	}
}

// append returns the lines that it could not write. There may be an error without any.
func (f *file) append(lines []byte, reopen bool) (lost []byte, fault error) {
	if f.stream {
		return f.write(lines)
	}
	if info, err := f.out.Stat(); reopen || err != nil || !leadsTo(f.path, info) {
		fault = f.open()
	}
	var stuck error // Why the file cannot be rotated. It may then take the room of all parts.
	for len(lines) > 0 {
		info, err := f.out.Stat()
		if err != nil || info.Sys().(*syscall.Stat_t).Nlink == 0 {
			return lines, cmp.Or(err, fault, fmt.Errorf("%s was removed", f.path))
		}
		limit := f.limit.Load()
		room := limit/parts - info.Size()
		if stuck != nil {
			room = limit - info.Size()
		}
		n := bytes.LastIndexByte(lines[:max(0, min(room, int64(len(lines))))], '\n') + 1
		if n == 0 && info.Size() == 0 { // One line is longer than a part.
			n = cmp.Or(bytes.IndexByte(lines, '\n')+1, len(lines))
		}
		switch {
		case n > 0:
			if lost, err = f.write(lines[:n]); err != nil {
				return lines[n-len(lost):], err
			}
			lines = lines[n:]
		case stuck != nil:
			return lines, fmt.Errorf("%s has reached access_log_size, and cannot be rotated: %w", f.path, stuck)
		default:
			if stuck = f.rotate(info); stuck == nil {
				fault = errors.Join(fault, dropOldest(f.target(), limit-limit/parts))
			} else if !errors.Is(stuck, errLocked) {
				fault = stuck
			}
		}
	}
	return nil, fault
}

// write takes back the start of a line whose rest does not fit on the disk.
func (f *file) write(lines []byte) (lost []byte, err error) {
	if f.torn {
		if _, err := f.out.Write(newline); err != nil {
			return lines, err
		}
		f.torn = false
	}
	n, err := f.out.Write(lines)
	if err == nil {
		return nil, nil
	}
	whole := bytes.LastIndexByte(lines[:n], '\n') + 1
	if stump := int64(n - whole); stump > 0 {
		info, err := f.out.Stat()
		f.torn = f.stream || err != nil || f.out.Truncate(info.Size()-stump) != nil
	}
	return lines[whole:], err
}

// rotate makes a part of the file, which info describes, and begins a new one.
func (f *file) rotate(info os.FileInfo) error {
	// Of the processes that share a file, one moves it and the others follow.
	descriptor := int(f.out.Fd())
	if err := syscall.Flock(descriptor, syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errLocked
	}
	var err error
	if target := f.target(); leadsTo(target, info) {
		if err = setAside(target); err == nil {
			f.rotations.Add(1)
		}
	}
	_ = syscall.Flock(descriptor, syscall.LOCK_UN)
	if err != nil {
		return err
	}
	return f.open()
}
