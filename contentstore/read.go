package contentstore

import (
	"errors"
	"sync"
	"time"
)

const (
	// A read that takes longer than readTimeout is given up on, and the chunk is
	// fetched as if it were missing. So is one that waits readQueue for its turn.
	readTimeout = 500 * time.Millisecond
	readQueue   = 3 * time.Second
	mostReads   = 16
)

var errSlow = errors.New("a read took too long")

// reads are those of a volume's that wait for the device. They run apart from
// the requests that need them, so that a request can leave one behind.
type reads struct {
	turns chan struct{}

	mu      *sync.Mutex
	running map[readKey]*read
	overdue int           // Given up on, and not yet back.
	hanging chan struct{} // Closed while there are any.
}

type readKey struct {
	record
	whole bool
}

type read struct {
	done    chan struct{}
	payload []byte
	err     error
}

func newReads() reads {
	return reads{turns: make(chan struct{}, mostReads), mu: new(sync.Mutex), running: map[readKey]*read{}, hanging: make(chan struct{})}
}

// read returns the payload of a small record, checked.
func (v *volume) read(r record) ([]byte, error) {
	if v.inRAM {
		return v.files.read(r)
	}
	if payload, cached, err := v.files.readCached(r); cached {
		return payload, err
	}
	return v.reads.share(readKey{r, true}, func() ([]byte, error) { return v.files.read(r) })
}

// verify checks a record, which also brings it into the page cache.
func (v *volume) verify(r record) error {
	_, err := v.reads.share(readKey{r, false}, func() ([]byte, error) { return nil, v.files.verify(r) })
	return err
}

// share does a read once for all who need it at the same time.
func (rs *reads) share(key readKey, do func() ([]byte, error)) ([]byte, error) {
	rs.mu.Lock()
	r, running := rs.running[key]
	if !running {
		r = &read{done: make(chan struct{})}
		rs.running[key] = r
	}
	hanging := rs.hanging
	rs.mu.Unlock()
	if running {
		<-r.done
		return r.payload, r.err
	}
	r.payload, r.err = rs.patiently(do, hanging)
	rs.mu.Lock()
	delete(rs.running, key)
	rs.mu.Unlock()
	close(r.done)
	return r.payload, r.err
}

func (rs *reads) patiently(do func() ([]byte, error), hanging <-chan struct{}) ([]byte, error) {
	timer := time.NewTimer(readQueue)
	defer timer.Stop()
	select {
	case <-hanging:
		return nil, errSlow
	default:
	}
	select {
	case rs.turns <- struct{}{}:
	case <-hanging:
		return nil, errSlow
	case <-timer.C:
		return nil, errSlow
	}
	result, abandoned := make(chan read), make(chan struct{})
	go func() {
		payload, err := do()
		<-rs.turns
		select {
		case result <- read{payload: payload, err: err}:
		case <-abandoned:
			rs.countOverdue(-1)
		}
	}()
	timer.Reset(readTimeout)
	select {
	case r := <-result:
		return r.payload, r.err
	case <-timer.C:
		rs.countOverdue(1)
		close(abandoned)
		return nil, errSlow
	}
}

func (rs *reads) countOverdue(change int) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	switch rs.overdue += change; {
	case rs.overdue == 1 && change > 0:
		close(rs.hanging)
	case rs.overdue == 0:
		rs.hanging = make(chan struct{})
	}
}
