//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/signed"
	"github.com/vipeer-cdn/vipeer/node/edge"
)

const (
	openHits, signedHits = "vipeer-open", "vipeer-signed"
	tokenViewers         = 5000
	tokenRatioTarget     = 0.85
)

func tokenContests(o options) (contests []contest, _ error) {
	for _, size := range []byteSize{4 << 10, 64 << 10} {
		c := contest{
			name: size.String(),
			about: fmt.Sprintf("%d objects of %s for %d viewers, each with a token of its own, over %d connections for %s, from wrk.",
				hitObjects, size, tokenViewers, connections, o.duration),
			metrics: []metric{hitsPerCPU, cpuPerHit, requestRate, tailLatency},
			judge: func(all standings) (verdicts []verdict) {
				for _, with := range all.of(signedHits) {
					for _, without := range all.of(openHits) {
						verdicts = append(verdicts, judgeLead(with, without, tokenRatioTarget))
					}
				}
				return verdicts
			},
		}
		for _, name := range []string{openHits, signedHits} {
			c.entrants = append(c.entrants, entrant{
				name: name, needs: []program{vipeerProgram, wrkProgram},
				measure: func(ctx context.Context, r *rig) (figures, error) {
					return measureTokens(ctx, r, hitCase{size: size, duration: o.duration, generator: wrkGenerator}, name == signedHits)
				},
			})
		}
		contests = append(contests, c)
	}
	return contests, nil
}

// measureTokens fills the store while the service is open, and then has a reload close it.
func measureTokens(ctx context.Context, r *rig, h hitCase, closed bool) (figures, error) {
	var addr, admin string
	if err := pickAddresses(&addr, &admin); err != nil {
		return nil, err
	}
	text := func(access string) string {
		return fmt.Sprintf("services: [{name: bench, origins: [%q], access: {%s}}]\nnodes: [{name: one, roles: [edge, pop], http: %q, admin: %q, ram: %s}]\n",
			r.origin.url(), access, addr, admin, hitCapacity.ram)
	}
	if err := r.initFleet(ctx, text("")); err != nil {
		return nil, err
	}
	server, err := r.startNode(r.serverCore, "one")
	if err == nil {
		err = awaitReady(ctx, server, admin)
	}
	c, paths := client{addr: addr, size: h.size, connections: connections}, []string(nil)
	if err == nil {
		paths, err = warm(ctx, r, c, hitObjects)
	}
	secret := fleet.SigningKey{ID: "2027a", Secret: fleet.Secret(rand.Text() + rand.Text())}
	key, _ := signed.LoadKey(&fleet.Fleet{}, &fleet.Service{}, secret)
	if err == nil && closed {
		err = r.reload(ctx, text(fmt.Sprintf("keys: [{id: %s, secret: %s}]", secret.ID, secret.Secret)))
	}
	if err != nil {
		return nil, err
	} else if _, err := c.fetchEach(ctx, paths[:1]); closed && err == nil {
		return nil, fmt.Errorf("%s is served without a token", paths[0])
	}
	requests := make([]string, tokenViewers)
	for i := range requests {
		requests[i] = paths[i%len(paths)]
		if token, _ := key.Sign("bench", path.Dir(requests[i])+"/", time.Time{}, time.Now().Add(time.Hour+time.Duration(i)*time.Second)); closed {
			requests[i] = edge.TokenPath + token + requests[i]
		}
	}
	return h.meter(ctx, r, server, c, requests)
}

func (r *rig) reload(ctx context.Context, text string) error {
	if err := r.writeFile(fleetFile, text); err != nil {
		return err
	}
	command, err := r.start(r.loadCore, r.paths[vipeerProgram], "reload", "--fleet", fleetFile)
	if err != nil {
		return err
	}
	return command.finish(ctx)
}
