package face

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/identity"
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
	ctx     context.Context // Ends when the link is removed.
	cancel  context.CancelFunc

	mu       sync.Mutex
	sessions []session     // Oldest first.
	attached time.Time     // When the newest was.
	lost     chan struct{} // Signalled when the last session ends.
	fault    string        // See Set.Fault.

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
	ctx, wait, complaint := f.ctx, firstRedial, ""
	for ctx.Err() == nil {
		if f.current() != nil {
			select {
			case <-f.lost:
			case <-ctx.Done():
			}
			continue
		}
		s, first, err := f.dial()
		if err == nil {
			wait, complaint = firstRedial, ""
			f.run(s, first)
		} else if !f.noteFault(err) && wait == latestRedial && err.Error() != complaint && f.current() == nil && ctx.Err() == nil {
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

// noteFault keeps, and logs once, an error that only an operator can mend. It reports
// whether err is one.
func (f *Face) noteFault(err error) bool {
	fault := ""
	if mismatch, ok := errors.AsType[*mismatchError](err); ok {
		fault = mismatch.Error()
	} else if !errors.Is(err, identity.ErrRevoked) {
		return false
	} else if fault = "it is revoked"; f.set.config.Credentials.Err() != nil {
		fault = "this node is revoked"
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fault != fault {
		f.fault = fault
		f.set.config.Log.Warn("no link to a neighbour", "neighbour", f.Name, "reason", fault)
	}
	return true
}

// explain goes by the text, as an alert from the other end has no type.
func explain(err error) error {
	if text := err.Error(); strings.Contains(text, "certificate") {
		return fmt.Errorf("%w; both nodes need keys of one fleet that are neither revoked nor outdated (see `vipeer keys status`), and the link in their fleet files", err)
	}
	return err
}

func (f *Face) dial() (s session, first stream, err error) {
	ctx, cancel := context.WithTimeout(f.ctx, handshakeTimeout)
	defer cancel()
	dial := f.set.dialQUIC
	if f.TCP {
		dial = f.set.dialTCP
	}
	if s, err = dial(ctx, f.Address, f.set.config.Credentials.Dialling(f.Name, f.set.protocols()...)); err != nil {
		return nil, nil, err
	}
	if f.set.agreed(s.secured()) {
		first, err = awaitWelcome(ctx, s)
	} else {
		err = f.set.compareProtocols(ctx, s, true)
	}
	if err != nil {
		s.close()
	}
	return s, first, err
}

// run answers the Interests of a session until it ends.
func (f *Face) run(s session, first stream) {
	f.attach(s)
	ctx, end := context.WithCancelCause(f.ctx)
	f.set.workers.Go(func() { keepPinging(ctx, s) })
	f.set.workers.Go(func() { end(awaitSilence(ctx, s)) })
	f.set.workers.Go(func() { end(identity.Recheck(ctx, f.set.config.Credentials.Peer(s.secured()).Err)) })
	f.set.workers.Go(func() { end(f.set.config.Talk(ctx, first)) })
	for {
		st, err := s.accept(ctx)
		if err != nil {
			end(err)
			f.noteFault(context.Cause(ctx))
			f.detach(s, context.Cause(ctx))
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
	f.sessions, f.attached, f.fault = append(f.sessions, s), time.Now(), ""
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
	if !down || f.ctx.Err() != nil {
		return
	}
	f.set.config.Changed()
	level := slog.LevelInfo // The neighbour has closed the link.
	if errors.Is(cause, errSilent) || ccn.ReasonOf(cause) == ccn.Malformed {
		level = slog.LevelWarn
	}
	f.set.config.Log.Log(f.ctx, level, "face down", "neighbour", f.Name, "error", cause)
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
