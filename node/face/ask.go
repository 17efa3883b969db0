package face

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// Express implements chunk.Supplier: it sends an Interest to the neighbour.
func (f *Face) Express(in *ccn.Interest) (chunk.Answer, error) {
	deadline := time.Now().Add(in.Lifetime + in.Lifetime/64)
	s := f.current()
	x, data, err := f.ask(s, in, deadline)
	if newer := f.current(); err != nil && newer != nil && newer != s && !in.IsPass() && ccn.AsReturn(err, ccn.Broken).At == "" {
		x, data, err = f.ask(newer, in, deadline) // The neighbour has restarted.
	}
	if err != nil {
		return chunk.Answer{}, err
	}
	data.Hops++
	answer := chunk.Answer{Data: *data}
	switch {
	case data.Unshared:
		answer.Stream = x
	case data.Unchanged:
		x.end(nil)
	case data.Head.EndsBefore(in.Chunk):
		x.end(x.atEnd())
		answer.Chunk = chunk.Empty
	default:
		bytes, err := f.set.config.Pool.For(data.Head, in.Chunk)
		if err != nil {
			x.end(err)
			return chunk.Answer{}, err
		}
		bytes.Retain()
		go func() { // Ends with its stream, at the latest when the session does.
			defer bytes.Release()
			x.end(bytes.Fill(x, x.atEnd))
		}()
		answer.Chunk = bytes
	}
	return answer, nil
}

// An exchange is the asking end of a stream.
type exchange struct {
	face    *Face
	leg     ccn.Leg
	stream  stream
	frames  *ccn.Reader
	patient patience
	whole   bool // The end mark has been read.
	ended   sync.Once
}

func (f *Face) ask(s session, in *ccn.Interest, deadline time.Time) (*exchange, *ccn.Data, error) {
	x, err := f.open(s, in.Leg, deadline)
	if err != nil {
		return nil, nil, err
	}
	data, err := x.ask(in, deadline)
	if err != nil {
		x.end(err)
	}
	return x, data, err
}

func (f *Face) open(s session, leg ccn.Leg, deadline time.Time) (*exchange, error) {
	if s == nil {
		return nil, &ccn.Return{Reason: ccn.NoRoute, Detail: "the face to " + f.Name + " is down"}
	}
	if f.asking[leg].Add(1) > LegBudget {
		f.asking[leg].Add(-1)
		return nil, f.congested(leg)
	}
	ctx, cancel := context.WithDeadline(f.set.ctx, deadline)
	defer cancel()
	st, err := s.open(ctx)
	if err != nil {
		f.asking[leg].Add(-1)
		return nil, &ccn.Return{Reason: ccn.NoRoute, Detail: fmt.Sprintf("the face to %s: %v", f.Name, err)}
	}
	return &exchange{face: f, leg: leg, stream: st, frames: ccn.NewReader(st)}, nil
}

func (f *Face) congested(leg ccn.Leg) error {
	return &ccn.Return{Reason: ccn.Congested, At: f.set.config.Self, Detail: fmt.Sprintf("the face to %s has its %d streams of the %s leg", f.Name, LegBudget, leg)}
}

func (x *exchange) ask(in *ccn.Interest, deadline time.Time) (data *ccn.Data, err error) {
	_ = x.stream.SetWriteDeadline(deadline)
	_ = x.stream.SetReadDeadline(deadline)
	if _, err = x.stream.Write(ccn.AppendInterest(nil, in, time.Now())); err == nil {
		x.stream.closeWrite()
		data, err = x.frames.Data()
	}
	switch {
	case err != nil && !time.Now().Before(deadline):
		return nil, &ccn.Return{Reason: ccn.Expired, Detail: "no answer from " + x.face.Name}
	case err != nil:
		return nil, ccn.AsReturn(err, ccn.Broken)
	case !answers(data, in):
		return nil, &ccn.Return{Reason: ccn.Malformed, Detail: x.face.Name + " answered what was not asked"}
	}
	return data, nil
}

func answers(data *ccn.Data, in *ccn.Interest) bool {
	switch {
	case data.Unshared:
		return in.Version.IsZero()
	case in.IsPass() || data.Unchanged && !in.Holds(data.Head.Version):
		return false
	}
	return in.Version.IsZero() || in.Version == data.Head.Version
}

// Read reads the body.
func (x *exchange) Read(p []byte) (int, error) {
	x.patient.renew(x.stream.SetReadDeadline)
	n, err := x.frames.Read(p)
	x.face.metrics.received.Add(float64(n))
	x.whole = errors.Is(err, io.EOF)
	return n, err
}

// atEnd checks that the end mark comes next.
func (x *exchange) atEnd() error {
	switch _, err := x.Read(make([]byte, 1)); {
	case x.whole:
		return nil
	case err != nil:
		return err
	}
	return &ccn.Return{Reason: ccn.Malformed, Detail: x.face.Name + " sent too long a chunk"}
}

// Close ends an unshared body.
func (x *exchange) Close() error {
	if x.whole {
		x.end(nil)
	} else {
		x.end(io.ErrClosedPipe)
	}
	return nil
}

func (x *exchange) end(cause error) {
	x.ended.Do(func() {
		x.face.asking[x.leg].Add(-1)
		if cause == nil {
			x.stream.finish()
			return
		}
		if r := ccn.AsReturn(cause, ccn.Broken); r.Reason == ccn.Malformed && r.At == "" {
			x.face.metrics.malformed.Inc()
		}
		x.stream.abort()
	})
}

// patience moves a stream's deadline on while it makes progress, but not so
// often that setting timers shows in a profile.
type patience struct{ renewed time.Time }

func (p *patience) renew(setDeadline func(time.Time) error) {
	if time.Since(p.renewed) > time.Second {
		p.renewed = time.Now()
		_ = setDeadline(p.renewed.Add(stallTimeout))
	}
}
