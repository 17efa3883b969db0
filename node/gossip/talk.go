package gossip

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	// pace gathers a burst of changes into one message.
	pace = 5 * time.Millisecond
	// A purge usually comes from the control plane within askAfter of the news of it.
	askAfter, askAgain = 100 * time.Millisecond, 500 * time.Millisecond
	// skipAfter is how long the control plane has to supply what a neighbour no
	// longer can. After that, everything older is taken for purged.
	skipAfter = 1500 * time.Millisecond
	// Each part of a message stays near this size.
	partSize = ccn.MaxNewsSize / 4
)

// A talk is the News of one session.
type talk struct {
	*Gossip
	heard chan struct{}

	mu          sync.Mutex
	theyHave    map[string]uint64 // The sequence of each state.
	theirs      ccn.News          // Without states and purges.
	revocations uint64            // The number of the list that was last sent.
	behind      time.Time         // Since when they have known more purges.
}

// Talk exchanges News with a neighbour, until ctx ends or the stream fails. The
// caller then ends the stream.
func (g *Gossip) Talk(ctx context.Context, stream io.ReadWriter) error {
	t := &talk{Gossip: g, heard: make(chan struct{}, 1), theyHave: map[string]uint64{}}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() { end(t.listen(ccn.NewReader(stream))) }() // Ends with the stream.
	for said := (ccn.News{}); ; time.Sleep(pace) {
		states, changed := g.States()
		purged, revoked := g.purges.Changed(), g.keys.Changed()
		news, again := t.compose(states)
		if len(news.States)+len(news.Purges)+len(news.Revocations) > 0 || news.Wants || news.Purge != said.Purge || news.CaughtUp != said.CaughtUp {
			if _, err := stream.Write(ccn.AppendNews(nil, &news)); err != nil {
				return err
			}
			said.Purge, said.CaughtUp = news.Purge, news.CaughtUp
		}
		select {
		case <-changed:
		case <-purged:
		case <-revoked:
		case <-t.heard:
		case <-again:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// compose returns what there is to say, and when there may be more.
func (t *talk) compose(states map[string]ccn.LinkState) (news ccn.News, again <-chan time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// In this order, lest the neighbour take an earlier number for the whole truth.
	news.CaughtUp = t.purges.CaughtUp()
	news.Purge = t.purges.Known()
	switch {
	case news.Purge < t.theirs.Purge:
		if t.behind.IsZero() {
			t.behind = time.Now()
		}
		news.Wants, again = (!news.CaughtUp || time.Since(t.behind) >= askAfter) && t.mayAsk(), time.After(askAfter)
	case t.theirs.CaughtUp:
		t.purges.SetCaughtUp()
		fallthrough
	default:
		t.behind = time.Time{}
	}
	if t.theirs.Wants {
		t.theirs.Wants, news.Purges = false, t.purgesAfter(t.theirs.Purge)
	}
	if list, number := t.keys.Revocations(); number != t.revocations {
		news.Revocations, t.revocations = list, number
	}
	size := 0
	for _, s := range states {
		if s.Sequence <= t.theyHave[s.Node] {
			continue
		} else if size += 80 * (len(s.Up) + 1); size > partSize {
			return news, time.After(0)
		}
		t.theyHave[s.Node], news.States = s.Sequence, append(news.States, s)
	}
	return news, again
}

func (t *talk) purgesAfter(number uint64) []ccn.Purge {
	rules, floor := t.purges.Since(number)
	if len(rules) == 0 && floor > number {
		return []ccn.Purge{{Number: floor, After: floor - 1}} // It shows that there is a gap.
	}
	for i, size := 0, 0; i < len(rules); i++ {
		if size += 10*len(rules[i].Patterns) + 40; size > partSize {
			return rules[:i+1]
		}
	}
	return rules
}

func (t *talk) listen(frames *ccn.Reader) error {
	for {
		news, err := frames.News()
		if err != nil {
			return err
		}
		if len(news.Revocations) > 0 {
			if err := t.keys.Adopt(news.Revocations); err != nil {
				t.log.Warn("a neighbour's list of revocations", "error", err)
			}
		}
		t.take(news)
		select {
		case t.heard <- struct{}{}:
		default:
		}
	}
}

func (t *talk) take(news *ccn.News) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range news.States {
		if _, known := t.theyHave[s.Node]; known || len(t.theyHave) < mostStates {
			t.theyHave[s.Node] = max(t.theyHave[s.Node], s.Sequence)
		}
	}
	t.hear(news.States)
	before := t.purges.Known()
	for _, p := range news.Purges {
		if !t.purges.Add(p) && !t.behind.IsZero() && time.Since(t.behind) > skipAfter {
			t.purges.SkipTo(p)
		}
	}
	if t.purges.Known() > before {
		t.answered()
	}
	t.theirs = ccn.News{Purge: news.Purge, CaughtUp: news.CaughtUp, Wants: news.Wants || t.theirs.Wants}
}
