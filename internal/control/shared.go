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

func (c *Client) withBlobs(ctx context.Context, do func(context.Context, jetstream.ObjectStore) error) error {
	const bucket, transferTime = "VIPEER_BLOBS", time.Minute
	return c.persist(ctx, func(attempt context.Context) error {
		blobs, err := c.streams.ObjectStore(attempt, bucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			blobs, err = c.streams.CreateObjectStore(attempt, jetstream.ObjectStoreConfig{Bucket: bucket, Replicas: c.replicas})
		}
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, transferTime)
		defer cancel()
		if err = do(ctx, blobs); errors.Is(err, jetstream.ErrObjectNotFound) {
			return refusal{ErrNoBlob}
		}
		return err
	})
}

// ErrNoBlob says that a blob is not there.
var ErrNoBlob = errors.New("the control plane no longer has it")

// PutBlob stores what is too large for a message.
func (c *Client) PutBlob(ctx context.Context, name string, blob []byte) error {
	return c.withBlobs(ctx, func(ctx context.Context, blobs jetstream.ObjectStore) error {
		_, err := blobs.PutBytes(ctx, name, blob)
		return err
	})
}

// Blob returns one.
func (c *Client) Blob(ctx context.Context, name string) (blob []byte, _ error) {
	err := c.withBlobs(ctx, func(ctx context.Context, blobs jetstream.ObjectStore) (err error) {
		blob, err = blobs.GetBytes(ctx, name)
		return err
	})
	return blob, err
}

// DeleteBlob removes one.
func (c *Client) DeleteBlob(ctx context.Context, name string) error {
	return c.withBlobs(ctx, func(ctx context.Context, blobs jetstream.ObjectStore) error { return blobs.Delete(ctx, name) })
}

// Add adds a record to a log in which order does not matter. It may do so twice.
func (c *Client) Add(ctx context.Context, log Log, record []byte) error {
	return c.persist(ctx, func(ctx context.Context) error {
		_, err := c.streams.Publish(ctx, log.subject(), record, jetstream.WithRetryAttempts(0))
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			_, _ = c.stream(ctx, log)
		}
		return err
	})
}
