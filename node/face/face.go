package face

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"
	"github.com/quic-go/quic-go"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// Both ends can dial at once, and then have two sessions. Otherwise an end dials
	// only when it has none, so a new session shows the older ones to be dead.
	atOnce       = time.Second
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
	attached time.Time     // When the newest was.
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
			f.set.config.Log.Warn("cannot reach a neighbour", "neighbour", f.Name, "address", f.Address, "error", explain(err))
		}
		select {
		case <-time.After(wait/2 + rand.N(wait/2)):
		case <-ctx.Done():
		}
		wait = min(2*wait, latestRedial)
	}
}

// explain goes by the text, as an alert from the other end has no type.
func explain(err error) error {
	if text := err.Error(); strings.Contains(text, "certificate") {
		return fmt.Errorf("%w; both nodes need keys from one `vipeer init`, and the link in their fleet files", err)
	}
	return err
}

func (f *Face) dial() (session, error) {
	ctx, cancel := context.WithTimeout(f.set.ctx, handshakeTimeout)
	defer cancel()
	dial := f.set.dialQUIC
	if f.TCP {
		dial = f.set.dialTCP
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
	older := slices.Clone(f.sessions)
	dead := time.Since(f.attached) > atOnce || len(older) >= maxSessions
	f.sessions, f.attached = append(f.sessions, s), time.Now()
	f.metrics.up.Set(1)
	f.mu.Unlock()
	if len(older) == 0 {
		f.set.config.Changed()
		f.set.config.Log.Info("face up", "neighbour", f.Name)
	} else if dead {
		f.set.config.Log.Info("the neighbour has connected anew", "neighbour", f.Name)
		for _, s := range older {
			s.close()
		}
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
	if _, closed := errors.AsType[*quic.ApplicationError](cause); closed || errors.Is(cause, yamux.ErrRemoteGoAway) || errors.Is(cause, io.EOF) {
		f.set.config.Log.Info("face down", "neighbour", f.Name, "error", "the neighbour closed the link")
	} else {
		f.set.config.Log.Warn("face down", "neighbour", f.Name, "error", cause)
	}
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
