//go:build linux

package main

import (
	"net/http/httptest"
	"slices"
	"testing"
	"time"
)

func TestViewerAcceptsOnlyAWholeLiveSegment(t *testing.T) {
	epoch := time.Now()
	origin := httptest.NewServer(liveSegment{3, epoch})
	defer origin.Close()
	for pieces, wantErr := range map[int]string{2: "20000 bytes follow", 3: "", 4: "piece 4 of 4"} {
		got, err := liveSegment{pieces, epoch}.watch(t.Context(), origin.URL)
		wantError(t, err, wantErr)
		if err == nil && got[medianDelay.key] <= 0 {
			t.Errorf("figures = %v, want a delay", got)
		}
	}
}

func TestHopsShareTheDelayBeyondADirectRead(t *testing.T) {
	got := judgeLive(standings{
		{"vipeer", figures{medianDelay.key: 16}},
		{bareName, figures{medianDelay.key: 4}},
	})
	if want := []verdict{{"delay added per hop, p50", "4.00 ms", "under 5 ms", true}}; !slices.Equal(got, want) {
		t.Errorf("verdicts = %v, want %v", got, want)
	}
}
