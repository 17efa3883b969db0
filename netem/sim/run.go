package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/netem/workload"
)

// Check says what is wrong with all but the Trace, if anything.
func (c Config) Check() error {
	if !(0 <= c.Warmup && c.Warmup < 1) {
		return fmt.Errorf("a warm-up of %v leaves nothing to count; give a share from 0 up to 1, such as 0.5", c.Warmup)
	}
	for _, f := range c.Failures {
		if err := f.Check(c.Fleet); err != nil {
			return err
		}
	}
	_, err := c.scaled()
	return err
}

// Run returns the same Result for the same Config.
func Run(ctx context.Context, config Config) (*Result, error) {
	if err := config.Check(); err != nil {
		return nil, err
	} else if len(config.Trace.Requests) == 0 {
		return nil, errors.New("the trace has no requests")
	}
	n, err := newNetwork(config)
	if err != nil {
		return nil, err
	}
	const batch = 1 << 14
	requests := config.Trace.Requests
	n.startTally(requests[len(requests)-1].Time)
	if _, setting, _ := splitPlanning(config.Strategy); setting != "" {
		n.startPlanning(ctx, setting)
	}
	warm := int(config.Warmup * float64(len(requests)))
	for first := 0; first < len(requests); first += batch {
		end := min(first+batch, len(requests))
		for i := first; i < end; i++ {
			if i%lookAhead == 0 {
				n.preload(requests[i:min(i+lookAhead, end)])
			}
			n.runUntil(requests[i].Time)
			if n.now = requests[i].Time; i == warm {
				n.endWarmup()
			}
			n.ask(&requests[i])
		}
		if err := cmp.Or(ctx.Err(), n.fault); err != nil {
			return nil, err
		} else if config.Progress != nil {
			config.Progress(end - first)
		}
	}
	last := n.now
	n.runUntil(math.Inf(1))
	return n.result(last), nil
}

const lookAhead = 32

// preload reads the pieces of the next requests, so that the CPU waits for all at once.
func (n *network) preload(requests []workload.Request) {
	for i := range requests {
		n.preloaded += n.pieces[n.firstPiece(requests[i].Object)].size
	}
}

// A request is for one piece or more.
type request struct {
	began, whole float64
	pieces, left int32
	hops         int32
	// filled, unless nil, says that it is for a plan, and is called at its end.
	filled  func(*request)
	fetched int64
	counted bool
	failed  bool
}

func (n *network) ask(wanted *workload.Request) {
	edge := n.edges[wanted.Edge]
	if edge.down > 0 {
		edge = edge.standIn
	}
	if n.countRequest(wanted.Bytes, edge == nil); edge != nil {
		r := n.requests.take()
		*r = request{began: n.now, counted: n.counting}
		n.start(r, edge, wanted)
	}
}

func (n *network) start(r *request, at *host, wanted *workload.Request) {
	first, pieces := n.firstPiece(wanted.Object), int32(n.piecesOf(wanted.Bytes))
	r.pieces, r.left = pieces, pieces
	for i := range pieces {
		v := n.visits.take()
		v.network, v.at, v.piece, v.asker, v.request, v.rules = n, at, &n.pieces[first+i], nil, r, nil
		v.route, v.field, v.hopLimit, v.repairs = fib.Route{}, ccn.Field{}, ccn.DefaultHopLimit, 0
		v.bytes = int32(min(wanted.Bytes-int64(i)*n.pieceSize, n.pieceSize))
		n.onInterest(v)
	}
}
