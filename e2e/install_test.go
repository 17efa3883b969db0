//go:build deploy && linux

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

// publicFolder is outside the checkout, and any user can write to it.
func publicFolder(t *testing.T) string {
	dir := t.TempDir()
	output(t, exec.Command("chmod", "777", dir, filepath.Dir(dir)))
	return dir
}

// tryInstalled runs demo and serve --origin with an empty environment. Root also tries them as nobody.
func tryInstalled(t *testing.T, binary string) {
	users := map[string]*syscall.Credential{"this user": nil}
	if os.Geteuid() == 0 {
		users["nobody"] = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	for name, user := range users {
		t.Run(name, func(t *testing.T) {
			run := func(args ...string) *process {
				c := exec.Command(binary, args...)
				c.Env, c.SysProcAttr = []string{}, &syscall.SysProcAttr{Credential: user}
				return launch(t, publicFolder(t), c)
			}
			a, origin := freeAddresses(t, 3), testnet.NewOrigin(t)

			var printed struct{ DASH string }
			demo := run("demo", "--listen", a[0], "--json")
			testnet.Eventually(t, "the demo has started", func() bool { return json.Unmarshal([]byte(demo.stdout.String()), &printed) == nil })
			frames := output(t, exec.Command("timeout", "60", "ffmpeg", "-v", "error", "-i", printed.DASH, "-map", "0", "-c", "copy", "-f", "framecrc", "-"))
			if err := demo.stop(); err != nil || strings.Count(frames, "\n") < 500 {
				t.Errorf("the demo played %d packets, and ended with %v", strings.Count(frames, "\n"), err)
			}

			single, path := siteAt(t, a[1], a[2]), testnet.Object("a", 3<<20)
			single.process = run("serve", "--origin", origin.URL, "--listen", a[1], "--admin", a[2], "--disk", "64MiB")
			single.awaitReady(t)
			for range 2 {
				single.players.Get(path).Want(200, testnet.Body(path))
			}
			if origin.WantRequests(t, path, 1); single.stop() != nil {
				t.Error("serve did not end well")
			}
		})
	}
}

func TestDeployPackagesPassTheirToolsAndRun(t *testing.T) {
	dist := t.TempDir()
	output(t, script("..", "deploy/package.sh", "OUT="+dist))
	output(t, script(dist, "sha256sum --check SHA256SUMS; lintian --fail-on error,warning *.deb"))
	roots := map[string]string{}
	for arch, rpmArch := range map[string]string{"amd64": "x86_64", "arm64": "aarch64"} {
		roots[arch] = publicFolder(t)
		output(t, script(roots[arch], `
			dpkg-deb --extract $deb deb
			mkdir rpm && rpm2archive - <$rpm | tar -xzC rpm
			tar -xzf $tar
			cmp deb/usr/bin/vipeer rpm/usr/bin/vipeer
			cmp deb/usr/bin/vipeer vipeer/vipeer
			go version -m vipeer/vipeer | grep GOARCH=$arch
			cmp deb/lib/systemd/system/vipeer@.service rpm/usr/lib/systemd/system/vipeer@.service
			bash -n deb/usr/share/bash-completion/completions/vipeer`,
			"arch="+arch, "deb="+onlyFile(t, dist+"/*_"+arch+".deb"), "rpm="+onlyFile(t, dist+"/*."+rpmArch+".rpm"), "tar="+onlyFile(t, dist+"/*_"+arch+".tar.gz")))
	}
	tryInstalled(t, roots[strings.TrimSpace(output(t, exec.Command("go", "env", "GOARCH")))]+"/deb/usr/bin/vipeer")
}

// It installs the last commit. Its module cache is its own, and is filled from the usual one.
func TestDeployByGoInstall(t *testing.T) {
	bin := publicFolder(t)
	output(t, script(t.TempDir(), `
		git clone --quiet --bare "$checkout" vipeer.git
		git config --file config url."file://$PWD/vipeer.git".insteadOf https://github.com/vipeer-cdn/vipeer
		export GIT_CONFIG_GLOBAL=$PWD/config GOPRIVATE=github.com/vipeer-cdn GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
		GOMODCACHE=$PWD/modules CGO_ENABLED=0 go install -modcacherw -trimpath github.com/vipeer-cdn/vipeer/cmd/vipeer@$(git -C vipeer.git rev-parse HEAD)`,
		"GOBIN="+bin, "checkout="+strings.TrimSpace(output(t, exec.Command("git", "rev-parse", "--show-toplevel")))))
	tryInstalled(t, bin+"/vipeer")
}
