// Package demo runs a whole network and its origin in one process, on loopback.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/demo/sample"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/node"
)

const layout = `
control: "127.0.0.1:0"
services:
  - {name: demo, path: /, origins: [%q]}
nodes:
  - {name: tracker, roles: [tracker, planner], http: %q, <<: &usual {peer: "127.0.0.1:0", admin: "127.0.0.1:0", ram: 32MiB}}
  - {name: paris, roles: [pop], <<: *usual}
  - {name: rennes, roles: [core], <<: *usual}
  - {name: lyon, roles: [core], <<: *usual}
  - {name: brest, roles: [edge], http: "127.0.0.1:0", clients: [127.0.0.2], <<: *usual}
  - {name: nantes, roles: [edge], http: "127.0.0.1:0", clients: [127.0.0.3], <<: *usual}
  - {name: nice, roles: [edge], http: "127.0.0.1:0", clients: [127.0.0.0/8, "::1"], <<: *usual}
links:
  - {between: [tracker, paris], cost: 1}
  - {between: [paris, rennes], cost: 310}
  - {between: [paris, lyon], cost: 390, transport: tls}
  - {between: [rennes, brest], cost: 210}
  - {between: [rennes, nantes], cost: 100}
  - {between: [lyon, nice], cost: 300}
`

// A Demo is the running network.
type Demo struct {
	Nodes    node.Group
	origin   *http.Server
	listener net.Listener
	dir      string

	// Page plays the clip in a browser; DASH and HLS are its manifests.
	Page, DASH, HLS string
	File            string // Of the fleet.
}

// Start runs the demo with its tracker on an address, and returns when it is ready.
func Start(ctx context.Context, tracker fleet.Address, options node.Options) (_ *Demo, err error) {
	d := &Demo{origin: &http.Server{ReadHeaderTimeout: time.Minute}}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.Shutdown(ctx))
		}
	}()
	if d.dir, err = os.MkdirTemp("", "vipeer-demo-"); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d.listener = listener

	d.File = filepath.Join(d.dir, "fleet.yaml")
	if err = os.WriteFile(d.File, fmt.Appendf(nil, layout, "http://"+listener.Addr().String(), tracker), 0o600); err != nil {
		return nil, err
	}
	options.Load = func() (*fleet.Fleet, error) { return fleet.Load(d.File) }
	f, err := options.Load()
	if err != nil {
		return nil, err
	}
	if _, err = identity.Issue(f.StateDir(), f.Names()); err != nil {
		return nil, err
	}
	if d.Nodes, err = node.Start(f, f.Names(), options); err != nil {
		return nil, err
	}
	site := f.Node("tracker").PlayerURL(false)
	d.Page, d.DASH, d.HLS = site+"/", site+sample.DASH, site+sample.HLS
	d.origin.Handler = sample.Handler(site)
	go func() { _ = d.origin.Serve(listener) }()
	ready, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if err = d.Nodes.AwaitLinks(ready); err != nil {
		return nil, fmt.Errorf("the demo's nodes did not link up over loopback UDP and TCP: %w", err)
	}
	return d, nil
}

// Shutdown stops the demo and removes its files.
func (d *Demo) Shutdown(ctx context.Context) error {
	d.Nodes.Shutdown(ctx)
	_ = d.origin.Close()
	if d.listener != nil {
		_ = d.listener.Close()
	}
	return os.RemoveAll(d.dir)
}
