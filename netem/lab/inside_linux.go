package lab

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
)

// The lab's files are in memory, in a folder that only its own processes see as theirs.
const (
	scratch   = "/run"
	fleetFile = scratch + "/fleet.yaml"
	program   = scratch + "/vipeer" // A link, by which top shows the nodes under that name.
)

// Inside does the work of Run, in the namespaces that Run has made. The process must
// exit when it returns, as that is what cleans up.
func Inside() error {
	channel, j := os.NewFile(channelFD, "channel"), new(job)
	if os.Getpid() != 1 || gob.NewDecoder(channel).Decode(j) != nil {
		return errors.New("this command is for `vipeer lab` to run")
	}
	unix.CloseOnExec(channelFD)
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // At the prompt, Ctrl-C is Mininet's.
	go func() {
		_, _ = io.Copy(io.Discard, channel)
		os.Exit(1) // Run's process has gone.
	}()
	events := json.NewEncoder(channel)
	l := &lab{job: j, tell: func(p Progress) { _ = events.Encode(event{Progress: &p}) }}
	result, err := l.run()
	if err != nil {
		return events.Encode(event{Error: err.Error()})
	}
	return events.Encode(event{Result: result})
}

type lab struct {
	*job
	tell    func(Progress)
	fleet   *fleet.Fleet
	network *network
	mininet *mininet
	nodes   *nodes
	load    *load
	result  Result
}

func (l *lab) run() (*Result, error) {
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	for _, step := range []struct {
		stage string
		do    func() error
	}{
		{"making keys", l.makeFiles},
		{"building the network", l.build},
		{"measuring the links", l.measure},
		{"starting the nodes", func() error { return l.start(ctx, fail) }},
		{Playing, func() error { return l.play(ctx) }},
	} {
		l.tell(Progress{Stage: step.stage})
		if err := step.do(); err != nil || ctx.Err() != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	return &l.result, nil
}

func (l *lab) makeFiles() (err error) {
	// The first keeps the others from the host's mounts.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("the lab cannot have mounts of its own: %w; run it as root, and in a container, as a privileged one", err)
	}
	for _, m := range [][2]string{{"proc", "/proc"}, {"tmpfs", scratch}} {
		if err := unix.Mount(m[0], m[1], m[0], unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
			return fmt.Errorf("the lab cannot mount its own %s: %w; run it as root, and in a container, as a privileged one", m[1], err)
		}
	}
	if l.fleet, err = fleet.Parse(fleetFile, l.Fleet); err != nil {
		return fmt.Errorf("the lab's copy of the fleet file is not valid: %w", err)
	}
	_, err = identity.Issue(l.fleet.StateDir(), l.fleet.Names())
	return errors.Join(err, os.WriteFile(fleetFile, l.Fleet, 0o600), os.Symlink("/proc/1/exe", program))
}

func logOf(name string) string { return filepath.Join(scratch, name+".log") }

func (l *lab) build() (err error) {
	if l.network, err = newNetwork(); err != nil {
		return err
	}
	l.network.plan = newPlan(l.fleet, l.Failures, l.network.netem)
	l.result.Network, l.result.Impairment = "namespaces", map[bool]string{true: "netem", false: "delay line"}[l.network.netem]
	if l.Mininet {
		l.result.Network = "mininet"
		l.mininet, err = startMininet(l.network)
	} else {
		err = l.network.makeHostsAndCables()
	}
	if err != nil {
		return err
	}
	return l.network.configure(l.fleet, l.Seed)
}

func (l *lab) measure() (err error) {
	l.result.Links, err = l.network.measure()
	return err
}

func (l *lab) start(ctx context.Context, fail func(error)) error {
	l.nodes = newNodes(l.fleet, l.network, fail)
	for _, name := range l.fleet.Names() {
		if err := l.nodes.start(name); err != nil {
			return err
		}
	}
	return l.nodes.awaitReady(ctx)
}

func (l *lab) play(ctx context.Context) error {
	listener, err := l.network.listenAsOrigin()
	if err != nil {
		return err
	}
	l.load = newLoad(l.fleet, l.Script, l.Viewers, listener)
	if !l.Prompt {
		return l.workload(ctx)
	}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	l.tell = func(Progress) {} // It would write over the prompt.
	var both errgroup.Group
	both.Go(func() error { return l.workload(ctx) })
	both.Go(func() error {
		defer leave()
		return l.mininet.prompt(l.hints())
	})
	return both.Wait()
}

func (l *lab) hints() string {
	edge := l.fleet.With(fleet.Edge)[0]
	return fmt.Sprintf("The fleet is running. Its workload lasts %v, and its file and logs are in %s. Try:\n"+
		"  %s curl -sI %s/%s\n  %[3]s %[6]s status --fleet %[7]s\n",
		l.Script.Duration, scratch, hub, edge.PlayerURL(false), l.Script.Objects[0].Path, program, fleetFile)
}

// workload runs the viewers and the failures, and fills in the result.
func (l *lab) workload(ctx context.Context) error {
	before, err := l.counters()
	if err != nil {
		return err
	}
	ctx, stop := context.WithDeadline(ctx, l.load.began.Add(l.Script.Duration))
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var missed []string
	group.Go(func() error {
		defer stop()
		l.load.run(ctx)
		return nil
	})
	group.Go(func() (err error) {
		missed, err = l.injectFailures(ctx)
		return err
	})
	group.Go(func() (err error) {
		if l.Script.Warmup > 0 && l.load.await(ctx, l.Script.Warmup) {
			before, err = l.counters()
		}
		return err
	})
	for at := time.Duration(0); l.load.await(ctx, at); at += time.Second {
		l.tell(Progress{Playing, at, l.Script.Duration})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	after, err := l.counters()
	if err == nil {
		l.sumUp(before, after)
		l.result.Notes = append(l.notes(before, after), missed...)
	}
	return err
}
