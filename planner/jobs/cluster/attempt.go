package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/planner/jobs"
)

// TaskArguments have this program call RunTask.
var TaskArguments = []string{"jobs", "task"}

// A childTask is what a task's process reads. It names a built-in step, never a command.
type childTask struct {
	jobs.Task
	Dir  jobs.Folder `json:"dir"`
	Name string      `json:"name"`
}

// RunTask is the whole of a task's process. It writes reports until one has the end.
func RunTask(ctx context.Context, in io.Reader, out io.Writer) error {
	var t childTask
	if err := json.NewDecoder(in).Decode(&t); err != nil {
		return err
	}
	reports, sometimes := json.NewEncoder(out), rate.Sometimes{Interval: busyBeat / 2}
	outcome, err := t.Run(ctx, t.Dir, t.Name, func(share float64) {
		sometimes.Do(func() { _ = reports.Encode(report{Progress: share}) })
	})
	if _, passing := errors.AsType[jobs.StorageError](err); err != nil {
		return reports.Encode(report{Error: fmt.Sprintf("%s: %v", t.Step, err), Final: !passing})
	}
	return reports.Encode(report{Outcome: outcome})
}

// An attempt is a task on a worker: its downloads, its process and its uploads.
type attempt struct {
	kill func()

	mu        sync.Mutex
	news      report
	process   *os.Process
	suspended bool
	ran       time.Duration // Until since.
	since     time.Time
}

func (a *attempt) report() report {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.news
}

func (a *attempt) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.suspended {
		a.ran += time.Since(a.since)
	}
	was, process := a.suspended, a.process
	a.since = time.Now()
	if do(); a.process != nil && (a.suspended != was || a.process != process) {
		_ = a.process.Signal(map[bool]os.Signal{true: syscall.SIGSTOP, false: syscall.SIGCONT}[a.suspended])
	}
}

func (a *attempt) setSuspended(suspended bool) { a.change(func() { a.suspended = suspended }) }

func (a *attempt) finish(end report) {
	a.change(func() {
		end.ID, end.Task, end.Seconds = a.news.ID, a.news.Task, a.ran.Seconds()
		a.news = end
	})
}

// run returns the last report of the task's process.
func (a *attempt) run(ctx context.Context, t childTask) (last report, _ error) {
	program, err := ownProgram()
	if err != nil {
		return last, err
	}
	child, complaints := exec.CommandContext(ctx, program, TaskArguments...), &head{}
	child.Args[0], child.Env, child.SysProcAttr = os.Args[0], append(os.Environ(), "GOMAXPROCS=1", "GOMEMLIMIT=off"), childAttributes()
	child.Stdin, child.Stderr = bytes.NewReader(encode(t)), complaints
	out, err := child.StdoutPipe()
	if err != nil {
		return last, err
	}
	// The system kills the process when the thread that started it ends, not the program.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := child.Start(); err != nil {
		return last, err
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, child.Process.Pid, 19) // Linux would take PRIO_PROCESS for one thread.
	sacrifice(child.Process.Pid)
	a.change(func() { a.process = child.Process })
	for reports := json.NewDecoder(out); reports.Decode(&last) == nil; {
		a.change(func() { a.news.Progress = last.Progress })
	}
	if err := child.Wait(); err != nil || last.Outcome == nil && last.Error == "" {
		return last, fmt.Errorf("%s: the task's process has ended early: %s", t.Step, strings.TrimSpace(fmt.Sprint(child.ProcessState, " ", complaints.line())))
	}
	return last, nil
}

// A head keeps the start of what it is given.
type head []byte

func (h *head) Write(b []byte) (int, error) {
	*h = append(*h, b[:min(len(b), 300-len(*h))]...)
	return len(b), nil
}

func (h *head) line() string {
	line, _, _ := strings.Cut(string(*h), "\n")
	return line
}
