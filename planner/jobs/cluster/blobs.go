package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
)

const (
	// A blob is stored in pieces, each of which is named by a dot and its number.
	pieceBytes  = 4 << 20
	inputPrefix = "in/"
	// storeTime is how long JetStream is waited for. It lets a cluster elect a leader.
	storeTime = time.Minute
	// An input that no job has taken up in unclaimedTime is swept.
	unclaimedTime = 6 * time.Hour
)

var bucket = control.Bucket{Name: "VIPEER_JOB_DATA", Bytes: 4 << 30, Age: 7 * 24 * time.Hour}

var errNoData = errors.New("the job's data is no longer stored; it is kept for 7 days")

// transfer goes on trying while the connection is down, or a replica may be behind.
func (s *Service) transfer(ctx context.Context, try func(context.Context, *control.Client) error) error {
	const replicated = 3 * time.Second
	bulk, err := s.bulk()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*storeTime)
	defer cancel()
	for began := time.Now(); ; {
		switch err := try(ctx, bulk); {
		case errors.Is(err, control.ErrFull):
			return fmt.Errorf("%w; jobs and their results have %d GiB together", err, bucket.Bytes>>30)
		case errors.Is(err, control.ErrNoBlob) && time.Since(began) > replicated:
			return errNoData
		case err == nil || time.Since(began) > storeTime || !pause(ctx, 50*time.Millisecond):
			return err
		}
	}
}

func (s *Service) put(ctx context.Context, name string, stored io.Reader, size int64) error {
	buffer := make([]byte, min(size, pieceBytes))
	for i := int64(0); i*pieceBytes < size; i++ {
		piece := buffer[:min(size-i*pieceBytes, pieceBytes)]
		if _, err := io.ReadFull(stored, piece); err != nil {
			return err
		}
		if err := s.transfer(ctx, func(ctx context.Context, c *control.Client) error {
			return c.PutBlob(ctx, bucket, fmt.Sprint(name, ".", i), piece)
		}); err != nil {
			return err
		}
	}
	return nil
}

// A download reads a blob as it is stored, a piece at a time.
type download struct {
	*Service
	ctx   context.Context
	blob  jobs.Blob
	next  int64
	piece bytes.Reader
}

func (s *Service) opener(ctx context.Context) jobs.Opener {
	return func(b jobs.Blob) (io.ReadCloser, error) {
		return io.NopCloser(&download{Service: s, ctx: ctx, blob: b}), nil
	}
}

func (d *download) Read(b []byte) (int, error) {
	if d.piece.Len() == 0 && d.next*pieceBytes < d.blob.Stored {
		if err := d.transfer(d.ctx, func(ctx context.Context, c *control.Client) error {
			piece, err := c.Blob(ctx, bucket, fmt.Sprint(d.blob.Name, ".", d.next))
			d.piece.Reset(piece)
			return err
		}); err != nil {
			return 0, err
		}
		d.next++
	}
	return d.piece.Read(b)
}

// keepSweeping removes what ended stages, lost attempts and forgotten jobs have left.
func (c *coordinator) keepSweeping() {
	for {
		var useless func(string, time.Time) bool
		if c.inTurn(func() { useless = c.useless() }) == nil {
			_ = c.bus.SweepBlobs(c.ctx, bucket, useless) // The next sweep tries again.
		}
		pause(c.ctx, 2*time.Second)
		select {
		case <-c.ctx.Done():
			return
		case <-c.stale:
		case <-time.After(time.Hour):
		}
	}
}

// useless judges by the jobs as they are now. What that condemns, no later job or stage can need.
func (c *coordinator) useless() func(name string, stored time.Time) bool {
	needed, stages, latest := map[string]bool{}, map[int]int{}, c.latest
	for id, r := range c.jobs {
		blobs := r.Result
		if !r.Over() {
			stages[id], blobs = r.Stage, slices.Concat(r.Spec.Input, r.Current.Side, slices.Concat(r.Current.Inputs...))
		}
		for _, b := range slices.Concat(r.Spec.Input, blobs) {
			needed[b.Name] = needed[b.Name] || !r.Over() || !strings.HasPrefix(b.Name, inputPrefix)
		}
	}
	return func(piece string, stored time.Time) bool {
		need, named := needed[strings.TrimSuffix(piece, path.Ext(piece))]
		job, stage, made := stageOf(piece)
		if present, unfinished := stages[job]; made && !named {
			return job <= latest && (!unfinished || stage < present)
		}
		return !need && (named || time.Since(stored) > unclaimedTime)
	}
}
