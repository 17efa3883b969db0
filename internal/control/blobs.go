package control

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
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

// PutBlob stores one, under a name that has not been used.
//
// The object store's own Put reads every chunk into one buffer, and sends that again for
// a chunk that found no leader. It then reports success for a blob that is damaged.
func (c *Client) PutBlob(ctx context.Context, b Bucket, name string, blob []byte) error {
	digest := sha256.New()
	digest.Write(blob)
	info := jetstream.ObjectInfo{Name: name, Bucket: b.Name, Size: uint64(len(blob)), Digest: jetstream.GetObjectDigestValue(digest)}
	var failed []string
	err := c.withBlobs(ctx, b, func(ctx context.Context, _ jetstream.ObjectStore) error {
		info.NUID = rand.Text()
		err := c.publishBlob(ctx, info, blob)
		if err != nil {
			failed = append(failed, chunkSubject(&info))
		}
		return err
	})
	if len(failed) > 0 { // No sweep would find these chunks.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTime)
		defer cancel()
		_ = c.purgeSubjects(ctx, b.Name, failed...)
	}
	return err
}

// publishBlob stores the chunks, each after the one before, and then what makes them a blob.
func (c *Client) publishBlob(ctx context.Context, info jetstream.ObjectInfo, blob []byte) error {
	// Each chunk waits for the disk, so they are as large as messages can safely be.
	for chunk := range slices.Chunk(blob, 512<<10) {
		if _, err := c.streams.Publish(ctx, chunkSubject(&info), chunk); err != nil {
			return err
		}
		info.Chunks++
	}
	meta := nats.NewMsg(metaSubject(&info))
	meta.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	meta.Data, _ = json.Marshal(info) // It holds nothing that is refused.
	_, err := c.streams.PublishMsg(ctx, meta)
	return err
}

// Blob returns one. In a cluster, one that has only just been stored may not be found.
func (c *Client) Blob(ctx context.Context, b Bucket, name string) (blob []byte, _ error) {
	err := c.apart(func(c *Client) error {
		return c.withBlobs(ctx, b, func(ctx context.Context, blobs jetstream.ObjectStore) (err error) {
			blob, err = blobs.GetBytes(ctx, name)
			return err
		})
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

// removeBlob purges its subjects. Delete would leave a marker, which every later List would have to read.
func (c *Client) removeBlob(ctx context.Context, o *jetstream.ObjectInfo) error {
	return c.purgeSubjects(ctx, o.Bucket, chunkSubject(o), metaSubject(o))
}

func (c *Client) purgeSubjects(ctx context.Context, bucket string, subjects ...string) error {
	stream, err := c.streams.Stream(ctx, "OBJ_"+bucket)
	for _, subject := range subjects {
		if err == nil {
			err = stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
		}
	}
	return err
}

// These are the subjects that the object store's specification gives a blob.

func chunkSubject(o *jetstream.ObjectInfo) string { return "$O." + o.Bucket + ".C." + o.NUID }

func metaSubject(o *jetstream.ObjectInfo) string {
	return "$O." + o.Bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(o.Name))
}
