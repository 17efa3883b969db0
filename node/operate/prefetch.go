package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/node/forward"
)

const (
	objectsAtOnce = 8
	mostFaults    = 20
	// A node answers after fetchSlice, and is asked for the rest.
	fetchSlice = 500 * time.Millisecond
)

var errNoVideo = errors.New("this node carries no video; ask an edge, core, PoP or tracker")

// A PrefetchRequest fills the fleet with an object or, if that is a manifest, its title.
type PrefetchRequest struct {
	URL string `json:"url"`
	// Nodes each get a copy. Without any, each object goes to its home.
	Nodes []string `json:"nodes,omitempty"`
	Only  bool     `json:"only,omitempty"` // Not what a manifest names.
}

// A PrefetchResult counts copies: one for each object and node.
type PrefetchResult struct {
	Objects int   `json:"objects"`
	Stored  int   `json:"stored"`
	Failed  int   `json:"failed"`
	Bytes   int64 `json:"bytes"`
	// Elsewhere is the URLs in the manifests that lie under no origin.
	Elsewhere int      `json:"elsewhere"`
	Faults    []string `json:"faults,omitempty"` // The first few.
}

// Prefetch carries out a request. It calls progress from one goroutine at a time.
func (a *Agent) Prefetch(ctx context.Context, request PrefetchRequest, progress func(*PrefetchResult)) (*PrefetchResult, error) {
	names, result, err := a.toPrefetch(ctx, request)
	if err != nil {
		return nil, err
	}
	nodes := slices.Compact(slices.Sorted(slices.Values(request.Nodes)))
	if len(nodes) == 0 {
		nodes = []string{""}
	}
	result.Objects = len(names) * len(nodes)
	var mu sync.Mutex
	count := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
		progress(result)
	}
	var all errgroup.Group
	all.SetLimit(objectsAtOnce)
	for i := 0; i < len(names) && ctx.Err() == nil; i++ {
		all.Go(func() error {
			for _, node := range nodes { // In turn, so that the second finds the first's copy.
				err := a.store(ctx, node, names[i], func(part *fetchAnswer) { count(func() { result.Bytes += part.Bytes }) })
				count(func() { result.count(a.publicPath(names[i]), err) })
			}
			return nil
		})
	}
	_ = all.Wait()
	return result, ctx.Err()
}

func (r *PrefetchResult) count(path string, err error) {
	if err == nil {
		r.Stored++
	} else if r.Failed++; len(r.Faults) < mostFaults {
		r.Faults = append(r.Faults, fmt.Sprintf("%s: %v", path, err))
	}
}

func (a *Agent) toPrefetch(ctx context.Context, request PrefetchRequest) ([]ccn.Name, *PrefetchResult, error) {
	f := a.Fleet()
	for _, node := range request.Nodes {
		if n := f.Node(node); n == nil || !n.Caches() {
			return nil, nil, BadRequestf("the fleet has no edge, core or PoP named %.80q", node)
		}
	}
	name, err := newNamer(f).one(request.URL)
	switch {
	case err != nil:
		return nil, nil, err
	case a.Forwarder == nil:
		return nil, nil, errNoVideo
	case a.ControlErr() != nil && !slices.Equal(request.Nodes, []string{a.Self}):
		return nil, nil, fmt.Errorf("%w; this node alone can be filled, with `vipeer prefetch --via %s --node %[2]s`", a.ControlErr(), a.Self)
	case request.Only:
		return []ccn.Name{name}, &PrefetchResult{}, nil
	}
	title, err := a.readTitle(ctx, name)
	return title.names, &PrefetchResult{Elsewhere: title.elsewhere}, err
}

// store has a node, or else the object's home, store all of it.
func (a *Agent) store(ctx context.Context, node string, name ccn.Name, each func(*fetchAnswer)) error {
	if node == "" {
		// Where the strategy has no homes, all routes meet at the PoP.
		rules := a.Forwarder.Routes.Load()
		target := rules.FIB.Target(name)
		if !rules.Strategy.Homes {
			target.Home = target.PoP
		}
		node, _ = rules.FIB.Home(target)
	}
	for q := (fetchQuestion{Name: []byte(name)}); ; {
		r, err := a.ask(ctx, node, question{Fetch: &q}, 2*ccn.DefaultLifetime)
		if r.Fetched != nil {
			each(r.Fetched)
		}
		if err != nil || r.Fetched == nil || r.Fetched.Next == nil {
			return err
		}
		q = *r.Fetched.Next
	}
}

type fetchQuestion struct {
	Name    []byte      `json:"name"` // JSON's strings cannot hold every name.
	Chunk   int64       `json:"chunk"`
	Version ccn.Version `json:"version"`
}

type fetchAnswer struct {
	Bytes int64          `json:"bytes"`
	Next  *fetchQuestion `json:"next,omitempty"`
}

// fetch stores an object here, for a while.
func (a *Agent) fetch(ctx context.Context, q fetchQuestion) (*fetchAnswer, error) {
	if a.Forwarder == nil {
		return nil, errNoVideo
	}
	in, r, began := interest(ccn.Name(q.Name)), &fetchAnswer{}, time.Now()
	in.Chunk, in.Version, in.Keep = q.Chunk, q.Version, true
	var fault error
	err := a.Forwarder.Walk(in, func(number int64, size int, got forward.Result) bool {
		r.Bytes += int64(size)
		switch o := a.Forwarder.Store.FindVersion(in.Name, got.Head.Version); {
		case got.Head.Status != http.StatusOK:
			fault = forward.StatusError(got.Head.Status)
		case !httpcache.WorthKeeping(got.Head, time.Now()):
			fault = errors.New("the origin gives it no lifetime")
		case o == nil || !o.Holds(number, number+1):
			fault = fmt.Errorf("node %s has no room for it", a.Self)
		case time.Since(began) > fetchSlice && size == ccn.ChunkSize && !got.Head.EndsBefore(number+1):
			r.Next = &fetchQuestion{q.Name, number + 1, got.Head.Version}
		}
		fault = cmp.Or(fault, ctx.Err())
		return fault == nil && r.Next == nil
	})
	return r, cmp.Or(err, fault)
}

func interest(name ccn.Name) ccn.Interest {
	return ccn.Interest{Name: name, Until: ccn.ToEnd, HopLimit: ccn.DefaultHopLimit, Lifetime: ccn.DefaultLifetime}
}
