//go:build !linux

package lab

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("the lab needs Linux, for its network namespaces; run it in a Linux virtual machine, or use `vipeer sim`")

// Run needs Linux.
func Run(context.Context, Config) (*Result, error) { return nil, errNotLinux }

// Inside needs Linux.
func Inside() error { return errNotLinux }
