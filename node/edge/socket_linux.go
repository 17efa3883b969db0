package edge

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

const canSendPinned = true

// system is the state of the read or write in progress. It lives here, and the
// callbacks are bound once, because a closure would be an allocation.
//
// The socket never blocks, so calls that touch only memory skip the scheduler's
// bookkeeping for blocking calls.
type system struct {
	raw               syscall.RawConn
	tryRead, tryWrite func(fd uintptr) bool

	parts   [3][]byte // Still to write, or parts[0] to read into.
	src     chunk.Source
	offset  int
	n       int
	err     error
	vectors [3]unix.Iovec
	at      int64
}

func (s *socket) init() (err error) {
	s.raw, err = s.SyscallConn()
	s.tryRead, s.tryWrite = s.readOnce, s.writeUntilFull
	return err
}

func (s *socket) read(p []byte) (int, error) {
	s.parts[0] = p
	if err := s.raw.Read(s.tryRead); err != nil {
		return 0, err
	}
	return s.n, s.err
}

func (s *socket) readOnce(fd uintptr) bool {
	for {
		p := s.parts[0]
		n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), 0, 0, 0)
		switch {
		case errno == unix.EINTR:
			continue
		case errno == unix.EAGAIN:
			return false
		case errno != 0 || n == 0:
			s.n, s.err = 0, io.EOF // To fasthttp, a viewer who has gone is just that.
		default:
			s.n, s.err = int(n), nil
		}
		return true
	}
}

// write sends three slices, any of which may be empty.
func (s *socket) write(a, b, c []byte) error {
	s.parts, s.src, s.n = [3][]byte{a, b, c}, nil, 0
	return s.flush()
}

// sendPinned sends a header and n bytes of a chunk, which it pins only while the
// socket has room. It returns how much of the header is left.
func (s *socket) sendPinned(header []byte, src chunk.Source, offset, n int) (unsent, sent int, err error) {
	s.parts, s.src, s.offset, s.n = [3][]byte{header}, src, offset, n
	err = s.flush()
	return len(s.parts[0]), n - s.n, err
}

func (s *socket) flush() error {
	s.err = nil
	err := s.raw.Write(s.tryWrite)
	s.src, s.parts[1], s.vectors = nil, nil, [3]unix.Iovec{}
	s.deadline.Store(0)
	if err != nil {
		return err
	}
	return s.err
}

func (s *socket) writeUntilFull(fd uintptr) (done bool) {
	var view chunk.View
	if s.src != nil {
		var ok bool
		if view, ok = s.src.Pin(); !ok {
			s.err = chunk.ErrTaken
			return true
		}
		defer s.src.Unpin()
	}
	for s.err == nil && (s.n > 0 || len(s.parts[0])+len(s.parts[1])+len(s.parts[2]) > 0) {
		switch errno := s.writeOnce(fd, view); errno {
		case 0, unix.EINTR:
		case unix.EAGAIN:
			s.allow(StallTimeout)
			return false
		case unix.EIO:
			s.err = chunk.ErrTaken // The disk's fault: the chunk can be fetched again.
		default:
			s.err = os.NewSyscallError("write", errno)
		}
	}
	return true
}

func (s *socket) writeOnce(fd uintptr, view chunk.View) syscall.Errno {
	switch {
	case s.src == nil:
		return s.sendParts(fd, 0)
	case view.File == nil:
		s.parts[1] = view.Bytes[s.offset : s.offset+s.n]
		errno := s.sendParts(fd, 0)
		s.offset, s.n = s.offset+s.n-len(s.parts[1]), len(s.parts[1])
		return errno
	case len(s.parts[0]) > 0:
		return s.sendParts(fd, unix.MSG_MORE) // The header shares a packet with the body.
	}
	s.at = view.Offset + int64(s.offset)
	n, _, errno := unix.Syscall6(unix.SYS_SENDFILE, fd, uintptr(view.File.Descriptor()), uintptr(unsafe.Pointer(&s.at)), uintptr(s.n), 0, 0)
	switch {
	case errno != 0:
		return errno
	case n == 0:
		return unix.EIO // The file was cut short.
	}
	s.offset, s.n = s.offset+int(n), s.n-int(n)
	return 0
}

func (s *socket) sendParts(fd uintptr, flags uintptr) syscall.Errno {
	for i, part := range s.parts {
		s.vectors[i].Base = unsafe.SliceData(part)
		s.vectors[i].SetLen(len(part))
	}
	message := unix.Msghdr{Iov: &s.vectors[0], Iovlen: 3}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, fd, uintptr(unsafe.Pointer(&message)), flags|unix.MSG_NOSIGNAL)
	if errno != 0 {
		return errno
	}
	for i, part := range s.parts {
		taken := min(int(n), len(part))
		s.parts[i], n = part[taken:], n-uintptr(taken)
	}
	return 0
}
