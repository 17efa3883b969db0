package face

import (
	"errors"
	"io"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// frameSize is the most that is handed to a stream at once.
const frameSize = 128 << 10

// framePayload leaves room for our frame header and end mark, and for yamux's header.
const framePayload = frameSize - 64

// headRoom is what goes with the head of a large chunk. A Write returns once all but a
// packet of it is sent.
const headRoom = 2 << 10

// A reply is the answering end of a stream. Small frames wait in out for what
// follows at once, so that a small chunk is a single write.
type reply struct {
	face    *Face
	stream  stream
	out     []byte
	patient patience
	broken  bool
}

// answer serves one stream that the neighbour opened. Whatever is wrong with it
// ends that stream and no other.
func (f *Face) answer(st stream) {
	r := &reply{face: f, stream: st}
	_ = st.SetReadDeadline(time.Now().Add(silenceTimeout))
	in, err := ccn.NewReader(st).Interest()
	if err == nil {
		err = r.serve(in)
	} else if ccn.ReasonOf(err) == ccn.Malformed {
		f.metrics.malformed.Inc()
	}
	if err != nil && !r.broken {
		cause := *ccn.AsReturn(err, ccn.Broken)
		if cause.At == "" {
			cause.At = f.set.config.Self
		}
		r.out = ccn.AppendReturn(r.out, &cause)
		_ = r.flush()
	}
	if r.broken {
		st.abort()
	} else {
		st.finish()
	}
}

func (r *reply) serve(in *ccn.Interest) error {
	f, set := r.face, r.face.set
	if set.draining.Load() && in.Version.IsZero() {
		return &ccn.Return{Reason: ccn.ShuttingDown}
	}
	set.answering.Add(1)
	defer func() {
		f.answering[in.Leg].Add(-1)
		set.lastAnswer.Store(time.Now().UnixNano())
		set.answering.Add(-1)
	}()
	if f.answering[in.Leg].Add(1) > 2*LegBudget {
		return f.congested(in.Leg)
	}
	answer, err := set.supplier.Express(in)
	if err != nil {
		return err
	}
	defer answer.Close()
	r.out = ccn.AppendData(nil, &answer.Data, time.Now())
	switch {
	case answer.Chunk != nil:
		return r.sendChunk(answer.Chunk)
	case answer.Stream != nil:
		return r.sendStream(answer.Stream)
	}
	return r.flush()
}

func (r *reply) sendChunk(src chunk.Source) error {
	for sent := 0; ; {
		n, complete := src.Progress()
		if n == sent && !complete {
			err := r.flush()
			if err == nil {
				n, complete, err = src.Await(sent)
			}
			if err != nil {
				return err
			}
		}
		size := min(n-sent, framePayload-len(r.out))
		switch {
		case size <= largestPrompt:
			r.stream.queue(prompt)
		case len(r.out) > 0: // The head must not wait for other chunks.
			size = headRoom
		case n <= largestShort:
			r.stream.queue(short)
		default:
			r.stream.queue(long)
		}
		last := complete && sent+size == n
		err := r.sendBytes(size, last, func(p []byte) (int, error) { return len(p), chunk.Copy(p, src, sent) })
		if sent += size; err != nil || last {
			return err
		}
	}
}

func (r *reply) sendStream(body io.Reader) error {
	// A pass can wait for long, so it waits with little memory.
	const piece = 32<<10 - 64
	err := r.flush()
	for err == nil {
		err = r.sendBytes(piece, false, func(p []byte) (int, error) { return io.ReadAtLeast(body, p, 1) })
	}
	if r.broken || !errors.Is(err, io.EOF) {
		return err
	}
	return r.sendBytes(0, true, nil)
}

// sendBytes writes the waiting frames, up to size bytes that read supplies, and
// perhaps the end mark.
func (r *reply) sendBytes(size int, last bool, read func([]byte) (int, error)) error {
	borrowed := chunk.Borrow(len(r.out) + size + 2*ccn.FrameHeaderSize)
	defer borrowed.Return()
	scratch := borrowed.Bytes()
	frames := append(scratch[:0], r.out...)
	if size > 0 {
		frame := scratch[len(frames):][:ccn.FrameHeaderSize+size]
		n, err := read(frame[ccn.FrameHeaderSize:])
		if err != nil {
			return err
		}
		ccn.MarkBytes(frame[:ccn.FrameHeaderSize+n])
		frames = scratch[:len(frames)+ccn.FrameHeaderSize+n]
		r.face.metrics.sent.Add(float64(n))
	}
	if last {
		frames = ccn.AppendEnd(frames)
	}
	return r.write(frames)
}

func (r *reply) flush() error {
	if len(r.out) == 0 {
		return nil
	}
	return r.write(r.out)
}

func (r *reply) write(frames []byte) error {
	r.out = nil
	r.patient.renew(r.stream.SetWriteDeadline)
	_, err := r.stream.Write(frames)
	r.broken = err != nil
	return err
}
