//go:build linux

package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func stockedOrigin(t *testing.T, size byteSize) (*origin, []string) {
	t.Helper()
	o, err := startOrigin(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { wantError(t, o.close(), "") })
	paths, err := o.stock(size, 3)
	if err != nil {
		t.Fatal(err)
	}
	return o, paths
}

func TestOriginServesCacheableRanges(t *testing.T) {
	o, paths := stockedOrigin(t, 4*kib)
	request, response := httptest.NewRequest(http.MethodGet, paths[0], nil), httptest.NewRecorder()
	request.Header.Set("Range", "bytes=100-199")
	o.server.Handler.ServeHTTP(response, request)

	header := response.Header()
	if header.Get("Content-Range") != "bytes 100-199/4096" || response.Body.Len() != 100 {
		t.Errorf("got %d bytes as %q", response.Body.Len(), header.Get("Content-Range"))
	}
	if etag := header.Get("ETag"); etag == "" || etag[0] != '"' || header.Get("Cache-Control") != "max-age=3600" {
		t.Errorf("headers %v lack a strong ETag or a lifetime", header)
	}
}

func TestRunThatReachesTheOriginIsNotAllHits(t *testing.T) {
	o, paths := stockedOrigin(t, 4*kib)
	err := o.untouchedBy(func() error {
		_, err := client{addr: o.addr, size: 4 * kib, connections: 1}.fetchEach(t.Context(), paths)
		return err
	})
	wantError(t, err, "the origin saw 3 requests")
}
