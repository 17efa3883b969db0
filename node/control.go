package node

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/purge"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

// AddressFile, in a node's folder, holds the address of its admin listener.
const AddressFile = "admin.address"

func (n *Node) folder() string { return filepath.Join(n.Fleet().StateDir(), n.Name) }

// embedControl starts NATS if it belongs in this node. A port that the system
// chose is written back, as for the node's other addresses.
func (n *Node) embedControl() (err error) {
	f := n.Fleet()
	if f.ControlHost() != n.Node {
		return nil
	}
	if n.server, err = control.Embed(n.Name, string(f.ControlBind()), filepath.Join(n.folder(), "control"), n.keys, n.log); err != nil {
		return fmt.Errorf("node %s cannot run the control plane on %s: %w", n.Name, f.ControlBind(), err)
	}
	host, _, _ := net.SplitHostPort(f.Control[0])
	if f.ControlBind().AnyPort() {
		f.Control[0] = net.JoinHostPort(host, strconv.Itoa(n.server.Port()))
	}
	return nil
}

func (n *Node) connect(listener control.Listener) (control.Bus, error) {
	f := n.Fleet()
	if len(f.Control) == 0 {
		return control.Alone{Self: n.Name, Listener: listener}, nil
	}
	config := control.Config{Self: n.Name, Servers: f.Control, Host: identity.Cluster, Keys: n.keys, Embedded: n.server, Listener: listener, Tracker: n.Is(fleet.Tracker), Log: n.log}
	if host := f.ControlHost(); host != nil {
		config.Host = host.Name
	}
	client, err := control.Connect(config)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// openPurgeLog reads the purges that a store on disk may not have been swept for.
func (n *Node) openPurgeLog() (*purge.Log, error) {
	if !n.HasDisk() {
		return nil, nil
	}
	_ = os.MkdirAll(n.folder(), 0o700) // Saving says what is wrong.
	log, err := purge.OpenLog(filepath.Join(n.folder(), "purges"), n.purges)
	if errors.Is(err, purge.ErrDamaged) {
		n.log.Warn("a purge that was not yet acknowledged may be lost", "error", err)
		return log, nil
	}
	return log, err
}

// leaveAddress lets commands find the node by its folder.
func (n *Node) leaveAddress() {
	file, err := os.OpenFile(filepath.Join(n.folder(), AddressFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return // The fleet file has the address too.
	}
	n.sockets.all = append(n.sockets.all, file)
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		n.log.Warn("another process has this state folder, and commands will go to that one; give each its own --state", "folder", n.folder())
	} else if file.Truncate(0) == nil {
		_, _ = fmt.Fprintln(file, n.AdminAddress())
	}
}

func (n *Node) measure(alone bool) operate.Reading {
	r := operate.Reading{Problem: n.Ready(), Remarks: slices.Concat(n.reloaded.Load().remarks(), n.expiryRemarks())}
	var usage syscall.Rusage
	if alone && syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		r.CPU = time.Duration(usage.Utime.Nano()+usage.Stime.Nano()) / time.Duration(runtime.GOMAXPROCS(0))
	}
	if !n.Fetches() {
		return r
	}
	for _, s := range n.store.Stats() {
		r.Capacity, r.Stored = r.Capacity+s.Capacity, r.Stored+s.Used
	}
	up := n.faces.Up()
	r.LinkFaults = map[string]string{}
	for _, neighbour := range n.layout.Load().neighbours(n.Name) {
		if !slices.Contains(up, neighbour.Name) {
			r.LinksDown = append(r.LinksDown, neighbour.Name)
			if fault := n.faces.Fault(neighbour.Name); fault != "" {
				r.LinkFaults[neighbour.Name] = fault
			}
		}
	}
	r.LastAnswer = n.faces.LastAnswer()
	if players := n.players.Load(); players != nil {
		r.Requests, r.Bytes = players.Edge().Served()
		r.Connections, r.MostConnections = players.Connections()
	}
	return r
}

func (n *Node) registerControlMetrics() {
	gauge := func(name, help string, value func() float64) {
		promauto.With(n.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	flag := func(name, help string, value func() bool) {
		gauge(name, help, func() float64 { return map[bool]float64{true: 1}[value()] })
	}
	if len(n.Fleet().Control) > 0 {
		flag("vipeer_control_up", "Whether the node is connected to the control plane.", func() bool { return n.agent.ControlErr() == nil })
	}
	flag("vipeer_purges_caught_up", "Whether the node has learnt what purges it missed while it was down.", n.purges.CaughtUp)
	flag("vipeer_drained", "Whether an operator has taken the node out of service.", func() bool { return slices.Contains(n.agent.DrainedNodes(), n.Name) })
	flag("vipeer_reload_failed", "Whether the last reload was refused.", func() bool { return n.reloaded.Load() != nil && n.reloaded.Load().err != nil })
	counter := func(name, help string, value func() int64) {
		promauto.With(n.Metrics).NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	counter("vipeer_views_dropped_total", "Views that could not be reported to the planner.", n.agent.DroppedViews)
	counter("vipeer_plan_filled_bytes_total", "Bytes that the node has fetched for plans.", n.agent.FilledBytes)
	gauge("vipeer_plan_version", "The plan that the node carries out, or 0.", func() float64 { return float64(n.agent.Report().Fill.Version) })
	if n.Is(fleet.Edge) {
		gauge("vipeer_load", "The largest of the edge's shares of bandwidth, connections and CPU.", func() float64 { return n.agent.Report().Used })
		gauge("vipeer_shed", "The share of its viewers that the edge wants sent elsewhere.", func() float64 { return n.agent.Report().Shed })
	}
}
