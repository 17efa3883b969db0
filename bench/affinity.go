//go:build linux

package main

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pickCores returns the first and last cores allowed. The server gets the
// last, since the first tends to take the interrupts.
func pickCores() (load, server int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, 0, err
	}
	var cores []int
	for core := range 8 * int(unsafe.Sizeof(allowed)) {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if len(cores) < 2 {
		return 0, 0, errors.New("only one core is allowed; the server and the load need one each")
	}
	return cores[0], cores[len(cores)-1], nil
}

// bothCores stands for the server's core and the load's.
const bothCores = -1

// pin confines every thread of the processes to one core, and returns how
// many were not confined already.
func pin(pids []int, core int) (moved int, err error) {
	if core == bothCores {
		return 0, nil
	}
	var want unix.CPUSet
	want.Set(core)
	for _, pid := range pids {
		for _, thread := range numberedEntries(fmt.Sprintf("/proc/%d/task", pid)) {
			var have unix.CPUSet
			err := unix.SchedGetaffinity(thread, &have)
			if err == nil && have != want {
				moved++
				err = unix.SchedSetaffinity(thread, &want)
			}
			if err != nil && !errors.Is(err, unix.ESRCH) {
				return moved, fmt.Errorf("pin thread %d to core %d: %w", thread, core, err)
			}
		}
	}
	return moved, nil
}
