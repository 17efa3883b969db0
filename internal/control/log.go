package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// attemptTime is how long one call to JetStream may take. A cluster that has lost
// a server leaves calls unanswered until it has a new leader.
const attemptTime = 2 * time.Second

func (l Log) subject() string { return "vipeer.log." + l.Name }

// persist tries until something works or ctx ends.
func (c *Client) persist(ctx context.Context, try func(context.Context) error) error {
	for began := time.Now(); ; {
		err := c.Err()
		if err == nil {
			attempt, cancel := context.WithTimeout(ctx, attemptTime)
			err = try(attempt)
			cancel()
		} else if time.Since(began) > attemptTime {
			return err
		}
		if refusal, final := errors.AsType[refusal](err); err == nil || final {
			return refusal.error
		} else if errors.Is(err, nats.ErrMaxPayload) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the control plane's store does not answer, as when its disk is full or a cluster has no majority: %w", err)
		case <-time.After(rand.N(100 * time.Millisecond)):
		}
	}
}

// A refusal is an error that trying again would not mend.
type refusal struct{ error }

// stream returns that of a log, which it makes or brings up to date if need be.
func (c *Client) stream(ctx context.Context, log Log) (jetstream.Stream, error) {
	// Without AllowDirect, reads go to the leader and are never stale.
	config := jetstream.StreamConfig{
		Name: "VIPEER_" + strings.ToUpper(log.Name), Subjects: []string{log.subject()}, MaxMsgs: log.Records, MaxBytes: log.Bytes, MaxAge: log.Age, Replicas: c.replicas,
	}
	stream, err := c.streams.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return c.streams.CreateStream(ctx, config)
	} else if err == nil && stream.CachedInfo().Config.MaxAge != log.Age {
		return c.streams.UpdateStream(ctx, config)
	}
	return stream, err
}

// last returns a log's stream and its last record, which is empty if there is none.
func (c *Client) last(ctx context.Context, log Log) (jetstream.Stream, *jetstream.RawStreamMsg, error) {
	stream, err := c.stream(ctx, log)
	if err != nil {
		return nil, nil, err
	}
	m, err := stream.GetLastMsgForSubject(ctx, log.subject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return stream, &jetstream.RawStreamMsg{}, nil
	}
	return stream, m, err
}

// Last implements Bus.
func (c *Client) Last(ctx context.Context, log Log) (record []byte, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		_, m, err := c.last(ctx, log)
		if err == nil {
			record = m.Data
		}
		return err
	})
	return record, err
}

// Append implements Bus.
func (c *Client) Append(ctx context.Context, log Log, next func([]byte) ([]byte, error)) error {
	var record []byte
	return c.persist(ctx, func(ctx context.Context) error {
		_, m, err := c.last(ctx, log)
		if err != nil || record != nil && bytes.Equal(m.Data, record) { // Only the acknowledgement was lost.
			return err
		}
		if record, err = next(m.Data); err != nil {
			return refusal{err}
		}
		_, err = c.streams.Publish(ctx, log.subject(), record, jetstream.WithExpectLastSequencePerSubject(m.Sequence))
		return err
	})
}

// Replay implements Bus.
func (c *Client) Replay(ctx context.Context, log Log, each func([]byte) error) error {
	stream, last, err := c.last(ctx, log)
	if err != nil || last.Sequence == 0 {
		return err
	}
	const small = 256 << 10
	about := stream.CachedInfo()
	replay := func(c *Client) error { return c.replay(ctx, about.Config.Name, last.Sequence, each) }
	if about.State.Bytes <= small {
		return replay(c)
	}
	return c.apart(replay)
}

// replay waits for the record that the leader has called the last. A replica may serve
// the records, and be behind.
func (c *Client) replay(ctx context.Context, stream string, last uint64, each func([]byte) error) error {
	var consumer jetstream.Consumer
	err := c.persist(ctx, func(ctx context.Context) (err error) {
		consumer, err = c.streams.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{InactiveThreshold: 30 * time.Second})
		return err
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(4 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		m, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		about, err := m.Metadata()
		if err = errors.Join(err, each(m.Data())); err != nil || about.Sequence.Stream >= last {
			return err
		}
	}
}

// Add adds a record to a log in which order does not matter. It may do so twice.
func (c *Client) Add(ctx context.Context, log Log, record []byte) error {
	return c.persist(ctx, func(ctx context.Context) error {
		_, err := c.streams.Publish(ctx, log.subject(), record, jetstream.WithRetryAttempts(0))
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			if _, cause := c.stream(ctx, log); cause != nil {
				return cause
			}
		}
		return err
	})
}
