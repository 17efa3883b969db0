package control

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// LeaseTime is how long a lease outlasts its last renewal.
const LeaseTime = 5 * time.Second

// Lead takes or renews a lease for this node, and reports whether it has it.
func (c *Client) Lead(ctx context.Context, lease string) (bool, error) {
	if err := c.Err(); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	const bucket = "VIPEER_LEASES"
	leases, err := c.streams.KeyValue(ctx, bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		leases, err = c.streams.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket, TTL: LeaseTime, Replicas: c.replicas})
	}
	if err != nil {
		return false, err
	}
	// The read may be stale, but then the write fails.
	switch held, err := leases.Get(ctx, lease); {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		_, err = leases.Create(ctx, lease, []byte(c.self))
		return err == nil, nil
	case err != nil || string(held.Value()) != c.self:
		return false, err
	default:
		_, err = leases.Update(ctx, lease, []byte(c.self), held.Revision())
		return err == nil, err
	}
}
