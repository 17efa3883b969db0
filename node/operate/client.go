package operate

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/plan"
)

// A Client calls the API of one node.
type Client struct {
	Token string
	base  string
	http  *http.Client
}

// Dial finds a node to call among some admin addresses: the first that carries
// video and has its control plane, or else the best that answers. Without trust,
// calls are in the clear.
func Dial(ctx context.Context, addresses []string, trust *tls.Config) (*Client, error) {
	const stagger, patience = 100 * time.Millisecond, 3 * time.Second
	type probe struct {
		*Client
		report Report
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	transport, scheme := &http.Transport{TLSClientConfig: trust}, map[bool]string{true: "https://", false: "http://"}[trust != nil]
	probes, started := make(chan probe, len(addresses)), 0
	var best probe
	var faults []error
	for done := 0; done < len(addresses); {
		if started < len(addresses) {
			p := probe{Client: &Client{base: scheme + addresses[started] + APIPath, http: &http.Client{Transport: transport}}}
			started++
			go func() {
				ctx, cancel := context.WithTimeout(ctx, patience)
				defer cancel()
				p.err = p.call(ctx, "node", nil, decodeInto(&p.report))
				probes <- p
			}()
		}
		select {
		case <-time.After(stagger):
		case p := <-probes:
			switch done++; {
			case p.err != nil:
				faults = append(faults, p.err)
			case p.report.Control == "" && p.report.Carries:
				return p.Client, nil
			case best.Client == nil || best.report.Control != "" && (p.report.Control == "" || p.report.Carries && !best.report.Carries):
				best = p
			}
		}
	}
	if best.Client == nil {
		return nil, fmt.Errorf("no node answers at its admin address:\n%w", errors.Join(faults[:min(len(faults), 5)]...))
	}
	return best.Client, nil
}

// Close closes idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func decodeInto(result any) func(*json.Decoder) error {
	return func(d *json.Decoder) error { return d.Decode(result) }
}

func (c *Client) call(ctx context.Context, name string, request any, read func(*json.Decoder) error) error {
	return c.Stream(ctx, name, request, func(body io.Reader) error { return read(json.NewDecoder(body)) })
}

// Stream is Call for a result that is not JSON. A request of bytes goes as it is.
func (c *Client) Stream(ctx context.Context, name string, request any, read func(io.Reader) error) error {
	method, body := http.MethodGet, io.Reader(nil)
	if raw, isRaw := request.([]byte); isRaw {
		method, body = http.MethodPost, bytes.NewReader(raw)
	} else if request != nil {
		method, body = http.MethodPost, bytes.NewReader(encode(request))
	}
	r, err := http.NewRequestWithContext(ctx, method, c.base+name, body)
	if err != nil {
		return err
	} else if r.ContentLength > MostRequestBytes {
		return fmt.Errorf("the request is larger than %d MiB, which is the limit; split it", MostRequestBytes>>20)
	} else if request != nil {
		r.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.http.Do(r)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s: %w", r.URL.Host, failure.Err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	var refusal line[any]
	if json.NewDecoder(response.Body).Decode(&refusal) != nil || refusal.Error == "" {
		return fmt.Errorf("%s answered %s", r.URL.Host, response.Status)
	}
	return &RefusalError{response.StatusCode, refusal.Error}
}

// A RefusalError is what a node has answered in place of a result.
type RefusalError struct {
	Status int
	Reason string
}

func (e *RefusalError) Error() string { return e.Reason }

// Call makes a call by its name: GET for a nil request, and else POST.
func Call[T any](ctx context.Context, c *Client, name string, request any) (*T, error) {
	r := new(T)
	return r, c.call(ctx, name, request, decodeInto(r))
}

func resultWithProgress[T any](ctx context.Context, c *Client, name string, request any, progress func(*T)) (r *T, err error) {
	err = c.call(ctx, name, request, func(lines *json.Decoder) error {
		for r == nil {
			var l line[T]
			if err := lines.Decode(&l); err != nil {
				return fmt.Errorf("the node broke off: %w", err)
			} else if l.Error != "" {
				return errors.New(l.Error)
			} else if r = l.Result; l.Progress != nil {
				progress(l.Progress)
			}
		}
		return nil
	})
	return r, err
}

// Node is Agent.Report.
func (c *Client) Node(ctx context.Context) (*Report, error) {
	return Call[Report](ctx, c, "node", nil)
}

// Status is Agent.Status.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	return Call[Status](ctx, c, "status", nil)
}

// Explain is Agent.Explain.
func (c *Client) Explain(ctx context.Context, target, viewer, edge string) (*Explanation, error) {
	return Call[Explanation](ctx, c, "explain?"+url.Values{"url": {target}, "viewer": {viewer}, "edge": {edge}}.Encode(), nil)
}

// Reload is Agent.ReloadAll.
func (c *Client) Reload(ctx context.Context) (*ReloadResult, error) {
	return Call[ReloadResult](ctx, c, "reload", struct{}{})
}

// Purge is Agent.Purge.
func (c *Client) Purge(ctx context.Context, request PurgeRequest) (*PurgeResult, error) {
	return Call[PurgeResult](ctx, c, "purge", request)
}

// Drain is Agent.Drain.
func (c *Client) Drain(ctx context.Context, request DrainRequest, progress func(*DrainResult)) (*DrainResult, error) {
	return resultWithProgress(ctx, c, "drain", request, progress)
}

// Prefetch is Agent.Prefetch.
func (c *Client) Prefetch(ctx context.Context, request PrefetchRequest, progress func(*PrefetchResult)) (*PrefetchResult, error) {
	return resultWithProgress(ctx, c, "prefetch", request, progress)
}

// PlanStatus is Agent.PlanStatus.
func (c *Client) PlanStatus(ctx context.Context) (*PlanStatus, error) {
	return Call[PlanStatus](ctx, c, "plan", nil)
}

// Make is Agent.Make.
func (c *Client) Make(ctx context.Context, request MakeRequest, progress func(*Preview)) (*Preview, error) {
	return resultWithProgress(ctx, c, "plan", request, progress)
}

// Apply is Agent.Apply.
func (c *Client) Apply(ctx context.Context, request ApplyRequest) (*ApplyResult, error) {
	return Call[ApplyResult](ctx, c, "plan/apply", request)
}

// Announce is Agent.Announce.
func (c *Client) Announce(ctx context.Context, request AnnounceRequest) (*plan.Announcement, error) {
	return Call[plan.Announcement](ctx, c, "plan/announce", request)
}

// Import is Agent.Import.
func (c *Client) Import(ctx context.Context, views plan.Views) (*ImportResult, error) {
	return Call[ImportResult](ctx, c, "views", views)
}
