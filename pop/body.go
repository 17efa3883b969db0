package pop

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// stallTimeout ends a response in which the origin falls silent.
const stallTimeout = 30 * time.Second

var errStalled = errors.New("the body stalled")

// An originBody counts the transit, and gives up on a silent origin.
type originBody struct {
	io.ReadCloser
	bytes  prometheus.Counter
	cancel context.CancelCauseFunc
	stall  *time.Timer
}

func (b *originBody) Read(p []byte) (int, error) {
	if b.stall == nil {
		b.stall = time.AfterFunc(stallTimeout, func() { b.cancel(errStalled) })
	} else {
		b.stall.Reset(stallTimeout)
	}
	n, err := b.ReadCloser.Read(p)
	b.stall.Stop()
	b.bytes.Add(float64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		err = &ccn.Return{Reason: ccn.OriginFailed, Detail: err.Error()}
	}
	return n, err
}

func (b *originBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
