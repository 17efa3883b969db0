package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/accesslog"
	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/internal/version"
)

// A question has its format, and one other field.
type question struct {
	Format  int             `json:"format"`
	Report  bool            `json:"report,omitempty"`
	Reload  bool            `json:"reload,omitempty"`
	Purge   []byte          `json:"purge,omitempty"`
	Drains  *drains         `json:"drains,omitempty"`
	Fetch   *fetchQuestion  `json:"fetch,omitempty"`
	Explain *explainRequest `json:"explain,omitempty"`
	Plans   *plan.State     `json:"plans,omitempty"`
	Make    *MakeRequest    `json:"make,omitempty"`
	Read    *ReadRequest    `json:"read,omitempty"`

	Logs        *accesslog.Query `json:"logs,omitempty"`
	Revoke      []byte           `json:"revoke,omitempty"`
	Revocations bool             `json:"revocations,omitempty"`
	Traffic     *trafficQuestion `json:"traffic,omitempty"`
}

type answer struct {
	Format  int          `json:"format"`
	Node    string       `json:"node"`
	Error   string       `json:"error,omitempty"`
	Refused bool         `json:"refused,omitempty"` // Asking again would not help.
	Notes   []string     `json:"notes,omitempty"`
	Report  *Report      `json:"report,omitempty"`
	Fetched *fetchAnswer `json:"fetched,omitempty"`
	Knows   *knowledge   `json:"knows,omitempty"`
	Preview *Preview     `json:"preview,omitempty"`
	Title   *plan.Title  `json:"title,omitempty"`

	Found       *accesslog.Found `json:"found,omitempty"`
	Revocations []byte           `json:"revocations,omitempty"`
	Traffic     *trafficAnswer   `json:"traffic,omitempty"`
}

// Answer implements control.Listener.
func (a *Agent) Answer(ctx context.Context, text []byte) []byte {
	<-a.ready
	r := answer{Format: messageFormat, Node: a.Self}
	q, err := readQuestion(text)
	switch {
	case err != nil:
	case q.Report:
		r.Report = new(a.Report())
	case q.Reload:
		r.Notes, err = a.Reload()
	case q.Purge != nil:
		err = a.applyPurge(ctx, q.Purge)
	case q.Drains != nil:
		err = a.adopt(q.Drains)
	case q.Fetch != nil:
		r.Fetched, err = a.fetch(ctx, *q.Fetch)
	case q.Explain != nil:
		r.Knows = a.knowledge(*q.Explain)
	case q.Plans != nil:
		err = a.adoptPlans(ctx, q.Plans)
	case q.Make != nil:
		r.Preview, err = a.make(ctx, *q.Make)
	case q.Logs != nil:
		r.Found, r.Notes, err = a.searchLog(ctx, *q.Logs)
	case q.Traffic != nil:
		r.Traffic = a.traffic(*q.Traffic)
	case q.Read != nil:
		r.Title, err = a.readContents(ctx, *q.Read)
	case q.Revoke != nil:
		err = a.Keys.Adopt(q.Revoke)
	case q.Revocations:
		r.Revocations, _ = a.Keys.Revocations()
	default:
		err = fmt.Errorf("vipeer %s does not know that question; upgrade node %s", version.Number(), a.Self)
	}
	if err != nil {
		_, r.Refused = errors.AsType[badRequest](err)
		r.Error = err.Error()
	}
	if text = encode(r); len(text) > control.MostMessage { // NATS would drop it, and the asker wait in vain.
		return encode(answer{Format: messageFormat, Node: a.Self, Error: fmt.Sprintf("the answer of node %s is over %d MiB; ask for less", a.Self, control.MostMessage>>20)})
	}
	return text
}

func encode(message any) []byte {
	text, _ := json.Marshal(message) // Our messages hold nothing that it refuses.
	return text
}

func (a *Agent) ask(ctx context.Context, node string, q question, patience time.Duration) (r answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	text, err := a.bus.Ask(ctx, node, q.encode())
	if err == nil {
		r, err = readAnswer(text)
	}
	if err == nil && r.Error != "" {
		err = errors.New(r.Error)
	}
	return r, err
}

// askAll returns the answers by node. It waits only for those that seem to be there.
func (a *Agent) askAll(ctx context.Context, q question, patience time.Duration) (map[string]answer, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var mu sync.Mutex
	answers, awaited := map[string]answer{}, a.present()
	await := func(change func()) (enough bool) {
		mu.Lock()
		defer mu.Unlock()
		change()
		return len(awaited) == 0
	}
	go func() { // A node that has only just died is waited for until that shows.
		defer cancel()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(100 * time.Millisecond):
			}
			present := a.present()
			if await(func() { maps.DeleteFunc(awaited, func(name string, _ bool) bool { return !present[name] }) }) {
				return
			}
		}
	}()
	err := a.bus.AskAll(ctx, q.encode(), func(text []byte) bool {
		r, err := readAnswer(text)
		if err != nil {
			return false
		}
		answers[r.Node] = r
		return await(func() { delete(awaited, r.Node) })
	})
	return answers, err
}

// An Outcome is what one node made of an order.
type Outcome struct {
	Node string `json:"node"`
	// State is "done", "failed", or "pending" for a node that did not answer.
	State string   `json:"state"`
	Error string   `json:"error,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// The states of an Outcome.
const (
	Done    = "done"
	Failed  = "failed"
	Pending = "pending"
)

func (a *Agent) outcomes(answers map[string]answer) (all []Outcome) {
	for _, name := range a.Fleet().Names() {
		r, answered := answers[name]
		o := Outcome{Node: name, State: Done, Error: r.Error, Notes: r.Notes}
		if !answered {
			o.State = Pending
		} else if r.Error != "" {
			o.State = Failed
		}
		all = append(all, o)
	}
	return all
}

// ReloadAll has every node read its fleet file again.
func (a *Agent) ReloadAll(ctx context.Context) ([]Outcome, error) {
	if err := a.ControlErr(); err != nil {
		return nil, errors.Join(err, errors.New("a node also reloads at SIGHUP"))
	}
	before := a.Fleet()
	answers, err := a.askAll(ctx, question{Reload: true}, 15*time.Second)
	for _, name := range a.Fleet().Names() { // Those who join were not waited for.
		if _, answered := answers[name]; !answered && before.Node(name) == nil {
			if r, _ := a.ask(ctx, name, question{Reload: true}, answerTime); r.Node != "" {
				answers[name] = r
			}
		}
	}
	return a.outcomes(answers), err
}
