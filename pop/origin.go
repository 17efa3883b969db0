package pop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

const (
	// A failing origin comes last, but for one request in each penalty.
	penalty = 5 * time.Second
	// failoverTimeout is how long an origin has to respond if another could.
	failoverTimeout = 5 * time.Second
	// If no origin takes the connection, they are all tried once more after a pause.
	redialPause = 100 * time.Millisecond
)

// A request is what is asked of a service's origins.
type request struct {
	*ccn.Interest
	method   string
	fields   ccn.Header
	deadline time.Time
}

func (r request) repeatable() bool { return httpcache.IsSafe(r.method) }

// A response is an origin's, with a body that must be closed.
type response struct {
	*http.Response
	header ccn.Header
	source uint64
	place  string // As in httpcache.Exchange.
}

func (r *response) failed() bool {
	return r.StatusCode == http.StatusTooManyRequests || r.StatusCode == http.StatusInternalServerError ||
		http.StatusBadGateway <= r.StatusCode && r.StatusCode <= http.StatusGatewayTimeout
}

func (r *response) unshared() chunk.Answer {
	head := &ccn.Head{Status: r.StatusCode, Header: httpcache.EndToEnd(r.header), Length: r.ContentLength, Born: time.Now()}
	return chunk.Answer{Head: head, Unshared: true, FromOrigin: true, Stream: r.Body}
}

func (s *service) pass(ctx context.Context, in *ccn.Interest) (chunk.Answer, error) {
	// TRACE would show the viewer the operator's own fields.
	if !s.Allows(in.Method) && !s.RuleFor(in.Name).Pass || in.Method == http.MethodConnect || in.Method == http.MethodTrace && len(s.OriginHeaders) > 0 {
		return chunk.Answer{}, &ccn.Return{Reason: ccn.NoRoute, Detail: fmt.Sprintf("service %s does not pass %s", s.Name, in.Method)}
	}
	resp, err := s.send(ctx, request{in, in.Method, s.extra.Passed(in.Header), time.Now().Add(in.Lifetime)})
	if err != nil {
		return chunk.Answer{}, err
	}
	return resp.unshared(), nil
}

// inOrder returns the origins, those that are failing last.
func (s *service) inOrder() (first []*origin) {
	var last []*origin
	now := time.Now().UnixNano()
	for _, o := range s.origins {
		if at := o.retryAt.Load(); at == 0 || at <= now && o.retryAt.CompareAndSwap(at, now+int64(penalty)) {
			first = append(first, o)
		} else {
			last = append(last, o)
		}
	}
	return append(first, last...)
}

func (o *origin) record(wentWell bool, status string, err error) {
	if wentWell {
		o.retryAt.Store(0)
		o.healthy.Set(1)
		if o.reported.Swap(false) {
			o.log.Info("the origin answers again")
		}
		return
	}
	o.retryAt.Store(time.Now().Add(penalty).UnixNano())
	o.healthy.Set(0)
	if !o.reported.Load() {
		o.quiet.Do(func() {
			o.reported.Store(true)
			o.log.Warn("the origin is failing", "status", status, "error", err)
		})
	}
}

func neverSent(err error) bool {
	op, _ := errors.AsType[*net.OpError](err)
	return op != nil && op.Op == "dial"
}

// send tries the origins until one responds well, or returns the last failure.
func (s *service) send(ctx context.Context, r request) (*response, error) {
	if s.bucket != nil {
		if status := refusedStatus(r); status != 0 {
			return ownResponse(status), nil
		}
	}
	resp, err := s.tryEach(ctx, r)
	if neverSent(err) && !os.IsTimeout(errors.Unwrap(err)) {
		time.Sleep(redialPause) // It may be restarting.
		resp, err = s.tryEach(ctx, r)
	}
	if err != nil {
		return nil, &ccn.Return{Reason: ccn.OriginFailed, Detail: err.Error()}
	}
	return resp, nil
}

func (s *service) tryEach(ctx context.Context, r request) (resp *response, err error) {
	origins := s.inOrder()
	for i, o := range origins {
		patience, others := time.Until(r.deadline), i+1 < len(origins)
		if s.Timeout > 0 || others && r.repeatable() && !httpcache.IsBlockingReload(r.Name) {
			patience = min(patience, cmp.Or(time.Duration(s.Timeout), failoverTimeout))
		}
		status := "error"
		if resp, err = s.ask(ctx, r, o, time.Now().Add(patience)); err == nil {
			status, resp.source = strconv.Itoa(resp.StatusCode), o.source
		}
		wentWell := err == nil && !resp.failed()
		// What may have reached one origin is sent to another only if that is harmless.
		if o.record(wentWell, status, err); wentWell || !others || !r.repeatable() && !neverSent(err) || !time.Now().Before(r.deadline) {
			break
		}
		if err == nil {
			_ = resp.Body.Close()
		}
	}
	return resp, err
}
