//go:build linux

package main

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// A fact is something about the machine or the programs that a reader needs
// in order to repeat the figures.
type fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func describeSetup(ctx context.Context, b *testbed, o options) []fact {
	facts := []fact{
		{"CPU", fmt.Sprintf("%s, %d cores; server on core %d, load and origin on core %d",
			procValue("/proc/cpuinfo", "model name"), runtime.NumCPU(), b.serverCore, b.loadCore)},
		{"Memory", procValue("/proc/meminfo", "MemTotal")},
		{"Kernel", kernelRelease()},
		{"File system", fileSystem(b.dir)},
		{"Go", runtime.Version()},
	}
	for _, p := range b.programs {
		if p == vipeerProgram {
			facts = append(facts, fact{p.name, vipeerVersion(b.paths[p])})
		} else if p.versionFlag != "" {
			facts = append(facts, fact{p.name, p.version(ctx, b.paths[p])})
		}
	}
	return append(facts, fact{"Rounds", fmt.Sprintf("%d; tables give medians", o.rounds)})
}

const unknown = "unknown"

func kernelRelease() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return unknown
	}
	return unix.ByteSliceToString(name.Release[:]) + " " + unix.ByteSliceToString(name.Machine[:])
}

func fileSystem(dir string) string {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return unknown
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC:
		return "ext4"
	case unix.XFS_SUPER_MAGIC:
		return "XFS"
	case unix.BTRFS_SUPER_MAGIC:
		return "Btrfs"
	case unix.TMPFS_MAGIC:
		return "tmpfs, so nothing reaches a disk; choose another with -dir"
	}
	return fmt.Sprintf("type %#x", fs.Type)
}
