// Package demo runs a whole network, its origin and its viewers in one process, on loopback.
package demo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/demo/sample"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/netem/origin"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

// host has the console and the control plane, so it is never stopped.
const host = "tracker"

const layout = `
control: "127.0.0.1:0"
steering_interval: 2s
home_grace: 10s
services:
  - {name: demo, path: /, origins: [%q]}
nodes:
  - {name: tracker, roles: [tracker, planner], http: %q, proxies: [127.0.0.1], <<: &usual {peer: "127.0.0.1:0", admin: "127.0.0.1:0", ram: 32MiB}}
  - {name: paris, roles: [pop], <<: *usual}
  - {name: marseille, roles: [pop], <<: *usual}
  - {name: rennes, roles: [core], <<: *usual}
  - {name: lyon, roles: [core], <<: *usual}
  - {name: brest, roles: [edge], http: "127.0.0.1:0", clients: [10.1.0.0/16], <<: *usual}
  - {name: nantes, roles: [edge], http: "127.0.0.1:0", clients: [10.2.0.0/16], <<: *usual}
  - {name: grenoble, roles: [edge], http: "127.0.0.1:0", clients: [10.3.0.0/16], <<: *usual}
  - {name: nice, roles: [edge], http: "127.0.0.1:0", clients: [10.4.0.0/16, 127.0.0.0/8, "::1"], <<: *usual}
links:
  - {between: [tracker, paris], cost: 1}
  - {between: [tracker, marseille], cost: 660}
  - {between: [paris, marseille], cost: 660, transport: tls}
  - {between: [paris, rennes], cost: 310}
  - {between: [marseille, lyon], cost: 280, transport: tls}
  - {between: [rennes, lyon], cost: 550, transport: tls}
  - {between: [rennes, brest], cost: 210}
  - {between: [rennes, nantes], cost: 100}
  - {between: [lyon, nantes], cost: 520}
  - {between: [lyon, grenoble], cost: 100}
  - {between: [lyon, nice], cost: 300}
  - {between: [marseille, nice], cost: 700}
  - {between: [brest, nantes], cost: 260}
  - {between: [grenoble, nice], cost: 250}
`

// A Demo is the running network.
type Demo struct {
	Fleet *fleet.Fleet
	// Console has the token. Page plays the clip, and DASH and HLS are its manifests.
	Console, Page, DASH, HLS string
	File                     string // Of the fleet.

	options     node.Options
	origin      *http.Server
	listener    net.Listener
	dir         string
	viewers     sync.WaitGroup
	stopViewers func()

	mu      sync.Mutex
	running map[string]*node.Node // Nil once the demo ends.
}

// Start runs the demo with its tracker on an address, and returns when it is ready.
func Start(ctx context.Context, tracker fleet.Address, viewers int, options node.Options) (_ *Demo, err error) {
	d := &Demo{options: options, origin: &http.Server{ReadHeaderTimeout: time.Minute}, running: map[string]*node.Node{}}
	var watching context.Context
	watching, d.stopViewers = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			err = errors.Join(err, d.Shutdown(ctx))
		}
	}()
	trace, err := catalogue()
	if err == nil {
		err = d.startNodes(tracker)
	}
	if err != nil {
		return nil, err
	}
	site := d.Fleet.Node(host).PlayerURL(false)
	token, err := os.ReadFile(identity.TokenPath(d.Fleet.StateDir()))
	if err != nil {
		return nil, err
	}
	d.Console = "http://" + string(d.Fleet.Node(host).Admin) + "/#token=" + strings.TrimSpace(string(token))
	d.Page, d.DASH, d.HLS = site+"/", site+sample.DASH, site+sample.HLS
	content := http.NewServeMux()
	content.Handle("/", origin.New(trace, time.Now()))
	content.Handle("/{$}", sample.Handler(site))
	content.Handle("/clip/", sample.Handler(site))
	d.origin.Handler = content
	go func() { _ = d.origin.Serve(d.listener) }()
	ready, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if err = d.Nodes().AwaitLinks(ready); err != nil {
		return nil, fmt.Errorf("the demo's nodes did not link up over loopback UDP and TCP: %w", err)
	}
	for range viewers {
		d.viewers.Go(func() { watch(watching, trace, site) })
	}
	return d, nil
}

func (d *Demo) startNodes(tracker fleet.Address) (err error) {
	if d.dir, err = os.MkdirTemp("", "vipeer-demo-"); err != nil {
		return err
	} else if d.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	d.File = filepath.Join(d.dir, "fleet.yaml")
	if err = os.WriteFile(d.File, fmt.Appendf(nil, layout, "http://"+d.listener.Addr().String(), tracker), 0o600); err != nil {
		return err
	} else if d.Fleet, err = fleet.Load(d.File); err != nil {
		return err
	} else if _, err = identity.Issue(d.Fleet.StateDir(), d.Fleet.Names()); err != nil {
		return err
	}
	d.options.Load, d.options.Demo = d.load, &node.Demo{Player: func() string { return d.Fleet.Node(host).PlayerURL(false) + "/" }, Call: operate.WithBody(d.setRunning)}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.start(d.Fleet, d.Fleet.Names()...)
}

// load gives the nodes the ports that they were given at first.
func (d *Demo) load() (*fleet.Fleet, error) {
	f, err := fleet.Load(d.File)
	if err != nil {
		return nil, err
	}
	f.Control = d.Fleet.Control
	for _, first := range d.Fleet.Nodes {
		if n := f.Node(first.Name); n != nil {
			n.HTTP, n.Peer, n.Admin = first.HTTP, first.Peer, first.Admin
		}
	}
	return f, nil
}

func (d *Demo) start(f *fleet.Fleet, names ...string) error {
	started, err := node.Start(f, names, d.options)
	for _, n := range started {
		d.running[n.Name] = n
	}
	return err
}

type running struct {
	Node    string `json:"node"`
	Running bool   `json:"running"`
}

// setRunning starts a node, or stops it as a crash would.
func (d *Demo) setRunning(_ context.Context, r running) (*running, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch n := d.running[r.Node]; {
	case d.running == nil || r.Node == host || d.Fleet.Node(r.Node) == nil:
		return nil, operate.BadRequestf("%.80q is no node that the demo can stop", r.Node)
	case n != nil && !r.Running:
		delete(d.running, r.Node)
		node.Group{n}.Close()
	case n == nil && r.Running:
		f, err := d.load()
		if err == nil {
			err = d.start(f, r.Node)
		}
		return &r, err
	}
	return &r, nil
}

// Nodes returns those that run.
func (d *Demo) Nodes() node.Group {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.running))
}

// Shutdown stops the demo and removes its files.
func (d *Demo) Shutdown(ctx context.Context) error {
	d.stopViewers()
	d.viewers.Wait()
	d.mu.Lock()
	nodes := node.Group(slices.Collect(maps.Values(d.running)))
	d.running = nil
	d.mu.Unlock()
	nodes.Shutdown(ctx)
	_ = d.origin.Close()
	if d.listener != nil {
		_ = d.listener.Close()
	}
	return os.RemoveAll(d.dir)
}
