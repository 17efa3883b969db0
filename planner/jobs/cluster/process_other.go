//go:build !linux

package cluster

import (
	"os"
	"syscall"
)

func ownProgram() (string, error) { return os.Executable() }

// childAttributes give a task a group of its own. If its worker dies, the system hangs up
// on a stopped one, and a running one ends at its next report.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func sacrifice(int) {}
