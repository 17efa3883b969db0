package edge

import (
	"crypto/tls"

	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/gather"
	"github.com/vipeer-cdn/vipeer/node/edge/socket"
)

// secureRoom is the most that is encrypted for one system call.
const secureRoom = 128 << 10

// A secureWire is a wire over TLS.
type secureWire struct {
	*socket.Conn
	tls   *tls.Conn
	under handedOver
}

// handedOver is what lies under TLS. If net/http gets the connection, it calls
// done at the end.
type handedOver struct {
	gather.Conn
	corked gather.Corked // Below Conn.
	done   func()
}

func newSecureWire(tcp *socket.Conn, config *tls.Config) *secureWire {
	w := &secureWire{Conn: tcp}
	w.under.Conn.Conn, w.under.corked.Conn = &w.under.corked, tcp
	w.tls = tls.Server(&w.under, config)
	return w
}

// seal encrypts into borrowed memory, and so never waits.
func (w *secureWire) seal(parts ...[]byte) (sealed []byte, room chunk.Scratch, err error) {
	size := 1 << 10
	for _, part := range parts {
		size += len(part)
	}
	room = chunk.Borrow(min(size, secureRoom))
	w.under.Begin(room.Bytes())
	for _, part := range parts {
		if err == nil && len(part) > 0 {
			_, err = w.tls.Write(part)
		}
	}
	return w.under.End(), room, err
}

func (w *secureWire) WriteParts(a, b, c []byte) error {
	sealed, room, err := w.seal(a, b, c)
	defer room.Return()
	if err != nil {
		return err
	}
	return w.Conn.WriteParts(sealed, nil, nil)
}

// SendPinned sends a piece of a chunk. Only the encrypted copy waits for the socket.
func (w *secureWire) SendPinned(header []byte, src chunk.Source, offset, n int) (unsent, sent int, err error) {
	p := claimPiece(n)
	defer p.release()
	n = int(p)
	plain := chunk.Borrow(len(header) + n)
	text := append(plain.Bytes()[:0], header...)[:len(header)+n]
	if err := chunk.Copy(text[len(header):], src, offset); err != nil {
		plain.Return()
		return len(header), 0, err
	}
	sealed, room, err := w.seal(text)
	plain.Return()
	defer room.Return()
	if err != nil {
		return 0, 0, err
	}
	src.Rest(true)
	defer src.Rest(false)
	return 0, n, w.Conn.WriteParts(sealed, nil, nil)
}
