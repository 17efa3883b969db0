package edge

import (
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/node/forward"
)

// A response keeps Interests out for the chunks that it will need next, so that
// a long link stays full. The window grows with each chunk that the viewer had to
// wait for, and closes when the viewer falls behind.
const (
	firstWindow   = 2
	largestWindow = 16
)

// asking is the Interests of one response.
type asking struct {
	template ccn.Interest
	ahead    []*request // By chunk, ascending and without gaps.
	grown    int        // What the window has gained on its first size.
	waited   bool       // For the current chunk.
}

type request struct {
	number int64
	done   chan struct{}
	result forward.Result
	err    error
}

// wait is called once, when the result is needed.
func (r *request) wait() {
	if <-r.done; r.err == nil {
		r.result.Chunk.Rest(false)
	}
}

// ask returns the body's Interests, which a hit needs only if it loses a chunk.
func (b *body) ask() *asking {
	if b.asking == nil {
		b.asking = &asking{template: b.edge.interest(b.x)}
		b.asking.template.Header, b.asking.template.Vary = b.x.sharedFields(b.vary), b.vary
	}
	return b.asking
}

func (b *body) interestFor(number, until int64) *ccn.Interest {
	in := b.asking.template
	in.Version, in.Chunk, in.Until = b.head.Version, number, until
	return &in
}

// askAhead fills the window that follows a chunk.
func (b *body) askAhead(number, until int64) {
	a := b.asking
	if len(a.ahead) > 0 && a.ahead[0].number != number && a.ahead[0].number != number+1 {
		a.abandon() // The next range lies elsewhere.
	}
	if number == 0 && b.head.Length == ccn.UnknownLength {
		return // Most such bodies end within their first chunk.
	}
	next := number + 1
	if len(a.ahead) > 0 {
		next = a.ahead[len(a.ahead)-1].number + 1
	}
	for ; next < until && next <= number+int64(firstWindow+a.grown) && b.edge.Pool.Roomy(b.head.Version); next++ {
		r, in, forwarder := &request{number: next, done: make(chan struct{})}, b.interestFor(next, until), b.edge.Forwarder
		a.ahead = append(a.ahead, r)
		go func() { // Ends within the Interest's lifetime.
			defer close(r.done)
			if r.result, r.err = forwarder.Resolve(in); r.err == nil {
				r.result.Chunk.Rest(true)
			}
		}()
	}
}

// result returns a chunk that was asked for ahead, or asks for it now.
func (b *body) result(number, until int64) (forward.Result, error) {
	a := b.asking
	if a.waited {
		a.grown = min(a.grown+1, largestWindow-firstWindow)
	}
	if a.waited = true; len(a.ahead) > 0 && a.ahead[0].number == number {
		r := a.ahead[0]
		a.ahead = a.ahead[1:]
		select {
		case <-r.done:
			a.waited = false
		default:
		}
		if r.wait(); r.err == nil || ccn.ReasonOf(r.err) == ccn.VersionGone {
			return r.result, r.err
		}
	}
	return b.edge.Forwarder.Resolve(b.interestFor(number, until))
}

func (a *asking) fellBehind() {
	a.grown, a.waited = -firstWindow-1, false // Waiting for the chunk again earns nothing.
	a.abandon()
}

// abandon lets go of the chunks that were asked for ahead.
func (a *asking) abandon() {
	if ahead := a.ahead; len(ahead) > 0 {
		a.ahead = nil
		go func() {
			for _, r := range ahead {
				r.wait()
				r.result.Close()
			}
		}()
	}
}
