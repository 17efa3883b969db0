//go:build linux

package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const vipeerPackage = "github.com/vipeer-cdn/vipeer/cmd/vipeer"

var vipeerProgram = program{name: "vipeer"}

// obtainVipeer returns the binary given, or else builds one in dir.
func obtainVipeer(ctx context.Context, given, dir string) (string, error) {
	if given != "" {
		path, err := filepath.Abs(given)
		if err == nil {
			_, err = exec.LookPath(path)
		}
		if err != nil {
			return "", fmt.Errorf("-vipeer: %w", err)
		}
		return path, nil
	}
	path := filepath.Join(dir, vipeerProgram.name)
	build := exec.CommandContext(ctx, "go", "build", "-o", path, vipeerPackage)
	// An interrupted build must leave neither compilers nor their files.
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+dir)
	build.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	build.Cancel = func() error { return syscall.Kill(-build.Process.Pid, syscall.SIGKILL) }
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build vipeer: %w\n%srun from its source tree, or give a binary with -vipeer", err, out)
	}
	return path, nil
}

// vipeerVersion names the commit, where the build recorded one.
func vipeerVersion(path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return unknown
	}
	return info.Main.Version + ", built with " + info.GoVersion
}

func vipeerRAM() cacheServer {
	launch := func(ctx context.Context, r *rig, addr string, room capacity) (*process, error) {
		return launchVipeer(ctx, r, addr, capacity{ram: room.ram})
	}
	return cacheServer{name: "vipeer-ram", program: vipeerProgram, launch: launch, ramOnly: true}
}

func vipeerDisk() cacheServer {
	return cacheServer{name: "vipeer-disk", program: vipeerProgram, launch: launchVipeer}
}

func loggingVipeer() cacheServer {
	s := vipeerDisk()
	s.launch = func(ctx context.Context, r *rig, addr string, room capacity) (*process, error) {
		return serveVipeer(ctx, r, addr, room, "--listen", addr, "--access-log", "access.log")
	}
	return s
}

func httpsVipeer() cacheServer {
	s := vipeerDisk()
	s.https = true
	s.launch = func(ctx context.Context, r *rig, addr string, room capacity) (*process, error) {
		return serveVipeer(ctx, r, addr, room,
			"--listen", anyLoopbackPort, "--https", addr, "--cert", certificateFile, "--key", certificateFile)
	}
	return s
}

func launchVipeer(ctx context.Context, r *rig, addr string, room capacity) (*process, error) {
	return serveVipeer(ctx, r, addr, room, "--listen", addr)
}

// serveVipeer takes the flags that make it listen on addr.
func serveVipeer(ctx context.Context, r *rig, addr string, room capacity, listen ...string) (*process, error) {
	var admin string
	// addr is not bound yet, so the kernel may offer it again.
	for admin == "" || admin == addr {
		if err := pickAddresses(&admin); err != nil {
			return nil, err
		}
	}
	args := append([]string{"serve", "--origin", r.origin.url(), "--admin", admin,
		"--state", r.path("state"), "--ram", room.ram.String()}, listen...)
	if room.disk > 0 {
		args = append(args, "--disk", room.disk.String())
	}
	p, err := r.start(r.serverCore, r.paths[vipeerProgram], args...)
	if err != nil {
		return nil, err
	}
	return p, awaitReady(ctx, p, admin)
}

const fleetFile = "fleet.yaml"

// initFleet writes a fleet file and makes its keys.
func (r *rig) initFleet(ctx context.Context, text string) error {
	if err := r.writeFile(fleetFile, text); err != nil {
		return err
	}
	keys, err := r.start(r.serverCore, r.paths[vipeerProgram], "init", fleetFile)
	if err != nil {
		return err
	}
	return keys.finish(ctx)
}

func (r *rig) startNode(core int, name string) (*process, error) {
	return r.start(core, r.paths[vipeerProgram], "serve", fleetFile, "--node", name)
}

// startInTurn starts nodes on the server's core, each once the last is ready.
func (r *rig) startInTurn(ctx context.Context, names, admins []string) error {
	for i, name := range names {
		p, err := r.startNode(r.serverCore, name)
		if err == nil {
			err = awaitReady(ctx, p, admins[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
