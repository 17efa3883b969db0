package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/durable"
	"github.com/vipeer-cdn/vipeer/internal/purge"
	"github.com/vipeer-cdn/vipeer/internal/version"
)

const (
	drainsFile    = "drained.json"
	drainsVersion = 1
)

var drainLog = control.Log{Name: "drains", Records: 1, Bytes: -1}

// drains is the nodes that are out of service. The list with the higher number wins.
type drains struct {
	Version int      `json:"version"`
	Number  uint64   `json:"number"`
	Nodes   []string `json:"nodes"`
}

// DrainedNodes returns those that an operator has taken out of service.
func (a *Agent) DrainedNodes() []string { return a.drains.Load().Nodes }

// loadDrains lets a node stay drained when it restarts without its control plane.
func (a *Agent) loadDrains() {
	d := &drains{}
	if !a.loadJSON(drainsFile, d, func() int { return d.Version }, drainsVersion) {
		d = &drains{}
	}
	a.drains.Store(d)
}

func (a *Agent) adopt(d *drains) error {
	a.saving.Lock()
	defer a.saving.Unlock()
	old := a.drains.Load()
	if d.Number <= old.Number {
		return nil
	}
	a.drains.Store(d)
	a.Changed()
	if drained := slices.Contains(d.Nodes, a.Self); drained != slices.Contains(old.Nodes, a.Self) {
		a.Log.Info(map[bool]string{true: "drained", false: "back in service"}[drained])
	}
	if err := durable.Replace(filepath.Join(a.Dir, drainsFile), encode(d)); err != nil && len(a.Fleet().Control) == 0 {
		return fmt.Errorf("it is in force, but a restart would undo it: %w", err)
	}
	return nil
}

func (a *Agent) catchUpOnDrains(ctx context.Context) error {
	record, err := a.bus.Last(ctx, drainLog)
	if d := new(drains); err == nil && json.Unmarshal(record, d) == nil && a.checkFormat("the record of drains", d.Version, drainsVersion) == nil {
		return a.adopt(d)
	}
	return err
}

// A DrainRequest takes a node out of service, or puts it back.
type DrainRequest struct {
	Node string `json:"node"`
	Undo bool   `json:"undo,omitempty"`
	// Wait asks for progress until nobody needs the node any more.
	Wait bool `json:"wait,omitempty"`
}

// A DrainResult says which nodes know of a drain, and how busy the drained one is.
type DrainResult struct {
	Node    string    `json:"node"`
	Drained bool      `json:"drained"`
	Nodes   []Outcome `json:"nodes"`
	Load    *Load     `json:"load,omitempty"`
	Idle    bool      `json:"idle"`
}

// Drain carries out a request. It may call progress any number of times.
func (a *Agent) Drain(ctx context.Context, request DrainRequest, progress func(*DrainResult)) (*DrainResult, error) {
	switch err := a.ControlErr(); {
	case a.Fleet().Node(request.Node) == nil && (!request.Undo || !slices.Contains(a.DrainedNodes(), request.Node)):
		return nil, BadRequestf("the fleet has no node %.80q", request.Node)
	case request.Undo && request.Wait:
		return nil, BadRequestf("there is nothing to wait for when a drain is undone")
	case err != nil && (!errors.Is(err, errNoControl) || request.Node != a.Self): // Links spread a node's own drain.
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	nodes, err := a.changeDrains(ctx, request)
	if err != nil {
		return nil, err
	}
	result := &DrainResult{Node: request.Node, Drained: !request.Undo, Nodes: nodes}
	for began := time.Now(); request.Wait && !a.hasFallenIdle(ctx, result, time.Since(began)); {
		progress(result)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(500 * time.Millisecond):
		}
	}
	return result, nil
}

func (a *Agent) changeDrains(ctx context.Context, request DrainRequest) ([]Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTime)
	defer cancel()
	var next drains
	err := a.bus.Append(ctx, drainLog, func(record []byte) ([]byte, error) {
		var last drains
		if own := a.drains.Load(); json.Unmarshal(record, &last) != nil || own.Number > last.Number {
			last = *own
		} else if err := version.Check("the record of drains", last.Version, drainsVersion); err != nil {
			return nil, err
		}
		next = drains{drainsVersion, purge.NextNumber(last.Number, time.Now()), slices.Clone(last.Nodes)}
		if next.Nodes = slices.DeleteFunc(next.Nodes, func(name string) bool { return name == request.Node }); !request.Undo {
			next.Nodes = append(next.Nodes, request.Node)
		}
		return encode(next), nil
	})
	if err != nil {
		return nil, fmt.Errorf("the drain may not have been recorded; send it again: %w", err)
	}
	answers, _ := a.askAll(ctx, question{Drains: &next}, answerTime)
	outcomes := a.outcomes(answers)
	if len(a.Fleet().Control) == 0 {
		outcomes = slices.DeleteFunc(outcomes, func(o Outcome) bool { return o.Node != a.Self })
	}
	return outcomes, nil
}

// hasFallenIdle reports whether a node has served nothing for a steering interval,
// by when every player that can be steered has been told, or is down.
func (a *Agent) hasFallenIdle(ctx context.Context, result *DrainResult, waited time.Duration) bool {
	result.Load = nil
	if r, err := a.ask(ctx, result.Node, question{Report: true}, answerTime); err == nil && r.Report != nil {
		result.Load = &r.Report.Load
		result.Idle = min(r.Report.Idle, waited.Seconds()) >= time.Duration(a.Fleet().SteeringInterval).Seconds()
	} else {
		result.Idle = a.bus.Err() == nil && !a.present()[result.Node]
	}
	return result.Idle
}
