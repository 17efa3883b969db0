package face

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// maxSessions allows for both ends dialling at once, and for one that has died
	// unnoticed.
	maxSessions  = 3
	firstRedial  = 20 * time.Millisecond
	latestRedial = time.Second
)

// A Face is the link to one neighbour.
type Face struct {
	Neighbour
	set     *Set
	metrics faceMetrics

	mu       sync.Mutex
	sessions []session     // Oldest first.
	lost     chan struct{} // Signalled when the last session ends.

	asking, answering [ccn.Legs]atomic.Int32
}

// current returns the newest session: after a neighbour restarts, that is the live one.
func (f *Face) current() session {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.sessions) == 0 {
		return nil
	}
	return f.sessions[len(f.sessions)-1]
}

// keepDialling dials whenever the face has no session.
func (f *Face) keepDialling() {
	ctx, wait, complaint := f.set.ctx, firstRedial, ""
	for ctx.Err() == nil {
		if f.current() != nil {
			select {
			case <-f.lost:
			case <-ctx.Done():
			}
			continue
		}
		s, err := f.dial()
		if err == nil {
			wait, complaint = firstRedial, ""
			f.run(s)
		} else if wait == latestRedial && err.Error() != complaint && f.current() == nil && ctx.Err() == nil {
			// The first tries are expected to fail while a fleet starts.
			complaint = err.Error()
			f.set.config.Log.Warn("cannot reach a neighbour", "neighbour", f.Name, "address", f.Address, "error", err)
		}
		select {
		case <-time.After(wait/2 + rand.N(wait/2)):
		case <-ctx.Done():
		}
		wait = min(2*wait, latestRedial)
	}
}

func (f *Face) dial() (session, error) {
	ctx, cancel := context.WithTimeout(f.set.ctx, handshakeTimeout)
	defer cancel()
	dial := dialQUIC
	if f.TCP {
		dial = dialTCP
	}
	s, err := dial(ctx, f.Address, f.set.config.Credentials.Dialling(f.Name, ccn.Protocol))
	if err != nil {
		return nil, err
	}
	if err := awaitWelcome(ctx, s); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// run answers the Interests of a session until it ends.
func (f *Face) run(s session) {
	f.attach(s)
	for {
		st, err := s.accept(f.set.ctx)
		if err != nil {
			f.detach(s, err)
			s.close()
			return
		}
		f.set.workers.Go(func() { f.answer(st) })
	}
}

func (f *Face) attach(s session) {
	f.mu.Lock()
	f.sessions = append(f.sessions, s)
	n, oldest := len(f.sessions), f.sessions[0]
	f.metrics.up.Set(1)
	f.mu.Unlock()
	switch {
	case n == 1:
		f.set.config.Changed()
		f.set.config.Log.Info("face up", "neighbour", f.Name)
	case n > maxSessions:
		oldest.close()
	}
}

func (f *Face) detach(s session, cause error) {
	f.mu.Lock()
	f.sessions = slices.DeleteFunc(f.sessions, func(other session) bool { return other == s })
	down := len(f.sessions) == 0
	if down {
		f.metrics.up.Set(0)
	}
	f.mu.Unlock()
	if !down || f.set.ctx.Err() != nil {
		return
	}
	f.set.config.Changed()
	f.set.config.Log.Warn("face down", "neighbour", f.Name, "error", cause)
	select {
	case f.lost <- struct{}{}:
	default:
	}
}

func (f *Face) closeSessions() {
	f.mu.Lock()
	sessions := slices.Clone(f.sessions)
	f.mu.Unlock()
	for _, s := range sessions {
		s.close()
	}
}
