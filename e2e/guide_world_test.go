//go:build lab && linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netns"

	"github.com/vipeer-cdn/vipeer/internal/demo/sample"
	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

// networks has each machine at .10, and the router, which is also the origin, at .1.
var networks = map[string]string{"desk": "10.0.0", "paris": "192.0.2", "lyon": "198.51.100", "nice": "203.0.113"}

// A world is what the guide's reader starts with: a desk, three fresh Debian servers and an
// origin. Each machine is a container whose files are in memory, and none has a way out.
type world struct {
	t      *testing.T
	origin *testnet.Origin
	inits  map[string]string // Each machine's first process.
}

func newWorld(t *testing.T, dist string) *world {
	root := os.Getenv("VIPEER_DEBIAN_ROOT")
	if root == "" {
		t.Skip("set VIPEER_DEBIAN_ROOT; docs/architecture.md says how to make one")
	}
	w := &world{t: t, origin: testnet.NewOrigin(t), inits: map[string]string{}}
	w.addNamespace("router")
	for name, network := range networks {
		w.addNamespace(name)
		output(t, script("", `
			ip -n $router link add $name type veth peer name eth0 netns $machine
			ip -n $router address add $network.1/24 dev $name
			ip -n $router link set $name up
			ip -n $machine address add $network.10/24 dev eth0
			ip -n $machine link set eth0 up
			ip -n $machine route add default via $network.1
			ip netns exec $router sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'`,
			"router="+w.namespace("router"), "machine="+w.namespace(name), "name="+name, "network="+network))
		w.boot(name, root, dist)
	}
	authority, hosts := w.serveOrigin(), "127.0.0.1 localhost\n10.0.0.1 cdn.example.net\n"
	for name, network := range networks {
		hosts += network + ".10 " + name + "\n"
	}
	for name := range networks {
		w.shell(name, fmt.Sprintf("echo '%s' >/etc/hosts; echo '%s' >>/etc/ssl/certs/ca-certificates.crt", hosts, authority))
	}
	key := w.shell("desk", `
		useradd -m -s /bin/bash reader
		echo 'reader ALL=NOPASSWD: ALL' >/etc/sudoers.d/reader
		runuser -l reader -c "ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; echo StrictHostKeyChecking accept-new >.ssh/config; cat .ssh/*.pub"`)
	for _, name := range regions {
		w.shell(name, "mkdir -p /root/.ssh; echo '"+key+"' >/root/.ssh/authorized_keys")
	}
	return w
}

func (w *world) namespace(name string) string { return fmt.Sprintf("vipeer-%d-%s", os.Getpid(), name) }

func (w *world) addNamespace(name string) {
	output(w.t, script("", "ip netns add $n; ip -n $n link set lo up", "n="+w.namespace(name)))
	w.t.Cleanup(func() { output(w.t, exec.Command("ip", "netns", "delete", w.namespace(name))) })
}

func (w *world) boot(name, root, dist string) {
	// With no systemd to ask for one, each container needs a control group of its own. It sets no limits.
	var groups []string
	for _, tree := range []string{"", "/unified", "/systemd"} {
		if _, err := os.Stat("/sys/fs/cgroup" + tree + "/cgroup.procs"); err == nil {
			groups = append(groups, "/sys/fs/cgroup"+tree+"/"+w.namespace(name))
		}
	}
	environment := []string{"groups=" + strings.Join(groups, " "), "root=" + root, "dist=" + dist, "name=" + name, "machine=" + w.namespace(name), "SYSTEMD_NSPAWN_LOCK=0"}
	w.t.Cleanup(func() {
		w.await("the control groups are gone", func() bool {
			return script("", "find $groups -depth -type d -exec rmdir {} +", environment...).Run() == nil
		})
	})
	nspawn := launch(w.t, "", script("", `
		for group in $groups; do mkdir $group; echo $$ >$group/cgroup.procs; done
		chmod 755 $dist
		exec systemd-nspawn --quiet --boot --directory $root --volatile=overlay --machine $machine --hostname $name \
			--register=no --keep-unit --link-journal=no --resolv-conf=off --console=read-only --kill-signal=SIGKILL \
			--network-namespace-path /run/netns/$machine --bind-ro $dist:/clone/dist`, environment...))
	w.await(name+" has booted", func() bool {
		child, _ := exec.Command("pgrep", "--exact", "systemd", "--parent", fmt.Sprint(nspawn.Process.Pid)).Output()
		w.inits[name] = strings.TrimSpace(string(child))
		return len(child) > 0 && w.on(name, "systemctl", "is-active", "multi-user.target").Run() == nil
	})
	w.t.Cleanup(func() {
		if log, _ := w.on(name, "journalctl", "-n", "40", "-u", "vipeer@*").Output(); w.t.Failed() {
			w.t.Logf("%s:\n%s", name, log)
		}
	})
}

// serveOrigin serves the sample at https://cdn.example.net/video/film/, and returns its certificate.
func (w *world) serveOrigin() []byte {
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{DNSNames: []string{"cdn.example.net"}, NotAfter: time.Now().Add(90 * 24 * time.Hour)}
	certificate, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	var listener net.Listener
	listening := make(chan error)
	go func() {
		runtime.LockOSThread() // For good, so that the thread ends with the goroutine.
		router, err := netns.GetFromName(w.namespace("router"))
		if err == nil {
			err = errors.Join(netns.Set(router), router.Close())
		}
		if err == nil {
			listener, err = net.Listen("tcp", "10.0.0.1:443")
		}
		listening <- err
	}()
	if err := errors.Join(keyErr, certErr, <-listening); err != nil {
		w.t.Fatal(err)
	}
	clip := sample.Handler("")
	w.origin.Handle("", func(response http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path = strings.Replace(r.URL.Path, "/video/film/", "/clip/", 1)
		clip.ServeHTTP(response, r)
	})
	server := &http.Server{Handler: w.origin, TLSConfig: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	w.t.Cleanup(func() { _ = server.Close() })
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}

// on returns a command that runs as root on a machine.
func (w *world) on(name string, command ...string) *exec.Cmd {
	c := exec.Command("nsenter", append([]string{"--target", w.inits[name], "--all", "--root", "--wd", "timeout", "180"}, command...)...)
	c.Env = []string{"PATH=/usr/sbin:/usr/bin"}
	return c
}

func (w *world) shell(name, text string) string {
	w.t.Helper()
	return output(w.t, w.on(name, "bash", "-euo", "pipefail", "-c", text))
}

// await is for what is too dear to ask as often as testnet.Eventually does.
func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("it never came true that %s", what)
		}
	}
}
