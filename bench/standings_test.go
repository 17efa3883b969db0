//go:build linux

package main

import (
	"slices"
	"testing"
)

func TestStandingsAreMediansOfServersThatNeverFailed(t *testing.T) {
	all := summarise([]run{
		{Server: "varnish", Figures: figures{cpuPerGB.key: 1}},
		{Server: "nginx-push", Figures: figures{cpuPerGB.key: 900}},
		{Server: "varnish", Error: "status 503"},
		{Server: "nginx-push", Figures: figures{cpuPerGB.key: 200}},
		{Server: "nginx-push", Figures: figures{cpuPerGB.key: 100}},
	})
	if len(all) != 1 || all[0].server != "nginx-push" || all[0].get(cpuPerGB) != 200 {
		t.Errorf("standings = %v, want nginx-push alone at 200", all)
	}
}

func TestHitsAreJudgedAgainstTheBestPeerAndTheBetterNginx(t *testing.T) {
	got := hitCase{target: 1.4}.judgeCPUAndTail(standings{
		{"vipeer-ram", figures{cpuPerGB.key: 100, tailLatency.key: 2}},
		{"nginx-push", figures{cpuPerGB.key: 170, tailLatency.key: 1}},
		{"nginx-nopush", figures{cpuPerGB.key: 160, tailLatency.key: 3}},
		{"varnish", figures{cpuPerGB.key: 130, tailLatency.key: 9}},
	})
	want := []verdict{
		{"vipeer-ram against varnish, per CPU-second", "1.30x", "1.4x", false},
		{"vipeer-ram against nginx-nopush, p99", "2.00 ms", "at most 3.00 ms", true},
	}
	if !slices.Equal(got, want) {
		t.Errorf("verdicts = %v, want %v", got, want)
	}
}

func TestDroppedWritesForfeitTheMissTarget(t *testing.T) {
	for stored, want := range map[float64]bool{100: true, 60: false} {
		got := missCase{size: mib}.judge(standings{
			{"vipeer-disk", figures{cpuPerGB.key: 100, storedShare.key: stored}},
			{"nginx-push", figures{cpuPerGB.key: 1000}},
		})
		if len(got) != 1 || got[0].met != want {
			t.Errorf("with %v%% stored, verdicts = %v, want met = %v", stored, got, want)
		}
	}
}

func TestLinkTargetIsMetByRateOrByShareOfBare(t *testing.T) {
	for _, test := range []struct {
		ours, bare float64
		met        bool
	}{{2.1, 9, true}, {1.7, 2, true}, {1.5, 2, false}} {
		got := linkCase{transport: "quic"}.judge(standings{
			{"vipeer", figures{bitRate.key: test.ours}},
			{bareName, figures{bitRate.key: test.bare}},
		})
		if len(got) != 1 || got[0].met != test.met {
			t.Errorf("%+v: verdicts = %v", test, got)
		}
	}
}
