package player

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// patience is how long a download may bring nothing.
const patience = 10 * time.Second

var errSilent = fmt.Errorf("nothing came for %v", patience)

// A Download is one GET and what came of it.
type Download struct {
	URL   string
	Began time.Time
	Took  time.Duration
	Bytes int64
	Err   error
}

// Get asks for the first so many bytes at a URL, or with 0 for all, and has read
// take the body of a good response.
func Get(ctx context.Context, client *http.Client, url string, first int64, read func(io.Reader) error) (d Download) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body := &watched{silence: time.AfterFunc(patience, func() { cancel(errSilent) })}
	defer body.silence.Stop()
	d = Download{URL: url, Began: time.Now()}
	if err := body.get(ctx, client, url, first, read); err != nil {
		d.Err = fmt.Errorf("%s: %w", url, err)
	}
	d.Took, d.Bytes = time.Since(d.Began), body.bytes
	return d
}

// watched is a body that counts its bytes, and puts off a timer as they come.
type watched struct {
	body    io.Reader
	silence *time.Timer
	bytes   int64
}

func (w *watched) get(ctx context.Context, client *http.Client, url string, first int64, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	if first > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=0-%d", first-1))
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch w.body = response.Body; {
	case response.StatusCode == http.StatusOK && first > 0: // A server may ignore a range.
		w.body = io.LimitReader(w.body, first)
	case response.StatusCode != http.StatusOK && (response.StatusCode != http.StatusPartialContent || first == 0):
		return fmt.Errorf("the answer is %s", response.Status)
	}
	return read(w)
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	w.bytes += int64(n)
	w.silence.Reset(patience)
	return n, err
}

// Sleep reports whether a time has passed before the context ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
