//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	linkObjectSize  = 4 * mib
	linkObjects     = 128
	linkConnections = 8
	// bareShareTarget is the share of the bare transport's rate that meets the
	// target on a machine too slow for the absolute one.
	bareShareTarget = 0.8
)

// linkTargets is the rate wanted in Gbit/s, by transport.
var linkTargets = map[string]float64{"quic": 2, "tls": 5}

const linkFleet = `state: state
services:
  - {name: bench, path: /, origins: [%q]}
nodes:
  - {name: pop, roles: [pop], peer: %q, admin: %q, ram: 1GiB}
  - {name: edge, roles: [edge], peer: %q, admin: %q, http: %q, ram: 4MiB}
links:
  - {between: [pop, edge], cost: 1, transport: %s}
`

type linkCase struct {
	transport string
	duration  time.Duration
}

// A link is two running processes. The sender has the server's core and the
// receiver the load's.
type link struct {
	sender, receiver *process
	receiverAdmin    string
}

func linkContests(o options) ([]contest, error) {
	var contests []contest
	for _, transport := range o.transports {
		l := linkCase{transport, o.duration}
		contests = append(contests, contest{
			name: transport,
			about: fmt.Sprintf("One core a side, for %s. vipeer carries %d objects of %s from a PoP to an edge, "+
				"whose core the client's %d connections share.", o.duration, linkObjects, linkObjectSize, linkConnections),
			metrics: []metric{bitRate, senderPerGB, receiverPerGB},
			entrants: []entrant{
				{name: "vipeer", needs: []program{vipeerProgram}, measure: l.measureFleet},
				{name: bareName, measure: l.measureBare},
			},
			judge: l.judge,
		})
	}
	return contests, nil
}

func (l linkCase) measureFleet(ctx context.Context, r *rig) (figures, error) {
	fleet, c, err := l.startFleet(ctx, r)
	if err != nil {
		return nil, err
	}
	paths, err := warm(ctx, r, c, linkObjects)
	if err != nil {
		return nil, err
	}
	return fleet.measure(ctx, func() error {
		return r.origin.untouchedBy(func() error {
			_, err := c.fetchRandom(ctx, paths, l.duration)
			return err
		})
	})
}

func (l linkCase) startFleet(ctx context.Context, r *rig) (fleet link, c client, err error) {
	c = client{size: linkObjectSize, connections: linkConnections}
	var popPeer, popAdmin, edgePeer string
	if err := pickAddresses(&popPeer, &popAdmin, &edgePeer, &fleet.receiverAdmin, &c.addr); err != nil {
		return fleet, c, err
	}
	text := fmt.Sprintf(linkFleet, r.origin.url(), popPeer, popAdmin, edgePeer, fleet.receiverAdmin, c.addr, l.transport)
	if err := r.initFleet(ctx, text); err != nil {
		return fleet, c, err
	}
	// Both start before either is awaited: a node may need its link to be ready.
	if fleet.sender, err = r.startNode(r.serverCore, "pop"); err != nil {
		return fleet, c, err
	}
	if fleet.receiver, err = r.startNode(r.loadCore, "edge"); err != nil {
		return fleet, c, err
	}
	if err := awaitReady(ctx, fleet.sender, popAdmin); err != nil {
		return fleet, c, err
	}
	if err := awaitReady(ctx, fleet.receiver, fleet.receiverAdmin); err != nil {
		return fleet, c, err
	}
	return fleet, c, awaitServing(ctx, r, fleet.receiver, c)
}

func (l linkCase) measureBare(ctx context.Context, r *rig) (figures, error) {
	bare, err := startBare(ctx, r, l.transport)
	if err != nil {
		return nil, err
	}
	if err := sleep(ctx, warmUpTime); err != nil {
		return nil, err
	}
	return bare.measure(ctx, func() error { return sleep(ctx, l.duration) })
}

// measure counts the bytes that cross the link while work runs.
func (k link) measure(ctx context.Context, work func() error) (figures, error) {
	senderMeter, senderErr := startMeter(k.sender)
	receiverMeter, receiverErr := startMeter(k.receiver)
	before, err := receivedBytes(ctx, k.receiverAdmin)
	if err := errors.Join(senderErr, receiverErr, err); err != nil {
		return nil, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return nil, err
	}
	after, err := receivedBytes(ctx, k.receiverAdmin)
	elapsed := time.Since(start)
	senderCPU, senderErr := senderMeter.read()
	receiverCPU, receiverErr := receiverMeter.read()
	if err := errors.Join(senderErr, receiverErr, err); err != nil {
		return nil, err
	}
	bytes := after - before
	if bytes <= 0 {
		return nil, fmt.Errorf("%s did not rise", receivedCounter)
	}
	return figures{
		bitRate.key:       gbitPerSecond(bytes, elapsed),
		senderPerGB.key:   msPerGB(senderCPU, bytes),
		receiverPerGB.key: msPerGB(receiverCPU, bytes),
	}, nil
}

func (l linkCase) judge(all standings) []verdict {
	var verdicts []verdict
	for _, ours := range all.of("vipeer") {
		rate, target := ours.get(bitRate), linkTargets[l.transport]
		v := verdict{
			subject:  "vipeer over " + l.transport,
			measured: fmt.Sprintf("%.2f Gbit/s", rate),
			target:   fmt.Sprintf("%g Gbit/s, or %.0f%% of bare", target, 100*bareShareTarget),
			met:      rate >= target,
		}
		for _, bare := range all.of(bareName) {
			share := rate / bare.get(bitRate)
			v.measured += fmt.Sprintf(", %.0f%% of bare", 100*share)
			v.met = v.met || share >= bareShareTarget
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}
