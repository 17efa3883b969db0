//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

func TestH2loadTallyIsReadOnlyFromACleanRun(t *testing.T) {
	const output = `Application protocol: h2
requests: 2 total, 3 started, 2 done, 2 succeeded, 0 failed, 0 errored, 0 timeout
traffic: 9.00KB (9216) total, 100B (100) headers (space savings 40.00%), 8.79KB (9000) data`
	const log = "1700000000000000\t200\t2500\n1700000000002500\t200\t900\n"
	want := tally{requests: 2, elapsed: time.Second, p99: 2500 * time.Microsecond}
	for _, test := range []struct{ from, to, wantErr string }{
		{"", "", ""},
		{"h2", "http/1.1", "no summary"},
		{"0 failed", "10 failed", "10 requests fail"},
		{"\t200\t900", "\t206\t900", "want status 200"},
		{"(9000)", "(8000)", "cannot be 4KiB"},
		{"(9000)", "(13000)", "cannot be 4KiB"},
		{log, "", "no response"},
	} {
		spoil := strings.NewReplacer(test.from, test.to).Replace
		got, err := parseH2load(spoil(output), spoil(log), client{size: 4 * kib, connections: 1}, time.Second)
		wantError(t, err, test.wantErr)
		if err == nil && got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
