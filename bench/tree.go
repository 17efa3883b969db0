//go:build linux

package main

import (
	"context"
	"errors"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/topo"
)

// A tree is the reference network, running as real processes.
type tree struct {
	*fleet.Fleet
	// holding returns what a node stores at the moment.
	holding func(context.Context, *fleet.Node) (holding, error)
	// unstored, if set, returns the bytes so far that viewers got from no store.
	unstored func(context.Context) (float64, error)
}

type holding struct{ objects, bytes float64 }

func (t tree) holdings(ctx context.Context) (all []holding, err error) {
	all = make([]holding, len(t.Nodes))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = t.holding(ctx, &t.Nodes[i])
	}
	return all, err
}

// unstoredDuring returns 0 for a tree that does not count it.
func (t tree) unstoredDuring(ctx context.Context, work func() error) (float64, error) {
	if t.unstored == nil {
		return 0, work()
	}
	before, err := t.unstored(ctx)
	if err == nil {
		err = work()
	}
	if err != nil {
		return 0, err
	}
	after, err := t.unstored(ctx)
	return after - before, err
}

// referenceFleet has the PoP first, and every node after its parent.
func referenceFleet(storage byteSize) (*fleet.Fleet, error) {
	made, err := topo.Tree(topo.Options{Size: fleet.Size(storage), Store: "ram"})
	if err != nil {
		return nil, err
	}
	return made.Fleet, nil
}

// placeFleet gives a fleet the rig's origin and unused addresses. Every node gets
// one for HTTP if it has one already, or if everywhere is set.
func (r *rig) placeFleet(f *fleet.Fleet, everywhere bool) error {
	f.Services[0].Origins = []fleet.Origin{fleet.Origin(r.origin.url())}
	addresses := []*string{&f.Control[0]}
	for i := range f.Nodes {
		n := &f.Nodes[i]
		if addresses = append(addresses, (*string)(&n.Peer), (*string)(&n.Admin)); everywhere || n.HTTP != "" {
			addresses = append(addresses, (*string)(&n.HTTP))
		}
	}
	return pickAddresses(addresses...)
}

// eitherCore spreads processes whose CPU time is not measured.
func (r *rig) eitherCore(i int) int { return [...]int{r.serverCore, r.loadCore}[i%2] }

func startVipeerTree(ctx context.Context, r *rig, f *fleet.Fleet) (tree, error) {
	t := tree{Fleet: f, holding: vipeerHolding}
	t.unstored = func(ctx context.Context) (float64, error) { return vipeerUnstored(ctx, f) }
	if err := r.placeFleet(f, false); err != nil {
		return t, err
	}
	text, err := fleet.Format(f)
	if err != nil {
		return t, err
	}
	if err := r.initFleet(ctx, string(text)); err != nil {
		return t, err
	}
	for i, n := range f.Nodes {
		p, err := r.startNode(r.eitherCore(i), n.Name)
		if err == nil {
			err = awaitReady(ctx, p, string(n.Admin))
		}
		if err != nil {
			return t, err
		}
	}
	return t, nil
}

func vipeerHolding(ctx context.Context, n *fleet.Node) (holding, error) {
	metrics, err := askAdmin(ctx, string(n.Admin), "/metrics")
	if err != nil {
		return holding{}, err
	}
	objects, objectsErr := sumCounter(metrics, "vipeer_store_objects")
	bytes, bytesErr := sumCounter(metrics, "vipeer_store_used_bytes")
	return holding{objects, bytes}, errors.Join(objectsErr, bytesErr)
}

// vipeerUnstored relies on edges counting what the PoP held in its buffers as
// coming from the origin.
func vipeerUnstored(ctx context.Context, f *fleet.Fleet) (total float64, err error) {
	for _, n := range f.Nodes {
		if n.Is(fleet.Edge) {
			bytes, err := counter(ctx, string(n.Admin), `vipeer_response_bytes_total{source="origin"}`)
			if err != nil {
				return 0, err
			}
			total += bytes
		}
	}
	return total, nil
}
