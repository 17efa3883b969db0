//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A process is a child together with whatever it forks: one process group.
type process struct {
	name   string
	pid    int
	core   int
	log    string
	exited chan struct{}
	status error // Set before exited closes.
}

// adoptOrphans makes this process the parent of workers whose master has
// died, so that stop can wait for them.
func adoptOrphans() error {
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

func startProcess(cmd *exec.Cmd, name string, core int, logPath string) (*process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // The child has its own descriptor.
	cmd.Stdout, cmd.Stderr = log, log
	// Pdeathsig covers this process being killed outright. It is SIGTERM so
	// that a master takes its workers along.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{name: name, pid: cmd.Process.Pid, core: core, log: logPath, exited: make(chan struct{})}
	go func() {
		p.status = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// await polls until check passes, and gives up early if the process dies.
func (p *process) await(ctx context.Context, what string, check func(context.Context) error) error {
	const patience, interval = time.Minute, 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended before it was %s: %s", p.name, what, fmt.Sprint(p.status))
		case <-ctx.Done():
			return fmt.Errorf("%s was not %s after %s: %w", p.name, what, patience, err)
		case <-time.After(interval):
		}
	}
}

// finish waits for the process to end by itself.
func (p *process) finish(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-p.exited:
	}
	if p.status != nil {
		return fmt.Errorf("%s: %w", p.name, p.status)
	}
	return nil
}

// peakMiB returns the most memory that a running process has had.
func (p *process) peakMiB() (mib float64) {
	_, _ = fmt.Sscan(procValue(fmt.Sprintf("/proc/%d/status", p.pid), "VmHWM"), &mib)
	return mib / 1024
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(text))
}

// stop returns once the whole group is gone. Nothing it holds is worth a
// graceful exit.
func (p *process) stop() {
	if p.ended() {
		// With no orphan left in the group, its number may be another's by now.
		if _, err := unix.Wait4(-p.pid, nil, unix.WNOHANG, nil); err != nil {
			return
		}
	}
	_ = unix.Kill(-p.pid, unix.SIGKILL) // Fails only if the group has ended.
	<-p.exited
	for {
		if _, err := unix.Wait4(-p.pid, nil, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// members returns the process and its living descendants.
func (p *process) members() []int {
	children := map[int][]int{}
	for _, pid := range numberedEntries("/proc") {
		parent := readProcessStat(pid).parent
		children[parent] = append(children[parent], pid)
	}
	members := []int{p.pid}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i]]...)
	}
	return members
}
