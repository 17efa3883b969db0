package control

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Bucket holds blobs: what is too large for a message. Keep each to a few MiB, as it
// is in memory and on its way all at once.
type Bucket struct {
	Name  string
	Bytes int64         // Or 0.
	Age   time.Duration // Or 0.
}

// These say that a blob is not there, and that there is no room for one.
var (
	ErrNoBlob = errors.New("the control plane no longer has it")
	ErrFull   = errors.New("the control plane has no room for more")
)

// The codes of JetStream's errors for a message that is not stored, and for a server that cannot set a stream's room aside.
const notStored, noStorage jetstream.ErrorCode = 10077, 10047

func (c *Client) withBlobs(ctx context.Context, b Bucket, do func(context.Context, jetstream.ObjectStore) error) error {
	patience := 2 * attemptTime
	return c.persist(ctx, func(attempt context.Context) error {
		blobs, err := c.streams.ObjectStore(attempt, b.Name)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			blobs, err = c.streams.CreateObjectStore(attempt, jetstream.ObjectStoreConfig{Bucket: b.Name, MaxBytes: b.Bytes, TTL: b.Age, Replicas: c.replicas})
		}
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if err = do(ctx, blobs); ctx.Err() != nil {
				patience *= 2 // The link may be slow, if it was not a server that died.
			}
		}
		switch refused, _ := errors.AsType[*jetstream.APIError](err); {
		case errors.Is(err, jetstream.ErrObjectNotFound):
			return refusal{ErrNoBlob}
		case refused != nil && (refused.ErrorCode == notStored && strings.Contains(refused.Description, "maximum") || refused.ErrorCode == noStorage):
			return refusal{errors.Join(ErrFull, err)}
		}
		return err
	})
}

// PutBlob stores one.
func (c *Client) PutBlob(ctx context.Context, b Bucket, name string, blob []byte) error {
	// Each chunk waits for the disk, so they are as large as messages can safely be.
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(min(len(blob)+1, 512<<10))}}
	return c.withBlobs(ctx, b, func(ctx context.Context, blobs jetstream.ObjectStore) error {
		_, err := blobs.Put(ctx, meta, bytes.NewReader(blob))
		return err
	})
}

// Blob returns one. In a cluster, one that has only just been stored may not be found.
func (c *Client) Blob(ctx context.Context, b Bucket, name string) (blob []byte, _ error) {
	err := c.withBlobs(ctx, b, func(ctx context.Context, blobs jetstream.ObjectStore) (err error) {
		blob, err = blobs.GetBytes(ctx, name)
		return err
	})
	return blob, err
}

// SweepBlobs removes the blobs that are of no more use.
func (c *Client) SweepBlobs(ctx context.Context, b Bucket, useless func(name string, stored time.Time) bool) error {
	var all []*jetstream.ObjectInfo
	err := c.withBlobs(ctx, b, func(ctx context.Context, blobs jetstream.ObjectStore) (err error) {
		if all, err = blobs.List(ctx); errors.Is(err, jetstream.ErrNoObjectsFound) {
			return nil
		}
		return err
	})
	for _, o := range all {
		if err == nil && useless(o.Name, o.ModTime) {
			err = c.persist(ctx, func(ctx context.Context) error { return c.removeBlob(ctx, o) })
		}
	}
	return err
}

// removeBlob purges the subjects that the object store's specification gives it.
// Delete would leave a marker, which every later List would have to read.
func (c *Client) removeBlob(ctx context.Context, o *jetstream.ObjectInfo) error {
	stream, err := c.streams.Stream(ctx, "OBJ_"+o.Bucket)
	for _, subject := range []string{".C." + o.NUID, ".M." + base64.URLEncoding.EncodeToString([]byte(o.Name))} {
		if err == nil {
			err = stream.Purge(ctx, jetstream.WithPurgeSubject("$O."+o.Bucket+subject))
		}
	}
	return err
}
