package face

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"strings"
)

// otherProtocol is what ALPN agrees on between nodes that share no version. A failed
// handshake could name neither. So they prove who they are, each writes its protocol as
// a line on the first stream, the acceptor first, and the acceptor closes the session.
// No later version may change this.
const otherProtocol = "vipeer/other"

// A mismatchError says that a neighbour speaks another protocol.
type mismatchError struct{ ours, theirs string }

func (e *mismatchError) Error() string {
	return fmt.Sprintf("it speaks %s, and this node %s; run the same version of vipeer on both", e.theirs, e.ours)
}

func (s *Set) protocols() []string { return []string{s.config.Protocol, otherProtocol} }

func (s *Set) agreed(state tls.ConnectionState) bool {
	return state.NegotiatedProtocol == s.config.Protocol
}

// compareProtocols returns a mismatchError, or why the neighbour has not named its protocol.
func (s *Set) compareProtocols(ctx context.Context, session session, dialled bool) error {
	const longest = 32
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, session.close)()
	begin := session.open
	if dialled {
		begin = session.accept
	}
	st, err := begin(ctx)
	if err != nil {
		return err
	}
	if !dialled {
		_, _ = fmt.Fprintln(st, s.config.Protocol) // The read fails too.
	}
	theirs, err := bufio.NewReader(io.LimitReader(st, longest)).ReadString('\n')
	if err != nil {
		return fmt.Errorf("it does not speak %s: %w", s.config.Protocol, err)
	}
	if dialled {
		_, _ = fmt.Fprintln(st, s.config.Protocol)
		_, _ = st.Read(make([]byte, 1)) // Closing first could lose the line.
	}
	return &mismatchError{s.config.Protocol, strings.Trim(fmt.Sprintf("%+q", strings.TrimSpace(theirs)), `"`)}
}
