package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/player"
)

// nodes runs the fleet's processes.
type nodes struct {
	fleet   *fleet.Fleet
	network *network
	fail    func(error) // For a node that ends by itself.
	client  *http.Client

	mu      sync.Mutex
	running map[string]*process
	banked  metrics // Of the processes that were killed.
}

type process struct {
	*os.Process
	killed, ended chan struct{}
}

// metrics are sums of series, by "name" and by "name:value" for each label's value.
type metrics map[string]float64

func newNodes(f *fleet.Fleet, n *network, fail func(error)) *nodes {
	return &nodes{fleet: f, network: n, fail: fail, client: clientAt(hubAddress, 1), running: map[string]*process{}, banked: metrics{}}
}

func (n *nodes) start(name string) error {
	log, err := os.OpenFile(logOf(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	c := exec.Command(program, "serve", fleetFile, "--node", name, "--pprof")
	c.Stdout, c.Stderr, c.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	// With its offload, QUIC would hand netem many packets to lose as one.
	c.Env = append(os.Environ(), "no_proxy=*", "NO_PROXY=*", fmt.Sprint("QUIC_GO_DISABLE_GSO=", n.network.netem))
	if err := n.network.within(name, c.Start); err != nil {
		return fmt.Errorf("starting node %s: %w", name, err)
	}
	p := &process{c.Process, make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(p.ended)
		err := c.Wait()
		select {
		case <-p.killed:
		default:
			n.fail(fmt.Errorf("node %s ended (%w); its log ends:\n%s", name, err, tail(name)))
		}
	}()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.running[name] = p
	return nil
}

func tail(name string) string {
	text, _ := os.ReadFile(logOf(name))
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// kill gives a node no time to tell anybody.
func (n *nodes) kill(name string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	_ = n.scrape(name, n.banked) // One that has only just started has nothing to count.
	p := n.running[name]
	delete(n.running, name)
	close(p.killed)
	err := p.Kill()
	<-p.ended
	return err
}

func (n *nodes) get(name, path string, read func(io.Reader) error) error {
	return player.Get(context.Background(), n.client, "http://"+string(n.fleet.Node(name).Admin)+path, 0, read).Err
}

// scrape adds a node's metrics to others.
func (n *nodes) scrape(name string, sums metrics) error {
	return n.get(name, "/metrics", func(text io.Reader) error {
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(text)
		for metric, family := range families {
			for _, series := range family.GetMetric() {
				value := series.GetCounter().GetValue() + series.GetGauge().GetValue()
				sums[metric] += value
				for _, label := range series.GetLabel() {
					sums[metric+":"+label.GetValue()] += value
				}
			}
		}
		return err
	})
}

// totals returns the counters of all processes that there have been.
func (n *nodes) totals() (metrics, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	sums := maps.Clone(n.banked)
	for name := range n.running {
		// A node that is being restarted does not listen yet.
		if err := n.scrape(name, sums); err != nil && !errors.Is(err, syscall.ECONNREFUSED) {
			return nil, fmt.Errorf("reading the metrics of %s: %w", name, err)
		}
	}
	return sums, nil
}

// unready returns what a node still lacks, or nil.
func (n *nodes) unready(node *fleet.Node) error {
	m := metrics{}
	if err := cmp.Or(n.scrape(node.Name, m), n.get(node.Name, "/readyz", func(io.Reader) error { return nil })); err != nil {
		return err
	}
	for _, l := range n.fleet.Links {
		if i := slices.Index(l.Between, node.Name); i >= 0 && node.Fetches() && n.fleet.Node(l.Between[1-i]).Fetches() && m["vipeer_face_up:"+l.Between[1-i]] == 0 {
			return fmt.Errorf("its link to %s is down", l.Between[1-i])
		}
	}
	for _, gauge := range []string{"vipeer_purges_caught_up", "vipeer_store_writable"} {
		if value, has := m[gauge]; has && value == 0 {
			return fmt.Errorf("%s is 0", gauge)
		}
	}
	return nil
}

func (n *nodes) awaitReady(ctx context.Context) error {
	limit := 30*time.Second + time.Duration(len(n.fleet.Nodes))*time.Second/2
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for i := range n.fleet.Nodes {
		node := &n.fleet.Nodes[i]
		for err := n.unready(node); err != nil; err = n.unready(node) {
			if !player.Sleep(ctx, 50*time.Millisecond) {
				return fmt.Errorf("node %s is not ready after %v: %w; its log ends:\n%s", node.Name, limit, err, tail(node.Name))
			}
		}
	}
	player.Sleep(ctx, 500*time.Millisecond) // For word of the last link to reach every node.
	return nil
}
