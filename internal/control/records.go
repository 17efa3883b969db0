package control

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// A Table names records that are changed by compare-and-set.
type Table string

// A Record is a value, and the revision that a change of it must name.
type Record struct {
	Value    []byte
	Revision uint64 // 0 for one that is not stored.
}

// ErrChanged says that a record is not at the revision that was named.
var ErrChanged = errors.New("another node has changed the record")

func (c *Client) withTable(ctx context.Context, t Table, do func(context.Context, jetstream.KeyValue) error) error {
	return c.persist(ctx, func(ctx context.Context) error {
		table, err := c.streams.KeyValue(ctx, string(t))
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			table, err = c.streams.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: string(t), Replicas: c.replicas})
		}
		if err != nil {
			return err
		}
		return do(ctx, table)
	})
}

// Records returns all that were ever acknowledged, by their keys.
func (c *Client) Records(ctx context.Context, t Table) (all map[string]Record, _ error) {
	err := c.withTable(ctx, t, func(ctx context.Context, table jetstream.KeyValue) error {
		// A replica may serve the records, and be behind. Only the leader says where they end.
		status, err := table.Status(ctx)
		if err != nil {
			return err
		}
		watcher, err := table.WatchAll(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = watcher.Stop() }()
		all = map[string]Record{}
		for last := status.(*jetstream.KeyValueBucketStatus).StreamInfo().State.LastSeq; last > 0; {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case entry, open := <-watcher.Updates():
				if !open {
					return ErrDown
				} else if entry == nil && c.replicas == 1 { // None is behind, and the disk may have lost the last record.
					return nil
				} else if entry == nil {
					continue
				} else if all[entry.Key()] = (Record{entry.Value(), entry.Revision()}); entry.Revision() >= last {
					last = 0
				}
			}
		}
		return nil
	})
	return all, err
}

// Swap stores a record's value if the record is still at its revision, and returns the
// next. After ErrChanged, it may have been this very call that changed it.
func (c *Client) Swap(ctx context.Context, t Table, key string, r Record) (revision uint64, _ error) {
	err := c.withTable(ctx, t, func(ctx context.Context, table jetstream.KeyValue) (err error) {
		if revision, err = table.Update(ctx, key, r.Value, r.Revision); errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return refusal{ErrChanged}
		}
		return err
	})
	return revision, err
}
