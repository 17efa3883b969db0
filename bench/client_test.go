//go:build linux

package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestClientAcceptsOnlyWholeResponses(t *testing.T) {
	const size = 300_000 // More than one read takes.
	const chunked = -1
	for name, test := range map[string]struct {
		status, declared, sent int
		wantErr                string
	}{
		"whole":             {200, size, size, ""},
		"whole and chunked": {200, chunked, size, ""},
		"error status":      {502, size, size, "502"},
		"wrong length":      {200, size - 1, size - 1, "299999 bytes"},
		"short and chunked": {200, chunked, 5000, "5000 bytes"},
		"cut off":           {200, size, size - 1, "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if test.declared != chunked {
					w.Header().Set("Content-Length", strconv.Itoa(test.declared))
				}
				w.WriteHeader(test.status)
				_, _ = w.Write(make([]byte, test.sent))
			}))
			defer server.Close()

			c := client{addr: server.Listener.Addr().String(), size: size, connections: 2}
			got, err := c.fetchEach(t.Context(), slices.Repeat([]string{"/a"}, 7))
			wantError(t, err, test.wantErr)
			if err == nil && (got.requests != 7 || got.p99 <= 0 || got.p99 > got.elapsed) {
				t.Errorf("tally = %+v, want 7 requests and a p99 within the run", got)
			}
		})
	}
}

// wantError takes an empty text to mean no error.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want %q", err, text)
	}
}
