package edge

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// pass sends the viewer's own request to the origin. why is for Cache-Status.
func (e *Edge) pass(x *Exchange, why string) {
	x.outcome = outcome{kind: passed, forward: why}
	in := x.interest()
	in.Method, in.Header, in.Body = strings.Clone(x.Method), x.service.extra.Passed(x.Header), bytes.Clone(x.Body)
	answer, err := e.Forwarder.Express(&in)
	if err == nil {
		// What one viewer's credentials bring must not switch off caching for all.
		if why == "bypass" && !x.Header.Has("Cookie") {
			e.unshareable.learn(x.name, answer.Head)
		}
		err = e.relay(x, answer)
	}
	e.conclude(x, err)
}

// relay sends an unshared answer to the viewer, and closes it.
func (e *Edge) relay(x *Exchange, answer chunk.Answer) error {
	defer answer.Close()
	head := answer.Head
	x.ownFields = e.appendStatus(e.appendCORS(x.ownFields[:0], x, head.Header), x.outcome, nil, time.Time{})
	x.Begin(head.Status, head.Length, head.Header, x.ownFields)
	if x.Method == http.MethodHead || bodiless(head.Status) {
		return nil
	}
	if err := x.Flush(); err != nil {
		return err
	}
	scratch, giveBack := chunk.Borrow(32 << 10)
	defer giveBack()
	for total := int64(0); ; {
		n, readErr := answer.Stream.Read(scratch)
		total += int64(n)
		ended := errors.Is(readErr, io.EOF)
		if head.Length != ccn.UnknownLength && (total > head.Length || ended && total < head.Length) {
			return &ccn.Return{Reason: ccn.Broken, Detail: "the body does not have its stated length"}
		}
		e.metrics.bytes[fromOrigin].Add(float64(n))
		switch _, err := x.Write(scratch[:n]); {
		case err != nil || ended:
			return err
		case readErr != nil:
			return ccn.AsReturn(readErr, ccn.Broken)
		}
	}
}

// A nameSet remembers for a while the names whose responses are private, so that
// their viewers do not queue behind each other in vain. A name takes over the
// place of any other that it collides with.
type nameSet struct {
	seed maphash.Seed
	mu   sync.Mutex
	rows [8192]struct {
		hash  uint64
		until int64
	}
}

func newNameSet() *nameSet { return &nameSet{seed: maphash.MakeSeed()} }

func (s *nameSet) has(name ccn.Name, now time.Time) bool {
	hash := maphash.String(s.seed, string(name))
	s.mu.Lock()
	defer s.mu.Unlock()
	row := s.rows[hash%uint64(len(s.rows))]
	return row.hash == hash && now.Unix() < row.until
}

// learn takes in the response to a request that had no credentials.
func (s *nameSet) learn(name ccn.Name, head *ccn.Head) {
	const memory = 2 * time.Minute
	if head.Status >= http.StatusBadRequest {
		return
	}
	hash, private := maphash.String(s.seed, string(name)), httpcache.ForbidsSharing(head.Header)
	s.mu.Lock()
	defer s.mu.Unlock()
	if row := &s.rows[hash%uint64(len(s.rows))]; private {
		row.hash, row.until = hash, time.Now().Add(memory).Unix()
	} else if row.hash == hash {
		row.until = 0
	}
}
