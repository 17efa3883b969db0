//go:build linux

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"
)

// An origin serves any number of objects of each size it has been stocked
// with. Those of one size share a file of random bytes, which goes out by
// sendfile and so leaves most of the core to the load.
type origin struct {
	addr     string
	dir      string
	requests atomic.Int64
	sent     atomic.Int64 // The sizes of the objects that were asked for.
	server   http.Server
	served   chan error
}

func startOrigin(dir string) (*origin, error) {
	l, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return nil, err
	}
	o := &origin{addr: l.Addr().String(), dir: dir, served: make(chan error, 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{size}/{name}", o.serveObject)
	mux.HandleFunc("GET /{size}/objects/{name}/video.mp4", o.serveObject) // As a trace names them.
	mux.HandleFunc("GET /titles/{title}/{name}", serveManifest)
	o.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		mux.ServeHTTP(w, r)
	})
	go func() { o.served <- o.server.Serve(l) }()
	return o, nil
}

func (o *origin) url() string { return "http://" + o.addr + "/" }

func (o *origin) bodyPath(size byteSize) string {
	return filepath.Join(o.dir, fmt.Sprintf("body-%d", size))
}

// stock makes objects of a size available, and returns the paths of count of them.
func (o *origin) stock(size byteSize, count int) ([]string, error) {
	paths := make([]string, count)
	for i := range paths {
		// Names in no sequence give a prefetcher nothing to guess.
		paths[i] = fmt.Sprintf("/%d/%s.m4s", size, rand.Text())
	}
	if _, err := os.Stat(o.bodyPath(size)); err == nil {
		return paths, nil
	}
	body := make([]byte, size)
	_, _ = rand.Read(body) // Never fails.
	return paths, os.WriteFile(o.bodyPath(size), body, 0o600)
}

func (o *origin) serveObject(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.ParseInt(r.PathValue("size"), 10, 64) // No body has size 0.
	body, err := os.Open(o.bodyPath(byteSize(size)))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer func() { _ = body.Close() }()
	o.sent.Add(size)
	w.Header().Set("Cache-Control", "max-age=3600")
	w.Header().Set("Content-Type", "video/iso.segment")
	w.Header().Set("ETag", strconv.Quote(r.PathValue("name")))
	http.ServeContent(w, r, "", time.Time{}, body)
}

// requestsDuring returns how many requests arrived while work ran.
func (o *origin) requestsDuring(work func() error) (int64, error) {
	before := o.requests.Load()
	err := work()
	return o.requests.Load() - before, err
}

var errNotAllHits = errors.New("not all hits")

// untouchedBy fails if work was not answered wholly from caches.
func (o *origin) untouchedBy(work func() error) error {
	n, err := o.requestsDuring(work)
	if err == nil && n > 0 {
		return fmt.Errorf("%w: the origin saw %d requests", errNotAllHits, n)
	}
	return err
}

func (o *origin) close() error {
	err := o.server.Close()
	if served := <-o.served; !errors.Is(served, http.ErrServerClosed) {
		return served
	}
	return err
}
