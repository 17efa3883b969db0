package gossip

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/fib"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/purge"
)

func TestRoutesFollowAtOnceAndHomesAfterTheGracePeriod(t *testing.T) {
	chain := fib.Topology{
		Nodes: []fib.Node{{Name: "a", Capacity: 1}, {Name: "b", Capacity: 1}, {Name: "c", Capacity: 1}},
		Links: []fib.Link{{A: "a", B: "b", Cost: 1}, {A: "b", B: "c", Cost: 1}},
	}
	var watch Watch
	start := time.Now()
	for _, step := range []struct {
		what      string
		second    int
		bSees     []string
		drained   []string
		cut, next int
		gone      []string
	}{
		{"c has never been seen", 0, []string{"a"}, nil, 1, 0, []string{"c"}},
		{"it comes", 1, []string{"a", "c"}, nil, 0, 0, nil},
		{"it dies, though its last word was that all is well", 2, []string{"a"}, nil, 1, 62, nil},
		{"it stays away", 61, []string{"a"}, nil, 1, 62, nil},
		{"for too long", 62, []string{"a"}, nil, 1, 0, []string{"c"}},
		{"it is back", 63, []string{"a", "c"}, nil, 0, 0, nil},
		{"it is drained", 64, []string{"a", "c"}, []string{"c"}, 0, 124, nil},
		{"for long", 124, []string{"a", "c"}, []string{"c"}, 0, 0, []string{"c"}},
	} {
		states := map[string]ccn.LinkState{"a": {Up: []string{"b"}}, "b": {Up: step.bSees}, "c": {Up: []string{"b"}}}
		view, next := watch.View("a", chain, states, step.drained, time.Minute, start.Add(time.Duration(step.second)*time.Second))
		if gone := slices.Sorted(maps.Keys(view.Gone)); len(view.Cut) != step.cut || !slices.Equal(gone, step.gone) || int(max(0, next.Sub(start).Seconds())) != step.next {
			t.Errorf("%s: %+v until %v", step.what, view, next.Sub(start))
		}
	}
}

func TestANodeWhoseClockWentBackStillHasTheLastWordOnItself(t *testing.T) {
	g := New("a", purge.NewTable(), nil, nil)
	g.Say([]string{"b"}, false)
	const future = 1 << 62
	g.hear([]ccn.LinkState{{Node: "a", Sequence: future, Avoid: true}})
	if states, _ := g.States(); states["a"].Sequence <= future || states["a"].Avoid || len(states["a"].Up) != 1 {
		t.Errorf("it says %+v", states["a"])
	}
}
