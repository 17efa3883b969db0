// Package control is the control plane's transport: NATS with JetStream, embedded
// or outside. What the messages mean is up to its users.
//
//	vipeer.ask.NODE, vipeer.all   questions, each with its answer
//	vipeer.report.all, .trackers  what each node says of itself, again and again
//	vipeer.log.NAME               a log, in the stream VIPEER_NAME
//	vipeer.jobs.…                 the coordinator of jobs, and its workers
package control

import (
	"context"
	"errors"
	"time"
)

// ErrDown says that there is no connection to the control plane.
var ErrDown = errors.New("the control plane cannot be reached")

// A Log is a list of records that all nodes share. When it is full, the oldest go.
type Log struct {
	Name           string
	Records, Bytes int64         // Either may be -1.
	Age            time.Duration // Or 0.
}

// A Listener is what a node does with the messages for it.
type Listener interface {
	// Answer may be called for several questions at once.
	Answer(ctx context.Context, question []byte) []byte
	Hear(report []byte)
	// Connected says that the node may have missed messages until now.
	Connected()
}

// A Bus is one node's end of the control plane.
type Bus interface {
	// Err returns why it does not work now, or nil.
	Err() error
	// Append adds a record durably. next is given the last one, or nil, and is
	// called again if another node's record comes between.
	Append(ctx context.Context, log Log, next func(last []byte) ([]byte, error)) error
	// Last returns the last record, or nil.
	Last(ctx context.Context, log Log) ([]byte, error)
	// Replay goes through all records, oldest first.
	Replay(ctx context.Context, log Log, each func([]byte) error) error
	Ask(ctx context.Context, node string, question []byte) ([]byte, error)
	// AskAll passes on answers until there are enough, or ctx ends.
	AskAll(ctx context.Context, question []byte, each func(answer []byte) (enough bool)) error
	// Report reaches the trackers, or all nodes.
	Report(report []byte, toAll bool)
	Close()
}

// Alone is the Bus of a node that has no control plane. It reaches only that
// node, whose own memory stands in for the logs.
type Alone struct {
	Self     string
	Listener Listener
}

// Err implements Bus.
func (Alone) Err() error { return nil }

// Append implements Bus.
func (Alone) Append(_ context.Context, _ Log, next func([]byte) ([]byte, error)) error {
	_, err := next(nil)
	return err
}

// Last implements Bus.
func (Alone) Last(context.Context, Log) ([]byte, error) { return nil, nil }

// Replay implements Bus.
func (Alone) Replay(context.Context, Log, func([]byte) error) error { return nil }

// Ask implements Bus.
func (a Alone) Ask(ctx context.Context, node string, question []byte) ([]byte, error) {
	if node != a.Self {
		return nil, ErrDown
	}
	return a.Listener.Answer(ctx, question), nil
}

// AskAll implements Bus.
func (a Alone) AskAll(ctx context.Context, question []byte, each func([]byte) bool) error {
	each(a.Listener.Answer(ctx, question))
	return nil
}

// Report implements Bus.
func (Alone) Report([]byte, bool) {}

// Close implements Bus.
func (Alone) Close() {}
