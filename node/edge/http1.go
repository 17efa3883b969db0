package edge

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/node/edge/socket"
)

// A wire is a connection, plain or secure. See socket.Conn.
type wire interface {
	WriteParts(a, b, c []byte) error
	SendPinned(header []byte, src chunk.Source, offset, n int) (unsent, sent int, err error)
	ResetOnClose()
}

// An http1 is the Responder of an HTTP/1.1 connection.
//
// Responses are written here and not by fasthttp. That way the stored header
// goes out as it is, in the same system call as the body, and no
// chunk is pinned while the socket is full.
type http1 struct {
	socket wire

	old     bool // The request is HTTP/1.0.
	head    bool // It is a HEAD.
	closing bool // The connection ends with this response.

	header           []byte // Prepared and not yet sent.
	line             []byte
	chunked          bool
	started, aborted bool
}

func (w *http1) reset(old, head, closing bool) {
	w.old, w.head, w.closing, w.started, w.header = old, head, closing, false, w.header[:0]
}

func (w *http1) Begin(status int, length int64, fields ccn.Header, own []byte) {
	h := append(w.header[:0], "HTTP/1.1 "...)
	h = append(append(strconv.AppendInt(h, int64(status), 10), ' '), http.StatusText(status)...)
	h = append(append(append(h, "\r\n"...), fields...), own...)
	w.chunked = false
	switch {
	case bodiless(status):
	case length != ccn.UnknownLength:
		h = append(strconv.AppendInt(append(h, "Content-Length: "...), length, 10), "\r\n"...)
	case w.head:
	case w.old:
		w.closing = true
	default:
		h, w.chunked = append(h, "Transfer-Encoding: chunked\r\n"...), true
	}
	if w.closing {
		h = append(h, "Connection: close\r\n"...)
	} else if w.old {
		h = append(h, "Connection: keep-alive\r\n"...)
	}
	w.header = append(h, "\r\n"...)
}

func (w *http1) Started() bool { return w.started }

// takeHeader returns the header if it has not gone out yet.
func (w *http1) takeHeader() []byte {
	header := w.header
	w.header, w.started = header[:0], true
	return header
}

func (w *http1) Flush() error {
	if len(w.header) == 0 {
		return nil
	}
	return w.check(w.socket.WriteParts(w.takeHeader(), nil, nil))
}

var crlf, lastChunk = []byte("\r\n"), []byte("0\r\n\r\n")

func (w *http1) Write(p []byte) (int, error) {
	if w.head || len(p) == 0 {
		return len(p), nil
	}
	before, after := w.takeHeader(), []byte(nil)
	if w.chunked {
		w.line = append(strconv.AppendInt(append(w.line[:0], before...), int64(len(p)), 16), crlf...)
		before, after = w.line, crlf
	}
	if err := w.check(w.socket.WriteParts(before, p, after)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *http1) Send(src chunk.Source, offset, n int) (int, error) {
	if w.chunked || !socket.SendsPinned {
		return sendByCopy(w, src, offset, n)
	}
	unsent, sent, err := w.socket.SendPinned(w.header, src, offset, n)
	w.started = w.started || sent > 0 || unsent < len(w.header)
	w.header = w.header[:copy(w.header, w.header[len(w.header)-unsent:])]
	if errors.Is(err, chunk.ErrTaken) {
		return sent, err
	}
	return sent, w.check(err)
}

// sendByCopy is Send for a writer that may block while it holds the bytes.
func sendByCopy(w io.Writer, src chunk.Source, offset, n int) (int, error) {
	p := claimPiece(n)
	defer p.release()
	n = int(p)
	borrowed := chunk.Borrow(n)
	defer borrowed.Return()
	scratch := borrowed.Bytes()
	if err := chunk.Copy(scratch[:n], src, offset); err != nil {
		return 0, err
	}
	src.Rest(true)
	defer src.Rest(false)
	return w.Write(scratch[:n])
}

func (w *http1) End() {
	if w.chunked {
		_ = w.check(w.socket.WriteParts(w.takeHeader(), lastChunk, nil))
	}
	_ = w.Flush()
}

// Abort leaves the body without its end. Where the end of the connection would
// pass for that, it is reset.
func (w *http1) Abort() {
	if w.closing, w.aborted = true, true; w.old {
		w.socket.ResetOnClose()
	}
}

func (w *http1) check(err error) error {
	if err != nil {
		w.started = true
		w.Abort()
	}
	return err
}
