package forward

import (
	"errors"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/replication"
)

// maxRounds limits how often one Interest starts over because what it waited
// for turned out not to suit it.
const maxRounds = 6

var errAgain = errors.New("ask again")

// A question is one Interest on its way through a node. It implements Asked.
type question struct {
	*Forwarder
	rules    *Issued
	subject  Subject // Under those rules.
	in       *ccn.Interest
	out      ccn.Interest // What goes upstream, but for the route.
	deadline time.Time

	hit     chunk.Answer         // What Hit found.
	stale   *contentstore.Object // A stored copy that needs confirming.
	counted bool
	repairs repairs
}

// follow puts the question under the current rules.
func (q *question) follow() {
	if current := q.Routes.Load(); current != q.rules {
		q.rules, q.subject = current, current.Subject(q.in.Name)
		q.out.Field = current.Strategy.Ask(q.subject.Place, q.in.Field)
	}
}

func (q *question) resolve() (Result, error) {
	for round := range maxRounds {
		// The store may read a disk, so it is not consulted under the table's lock.
		// The epoch shows whether a fill came and went in between.
		epoch := new(q.pit.epoch(q.in.Name))
		if round >= maxRounds/2 {
			epoch = nil
		}
		d := q.rules.OnInterest(q.in, &q.subject, q)
		if d.Action == Answer {
			q.hit.RepProb, q.hit.Field = d.Mark.RepProb, d.Mark.Field
			return q.trimmed(Result{Answer: q.hit, Hit: true}), nil
		}
		result, err := q.forward(d, epoch)
		if errors.Is(err, errAgain) {
			continue
		}
		if stale, ok := q.staleInPlaceOf(err); ok {
			result, err = Result{Answer: stale}, nil
		}
		return q.trimmed(result), err
	}
	return Result{}, &ccn.Return{Reason: ccn.Unshareable, Detail: "no shared answer suits this request"}
}

// trimmed leaves out the bytes if the asker has them.
func (q *question) trimmed(r Result) Result {
	if r.Chunk != nil && q.in.Holds(r.Head.Version) {
		r.Chunk.Release()
		r.Chunk, r.Unchanged = nil, true
	}
	return r
}

// Usable reports whether a response that needs the chunks from first to until
// can begin with a stored object: what is missing must be possible to fetch.
func Usable(o *contentstore.Object, first, until int64) bool {
	return o.Head.Version.Resumable() || o.Holds(first, until)
}

func (q *question) Hit() (none replication.Source, ok bool) {
	in := q.in
	q.stale, q.out.Held, q.out.Until = nil, in.Held, in.Until
	var o *contentstore.Object
	if in.Version.IsZero() {
		var vary []string
		if o, vary = q.Store.Find(in.Name, in.Header); len(q.out.Vary) == 0 {
			q.out.Vary = vary
		}
		if o != nil && !Usable(o, in.Chunk, in.Until) {
			return none, false
		}
	} else {
		o = q.Store.FindVersion(in.Name, in.Version)
	}
	switch {
	case o == nil:
		return none, false
	case in.Accepts(o.Head, time.Now()):
		if q.hit = open(o, in.Chunk); q.hit.Chunk != nil {
			return sourceOf(o, in.Chunk), true
		}
		if o.Head.Version.Resumable() {
			q.out.Until = o.NextHeld(in.Chunk+1, in.Until) // The origin need not send what is here.
		}
	case o.Holds(in.Chunk, in.Chunk+1):
		if q.hit = q.staleWhileRevalidating(o); q.hit.Chunk != nil {
			return sourceOf(o, in.Chunk), true
		}
		q.stale, q.out.Held = o, o.ClearHead()
	}
	return none, false
}

func sourceOf(o *contentstore.Object, number int64) (s replication.Source) {
	s.Value, s.Lowest, s.Highest = o.Worth(number)
	return s
}

