//go:build linux

package main

import (
	"testing"
	"time"
)

func TestWrkTallyIsReadOnlyFromACleanRun(t *testing.T) {
	const banner = "Running 4s test @ http://127.0.0.1:8080\n  1 threads and 64 connections\n"
	want := tally{requests: 1000, elapsed: 4 * time.Second, p99: 2500 * time.Microsecond}
	for output, wantErr := range map[string]string{
		"tally 1000 4400000 4000000 2500 0 0": "",
		"tally 1000 4400000 4000000 2500 3 0": "3 error statuses",
		"tally 1000 4400000 4000000 2500 0 2": "2 socket errors",
		"tally 1000 400000 4000000 2500 0 0":  "cannot be 4KiB",
		"tally 1000 9000000 4000000 2500 0 0": "cannot be 4KiB",
		"tally 0 0 4000000 0 0 0":             "no response",
		"unable to connect":                   "no tally",
	} {
		got, err := parseWrk(banner+output, client{size: 4 * kib, connections: 64})
		wantError(t, err, wantErr)
		if err == nil && got != want {
			t.Errorf("%q gave %+v, want %+v", output, got, want)
		}
	}
}
