//go:build !linux

package edge

import (
	"errors"
	"net"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// Only on Linux is it known what becomes of the pages that sendfile has queued.
const canSendPinned = false

type system struct{}

func (s *socket) init() error { return nil }

func (s *socket) read(p []byte) (int, error) { return s.TCPConn.Read(p) }

func (s *socket) write(a, b, c []byte) error {
	s.allow(StallTimeout)
	defer s.deadline.Store(0)
	_, err := (&net.Buffers{a, b, c}).WriteTo(s.TCPConn)
	return err
}

func (s *socket) sendPinned(header []byte, _ chunk.Source, _, _ int) (unsent, sent int, err error) {
	return len(header), 0, errors.ErrUnsupported
}
