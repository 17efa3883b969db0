package operate

import "testing"

func TestAllNodesHearNewsAtOnceAndLoadNowAndThen(t *testing.T) {
	var c crier
	got := ""
	for i, r := range []Report{
		{Purge: 1}, {Purge: 1}, {Purge: 1}, {Purge: 1}, // The fourth is a repeat.
		{Purge: 2}, {Purge: 2}, {Purge: 2, LinksDown: []string{"a"}}, {Purge: 2, LinksDown: []string{"a"}},
		{Leads: true}, {Leads: true},
	} {
		r.Connections, r.Stored, r.Shed = i, int64(i), float64(i)/10
		got += map[bool]string{true: "A", false: "t"}[c.toAll(r, 3)]
	}
	if want := "AttAAtAtAA"; got != want {
		t.Errorf("reports went to %s (All or trackers), want %s", got, want)
	}
}
