package ccn

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"
)

// Each exchange has a stream of its own, which carries frames:
//
//	+--------+------------------------+------------------+
//	| kind:1 | length:3 (big-endian)  | payload:length   |
//	+--------+------------------------+------------------+
//
//	asker:     Interest
//	answerer:  Return  |  Data (unchanged)  |  Data Bytes* (End | Return)
//
// A stream that stops anywhere else is a failure, never the end of a body. The
// first stream of a session carries News, both ways, for as long as that lasts.
const (
	kindInterest = iota + 1
	kindData
	kindReturn
	kindBytes
	kindEnd
	kindNews

	// FrameHeaderSize is the room that MarkBytes needs before a payload.
	FrameHeaderSize = 4

	maxAnswerSize   = 2*MaxHeaderSize + 16<<10
	maxInterestSize = MaxPassBody + 2*maxAnswerSize + 64<<10
)

func putFrameHeader(b []byte, kind byte, length int) {
	binary.BigEndian.PutUint32(b, uint32(kind)<<24|uint32(length))
}

func appendFrame(dst []byte, kind byte, payload func([]byte) []byte) []byte {
	start := len(dst)
	dst = payload(append(dst, make([]byte, FrameHeaderSize)...))
	putFrameHeader(dst[start:], kind, len(dst)-start-FrameHeaderSize)
	return dst
}

// AppendInterest appends an Interest frame.
func AppendInterest(dst []byte, in *Interest, now time.Time) []byte {
	return appendFrame(dst, kindInterest, func(b []byte) []byte { return appendInterest(b, in, now) })
}

// AppendData appends a Data frame.
func AppendData(dst []byte, data *Data, now time.Time) []byte {
	return appendFrame(dst, kindData, func(b []byte) []byte { return appendData(b, data, now) })
}

// AppendReturn appends an Interest Return frame.
func AppendReturn(dst []byte, r *Return) []byte {
	return appendFrame(dst, kindReturn, func(b []byte) []byte { return appendReturn(b, r) })
}

// AppendNews appends a News frame.
func AppendNews(dst []byte, n *News) []byte {
	return appendFrame(dst, kindNews, func(b []byte) []byte { return appendNews(b, n) })
}

// MarkBytes makes frame, whose payload follows FrameHeaderSize free bytes, a
// frame of body bytes.
func MarkBytes(frame []byte) { putFrameHeader(frame, kindBytes, len(frame)-FrameHeaderSize) }

// AppendEnd appends the mark that ends a body.
func AppendEnd(dst []byte) []byte { return append(dst, kindEnd, 0, 0, 0) }

// A Reader decodes the frames of one stream. All its errors are Returns, apart
// from io.EOF at the end mark.
type Reader struct {
	stream io.Reader
	left   int // Of the current Bytes frame.
	ended  error
	header [FrameHeaderSize]byte
}

// NewReader reads frames from a stream.
func NewReader(stream io.Reader) *Reader { return &Reader{stream: stream} }

// Interest reads the frame that opens a stream.
func (r *Reader) Interest() (*Interest, error) {
	payload, err := r.packet(kindInterest, maxInterestSize)
	if err != nil {
		return nil, err
	}
	return parseInterest(payload, time.Now())
}

// Data reads the answer to an Interest.
func (r *Reader) Data() (*Data, error) {
	payload, err := r.packet(kindData, maxAnswerSize)
	if err != nil {
		return nil, err
	}
	return parseData(payload, time.Now())
}

// News reads the next frame of a session's first stream.
func (r *Reader) News() (*News, error) {
	payload, err := r.packet(kindNews, MaxNewsSize)
	if err != nil {
		return nil, err
	}
	return parseNews(payload)
}

// Read reads the body that follows Data.
func (r *Reader) Read(p []byte) (int, error) {
	for r.left == 0 && r.ended == nil {
		switch kind, length, err := r.frame(); {
		case err != nil:
			r.ended = err
		case kind == kindBytes && length > 0:
			r.left = length
		case kind == kindEnd && length == 0:
			r.ended = io.EOF
		default:
			r.ended = unexpected(kind, length)
		}
	}
	if r.ended != nil {
		return 0, r.ended
	}
	n, err := r.stream.Read(p[:min(len(p), r.left)])
	r.left -= n
	if err != nil && n == 0 {
		r.ended = AsReturn(err, Broken)
	}
	return n, r.ended
}

func (r *Reader) packet(want byte, limit int) ([]byte, error) {
	kind, length, err := r.frame()
	if err != nil {
		return nil, err
	}
	if kind != want || length > limit {
		return nil, unexpected(kind, length)
	}
	return r.payload(length)
}

// frame reads a frame's header. A Return frame is read whole, as the error.
func (r *Reader) frame() (kind byte, length int, err error) {
	if _, err := io.ReadFull(r.stream, r.header[:]); err != nil {
		return 0, 0, AsReturn(err, Broken)
	}
	kind, length = r.header[0], int(binary.BigEndian.Uint32(r.header[:])&(1<<24-1))
	if kind != kindReturn || length > maxAnswerSize {
		return kind, length, nil
	}
	payload, err := r.payload(length)
	if err != nil {
		return 0, 0, err
	}
	return 0, 0, parseReturn(payload)
}

func (r *Reader) payload(length int) ([]byte, error) {
	payload := make([]byte, length)
	if _, err := io.ReadFull(r.stream, payload); err != nil {
		return nil, AsReturn(err, Broken)
	}
	return payload, nil
}

func unexpected(kind byte, length int) error {
	return &Return{Reason: Malformed, Detail: fmt.Sprintf("unexpected frame of kind %d and %d bytes", kind, length)}
}
