package forward

import (
	"context"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/purge"
)

// CatchUpTime is how long a node waits for purges that it knows or fears it has missed.
const CatchUpTime = 2 * time.Second

// AwaitCaughtUp waits, while the node is starting, for the purges that it has
// missed, and reports whether they have come.
func (f *Forwarder) AwaitCaughtUp() bool {
	if f.Purges.CaughtUp() {
		return true
	}
	ctx, cancel := context.WithDeadline(context.Background(), f.started.Add(CatchUpTime))
	defer cancel()
	return f.Purges.Await(ctx, f.Purges.CaughtUp)
}

// heedPurges makes this node know all the purges that the asker does, so that
// neither can undo one for the other.
func (q *question) heedPurges() error {
	purges, asked := q.Purges, q.in.Purge
	q.AwaitCaughtUp()
	if asked > purges.Known() {
		ctx, cancel := context.WithTimeout(context.Background(), CatchUpTime)
		defer cancel()
		if !purges.Await(ctx, func() bool { return purges.Known() >= asked }) {
			return &ccn.Return{Reason: ccn.Congested, Detail: "this node has yet to learn of a purge"}
		}
	}
	if held := q.in.Held; held != nil && purges.Judge(q.in.Name, held.Purge, 0) == purge.Gone {
		without := *q.in
		without.Held, q.in = nil, &without
	}
	q.out.Purge = purges.Known()
	return nil
}
