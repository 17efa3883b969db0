package lab

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/netem/sim"
)

// A change begins a failure with 1, and ends it with -1.
type change struct {
	sim.Failure
	at   time.Duration
	step int
}

// injectFailures returns a note for each failure that the run ended before.
func (l *lab) injectFailures(ctx context.Context) (missed []string, err error) {
	var changes []change
	for _, f := range l.Failures {
		if changes = append(changes, change{f, time.Duration(f.At), 1}); f.For > 0 {
			changes = append(changes, change{f, time.Duration(f.At + f.For), -1})
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	nodes, links := map[string]int{}, map[*cable]int{} // The failures that each is in, which may overlap.
	for _, c := range changes {
		switch due := l.load.await(ctx, c.at); {
		case !due && c.step > 0:
			missed = append(missed, fmt.Sprintf("the run ended before the failure at %v; in a lab, failures are timed from its start", c.at))
		case !due:
		case c.Node == "":
			link := l.network.Links[slices.IndexFunc(l.network.Links, func(link *cable) bool { return link.fails(c.Failure) })]
			links[link] += c.step
			err = l.network.wires[link].Cut(links[link] > 0)
		default:
			if nodes[c.Node] += c.step; nodes[c.Node] == 0 {
				err = l.nodes.start(c.Node)
			} else if nodes[c.Node] == c.step {
				err = l.nodes.kill(c.Node)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return missed, nil
}
