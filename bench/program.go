//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
)

// A program is an executable that some run needs.
type program struct {
	name        string
	debian      string // The package that has it; empty for vipeer.
	versionFlag string // Empty if it is not to be asked.
}

var tasksetProgram = program{name: "taskset", debian: "util-linux"}

func (p program) find() (string, error) {
	// Debian puts servers in /usr/sbin, which only root has on its PATH.
	for _, name := range []string{p.name, filepath.Join("/usr/sbin", p.name)} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is missing; install Debian's package: apt-get install %s", p.name, p.debian)
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+[\w.+-]*`)

func (p program) version(ctx context.Context, path string) string {
	// The status is no guide: wrk prints its version and then fails.
	out, _ := exec.CommandContext(ctx, path, p.versionFlag).CombinedOutput()
	if number := versionNumber.Find(out); number != nil {
		return string(number)
	}
	return unknown
}