// open returns an answer from the store. It has no Chunk if that is missing.
func open(o *contentstore.Object, number int64) chunk.Answer {
	answer := chunk.Answer{Head: o.ClearHead(), Chunk: chunk.Empty}
	if !o.Head.EndsBefore(number) {
		answer.Chunk = o.Open(number, new(contentstore.Chunk))
	}
	return answer
}

func (q *question) CountMiss() {
	if !q.counted && q.stale == nil { // A copy that is confirmed counts as a hit.
		q.counted = true
		q.Store.Miss(q.in.Name, q.in.Chunk)
	}
}

func (q *question) WouldKeep() bool {
	return q.stale != nil || q.Store.WouldKeep(q.in.Name, q.in.Chunk)
}

func (q *question) Pending(route fib.Route) bool { return q.pit.has(q.key(route)) }

// forward tries one leg after another, for as long as the rules name one.
func (q *question) forward(d Decision, epoch *uint64) (Result, error) {
	var failure error
	if d.Action == Refuse {
		d = q.reroute(fib.Route{}, d.Reason)
	}
	for d.Action == Forward {
		result, err := q.await(d.Route, epoch)
		if err == nil || errors.Is(err, errAgain) {
			return result, err
		}
		failure, epoch = err, nil
		d = q.reroute(d.Route, ccn.ReasonOf(err))
	}
	if ccn.ReasonOf(failure) == d.Reason {
		return Result{}, failure
	}
	return Result{}, &ccn.Return{Reason: d.Reason}
}

// await gets the answer of the fill on a route, which it starts if need be.
func (q *question) await(route fib.Route, epoch *uint64) (Result, error) {
	f, how := q.pit.enter(q.key(route), epoch, q.suits)
	switch how {
	case missed:
		return Result{}, errAgain
	case full:
		return Result{}, &ccn.Return{Reason: ccn.Congested, Detail: "too many pending Interests"}
	}
	defer f.leave()
	if how == started {
		if unshared := q.fetch(f, route); unshared != nil {
			q.forgetGone(ccn.Unshareable)
			return Result{Answer: *unshared}, nil
		}
	}
	if !f.isAnswered() {
		expiry := time.NewTimer(time.Until(q.deadline))
		defer expiry.Stop()
		select {
		case <-f.answered:
		case <-expiry.C:
			return Result{}, &ccn.Return{Reason: ccn.Expired}
		}
	}
	if f.err != nil {
		return Result{}, f.err
	}
	result, err := q.take(f)
	result.Collapsed = how == joined
	return result, err
}

// suits reports whether a fill that already has its head can answer the Interest.
func (q *question) suits(f *fill) bool {
	if f.bytes == nil || f.bytes.Gone() {
		return false
	}
	if n, complete := f.bytes.Progress(); complete && n < ccn.ChunkSize {
		return q.in.Accepts(f.data.Head, time.Now())
	}
	return q.in.Joins(f.data.Head, time.Now())
}

// take checks a fill's head against the Interest before handing out a byte.
func (q *question) take(f *fill) (Result, error) {
	head := f.data.Head
	if q.in.Version.IsZero() && !head.Selects(q.in.Header) {
		q.out.Vary = head.Vary
		return Result{}, errAgain
	}
	result := Result{Data: f.data, Stored: f.stored}
	switch {
	case f.data.Unchanged && q.stale != nil:
		o := q.Store.FindVersion(q.in.Name, head.Version)
		if o == nil {
			return Result{}, errAgain
		}
		if result.Answer = open(o, q.in.Chunk); result.Chunk == nil {
			return Result{}, errAgain
		}
		mark := q.rules.Strategy.Answer(q.in.Field, sourceOf(o, q.in.Chunk))
		result.RepProb, result.Field, result.Trail = mark.RepProb, mark.Field, f.data.Trail
		result.Stale, result.Confirmed = f.data.Stale, !f.data.Stale
	case f.data.Unchanged: // The copy is the asker's.
	case f.bytes == nil:
		result.Chunk = chunk.Empty
	case f.bytes.Retain():
		result.Chunk = f.bytes
	default:
		return Result{}, errAgain
	}
	return result, nil
}
