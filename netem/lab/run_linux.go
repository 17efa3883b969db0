package lab

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// self is this program, even if its file is replaced or hidden.
const self = "/proc/self/exe"

// An event is what the inside of a lab tells Run. It has one of its fields.
type event struct {
	Progress *Progress
	Result   *Result
	Error    string
}

// Run builds the network, runs the workload on it, and leaves nothing behind.
//
// All happens in a second process, which is the first of new PID, mount and network
// namespaces. However that ends, the kernel ends every node and frees every link and
// file. It ends by itself when this process does.
func Run(ctx context.Context, config Config) (*Result, error) {
	j, err := config.job()
	if err != nil {
		return nil, err
	}
	c := exec.CommandContext(ctx, self, InsideCommand)
	c.Args[0], c.Stderr, c.SysProcAttr = "vipeer", os.Stderr, isolation()
	if c.SysProcAttr.Setpgid = !config.Prompt; config.Prompt {
		c.Stdin, c.Stdout = os.Stdin, os.Stderr
	}
	channel, err := startWithChannel(c)
	if err != nil {
		return nil, fmt.Errorf("the lab cannot make its namespaces: %w; run it as root, or allow unprivileged user namespaces", err)
	}
	defer func() { _ = channel.Close() }()
	_ = gob.NewEncoder(channel).Encode(j) // If that fails, so does what follows.
	last := follow(channel, config.Progress)
	switch ended := c.Wait(); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case last.Error != "":
		return nil, errors.New(last.Error)
	case last.Result == nil:
		return nil, fmt.Errorf("the lab ended without a result: %w", ended)
	}
	return last.Result, nil
}

func isolation() *syscall.SysProcAttr {
	a := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		a.Cloneflags |= syscall.CLONE_NEWUSER
		a.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		a.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return a
}

// channelFD is where a process that startWithChannel started has its end.
const channelFD = 3

// startWithChannel starts a process, and returns a socket to it.
func startWithChannel(c *exec.Cmd) (*os.File, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "channel"), os.NewFile(uintptr(pair[1]), "channel")
	defer func() { _ = theirs.Close() }()
	c.ExtraFiles = []*os.File{theirs}
	if err := c.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
}

// follow returns the first event that is no progress.
func follow(channel io.Reader, progress func(Progress)) event {
	for events := json.NewDecoder(channel); ; {
		var e event
		if events.Decode(&e) != nil || e.Progress == nil {
			return e
		} else if progress != nil {
			progress(*e.Progress)
		}
	}
}
