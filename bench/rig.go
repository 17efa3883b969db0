//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const anyLoopbackPort = "127.0.0.1:0"

// A rig owns the directory and the processes of one run.
type rig struct {
	*testbed
	serverCore int // The testbed's, or bothCores.
	home       string
	processes  []*process
}

func newRig(b *testbed) (*rig, error) {
	home, err := os.MkdirTemp(b.dir, "")
	return &rig{testbed: b, serverCore: b.serverCore, home: home}, err
}

func (r *rig) path(name string) string { return filepath.Join(r.home, name) }

func (r *rig) writeFile(name, text string) error {
	return os.WriteFile(r.path(name), []byte(text), 0o600)
}

// start runs a program on one core, until it ends or the rig closes.
func (r *rig) start(core int, path string, args ...string) (*process, error) {
	// The affinity must be set before the program starts: runtimes size
	// themselves by it.
	cores := strconv.Itoa(core)
	if core == bothCores {
		cores = fmt.Sprint(r.loadCore, ",", r.testbed.serverCore)
	}
	cmd := exec.Command(r.paths[tasksetProgram], append([]string{"-c", cores, path}, args...)...)
	cmd.Dir = r.home
	cmd.Env = append(os.Environ(), "TMPDIR="+r.home)
	name := filepath.Base(path)
	p, err := startProcess(cmd, name, core, r.path(fmt.Sprintf("%s-%d.log", name, len(r.processes))))
	if err == nil {
		r.processes = append(r.processes, p)
	}
	return p, err
}

// lastWords returns the end of each process's output, to explain a failure.
func (r *rig) lastWords() string {
	const limit = 1000
	var words string
	for _, p := range r.processes {
		if out := p.output(); out != "" {
			words += fmt.Sprintf("\n%s said: %s", p.name, out[max(0, len(out)-limit):])
		}
	}
	return words
}

// syncDisk returns once the kernel has written back all that is dirty.
func (r *rig) syncDisk() error {
	dir, err := os.Open(r.dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}

// close also syncs, so that the next run does not pay for this one's files.
func (r *rig) close() error {
	for _, p := range slices.Backward(r.processes) {
		p.stop()
	}
	return errors.Join(os.RemoveAll(r.home), r.syncDisk())
}

// pickAddresses sets each target to a different unused loopback address.
func pickAddresses(targets ...*string) (err error) {
	for _, target := range targets {
		l, listenErr := net.Listen("tcp", anyLoopbackPort)
		if listenErr != nil {
			return listenErr
		}
		defer func() { err = errors.Join(err, l.Close()) }()
		*target = l.Addr().String()
	}
	return nil
}
