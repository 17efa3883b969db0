package operate

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/accesslog"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// What a LogsRequest leaves out.
const (
	DefaultLogSpan  = time.Hour
	DefaultLogLines = 1000
	DefaultSlow     = time.Second
)

const (
	searchTime   = 20 * time.Second
	mostLogLines = 10_000
	// A node's lines leave room for its summary in the 1 MiB of a NATS message. In a
	// large fleet each has its share of what one node can gather.
	mostNodeLogBytes, mostLogBytes = 768 << 10, 16 << 20
	longestSession                 = 256
)

// A LogsRequest asks for the requests that have all that it gives of Viewer, Session and ID.
type LogsRequest struct {
	Viewer  string `json:"viewer,omitempty"`  // An address or a prefix.
	Session string `json:"session,omitempty"` // CMCD's sid.
	ID      string `json:"id,omitempty"`      // X-Request-ID.
	// From and Until are Unix seconds. Since counts back from Until, which is now if left out.
	From     int64          `json:"from,omitempty"`
	Until    int64          `json:"until,omitempty"`
	Since    fleet.Duration `json:"since,omitempty"`
	Slow     fleet.Duration `json:"slow,omitempty"`
	Problems bool           `json:"problems,omitempty"`
	Limit    int            `json:"limit,omitempty"`
}

// A LogsResult is what the fleet's access logs have for a LogsRequest.
type LogsResult struct {
	Query accesslog.Query `json:"query"`
	accesslog.Found
	// Nodes are those that carry video. One whose log was searched is done, and its
	// notes say why it may have had more.
	Nodes []Outcome `json:"nodes"`
}

var requestID = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (r LogsRequest) query(now time.Time) (accesslog.Query, error) {
	q := accesslog.Query{
		Session: r.Session, ID: strings.ToLower(r.ID), Until: now.UTC(), Problems: r.Problems,
		Slow: cmp.Or(time.Duration(r.Slow), DefaultSlow), MostLines: cmp.Or(r.Limit, DefaultLogLines),
	}
	if r.Until != 0 {
		q.Until = time.Unix(r.Until, 0).UTC()
	}
	if q.From = q.Until.Add(-cmp.Or(time.Duration(r.Since), DefaultLogSpan)); r.From != 0 {
		q.From = time.Unix(r.From, 0).UTC()
	}
	var viewer fleet.Prefix
	switch {
	case r.Viewer == "" && r.Session == "" && r.ID == "":
		return q, BadRequestf("say whose requests to find: give a viewer, a session or an id")
	case r.Viewer != "" && viewer.UnmarshalText([]byte(r.Viewer)) != nil:
		return q, BadRequestf("the viewer %.80q is no IP address or prefix; write one as in 198.51.100.7 or 2001:db8:1::/56", r.Viewer)
	case r.ID != "" && !requestID.MatchString(q.ID):
		return q, BadRequestf("the id %.80q is not 16 hexadecimal digits; copy it from a response's X-Request-ID", r.ID)
	case len(r.Session) > longestSession:
		return q, BadRequestf("the session is longer than %d bytes; give the value of the player's CMCD key sid", longestSession)
	case r.From != 0 && r.Since != 0:
		return q, BadRequestf("from and since both say where the span starts; give one")
	case min(r.From, r.Until) < 0 || max(r.From, r.Until) > 1<<36:
		return q, BadRequestf("from and until must be after 1970, and in seconds if they are numbers")
	case !q.From.Before(q.Until):
		return q, BadRequestf("the span from %s until %s is empty; a time without a zone is in UTC", accesslog.Stamp(q.From), accesslog.Stamp(q.Until))
	case q.MostLines < 1 || q.MostLines > mostLogLines:
		return q, BadRequestf("the limit must be from 1 to %d lines, not %d", mostLogLines, r.Limit)
	}
	q.Viewer = viewer.Prefix
	return q, nil
}

// searchLog is one node's part in Logs.
func (a *Agent) searchLog(ctx context.Context, q accesslog.Query) (*accesslog.Found, []string, error) {
	if a.Access == nil {
		return nil, nil, errors.New("it keeps no access log; give it an access_log")
	}
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	return a.Access.Search(ctx, a.Self, q)
}

// Logs has every node search its access log, and merges what they find.
func (a *Agent) Logs(ctx context.Context, request LogsRequest) (*LogsResult, error) {
	q, err := request.query(time.Now())
	if err != nil {
		return nil, err
	}
	f := a.Fleet()
	logging := slices.DeleteFunc(f.Names(), func(name string) bool { return f.Node(name).AccessLog == "" })
	q.MostBytes = min(mostNodeLogBytes, mostLogBytes/max(1, len(logging)))

	answers, silence := map[string]answer{}, "it does not answer"
	if err = a.ControlErr(); err == nil {
		answers, err = a.askAll(ctx, question{Logs: &q}, searchTime+answerTime)
	}
	if err != nil { // A complaint may well be about the time when the control plane failed.
		own := answer{}
		if own.Found, own.Notes, err = a.searchLog(ctx, q); err != nil {
			own.Error = err.Error()
		}
		answers[a.Self], silence = own, "there is no control plane to ask it through; call it with --via"
	}

	r := &LogsResult{Query: q, Lines: []accesslog.Line{}}
	for _, o := range a.outcomes(answers) {
		if n := f.Node(o.Node); n == nil || !n.Fetches() {
			continue
		}
		if found := answers[o.Node].Found; found != nil {
			r.Merge(found)
		} else if o.State == Pending {
			o.Error = silence
		}
		r.Nodes = append(r.Nodes, o)
	}
	r.Trim(q.MostLines, mostLogBytes)
	return r, nil
}

// Logs is Agent.Logs.
func (c *Client) Logs(ctx context.Context, request LogsRequest) (*LogsResult, error) {
	return Call[LogsResult](ctx, c, "logs", request)
}
