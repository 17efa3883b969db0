//go:build linux

package main

import (
	"testing"
	"time"
)

func TestProcessStatSurvivesAnyName(t *testing.T) {
	got := parseProcessStat("42 ([ET) NET 0]) S 7 42 42 0 -1 4194560 9 0 0 0 11 12 30 20 20 0 1 0")
	if want := (processStat{parent: 7, user: 11 * tick, system: 12 * tick, reaped: 500 * time.Millisecond}); got != want {
		t.Errorf("stat = %+v, want %+v", got, want)
	}
	if got := parseProcessStat(""); got != (processStat{}) {
		t.Errorf("stat of a vanished process = %+v, want zeros", got)
	}
}

func TestMachineCPULeavesOutWaiting(t *testing.T) {
	got, err := parseMachineCPU("cpu  100 1 50 9000 800 4 45 70 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\n")
	if got != 2*time.Second || err != nil {
		t.Errorf("busy = %v, %v; want 2s", got, err)
	}
}
