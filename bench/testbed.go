//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// A testbed is what all runs share. Everything it writes lies under dir.
type testbed struct {
	dir        string
	programs   []program
	paths      map[program]string
	serverCore int
	loadCore   int
	origin     *origin
}

// openTestbed leaves this process confined to the load's core.
func openTestbed(ctx context.Context, o options, programs []program) (_ *testbed, err error) {
	b := &testbed{programs: programs, paths: map[program]string{}}
	if b.loadCore, b.serverCore, err = pickCores(); err != nil {
		return nil, err
	}
	if err := b.findInstalled(); err != nil {
		return nil, err
	}
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	parent, err := filepath.Abs(o.dir)
	if err != nil {
		return nil, err
	}
	if b.dir, err = os.MkdirTemp(parent, "vipeer-bench-"); err != nil {
		return nil, fmt.Errorf("-dir: %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, b.close())
		}
	}()

	// The build comes before the pinning, to have every core.
	if slices.Contains(programs, vipeerProgram) {
		if b.paths[vipeerProgram], err = obtainVipeer(ctx, o.vipeer, b.dir); err != nil {
			return nil, err
		}
	}
	runtime.GOMAXPROCS(1)
	if _, err := pin([]int{os.Getpid()}, b.loadCore); err != nil {
		return nil, err
	}
	if b.origin, err = startOrigin(b.dir); err != nil {
		return nil, err
	}
	return b, nil
}

// findInstalled reports every missing program at once.
func (b *testbed) findInstalled() error {
	var missing error
	for _, p := range b.programs {
		if p.debian != "" {
			path, err := p.find()
			b.paths[p], missing = path, errors.Join(missing, err)
		}
	}
	return missing
}

func (b *testbed) close() error {
	var err error
	if b.origin != nil {
		err = b.origin.close()
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}
