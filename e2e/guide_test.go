//go:build lab && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/node/operate"
)

var regions = []string{"paris", "lyon", "nice"}

// A reader follows the guide in one shell, so that its folder carries over from block to block.
type reader struct {
	*world
	folder string
}

func (r *reader) types(commands string) string {
	r.t.Helper()
	out := output(r.t, r.on("desk", "runuser", "-l", "reader", "-c", fmt.Sprintf("set -euo pipefail; cd %s\n%s\necho; pwd", r.folder, commands)))
	r.t.Logf("$ %s\n%s", commands, out)
	end := strings.LastIndexByte(strings.TrimSpace(out), '\n')
	r.folder = strings.TrimSpace(out[end+1:])
	return out[:max(end, 0)]
}

func (r *reader) awaitWell() {
	r.t.Helper()
	r.await("all nodes are up", func() bool {
		var status operate.Status
		out, _ := r.on("desk", "vipeer", "status", "--json", "--fleet", r.folder+"/fleet.yaml").Output()
		return json.Unmarshal(out, &status) == nil && len(status.Nodes) == len(regions) && !slices.ContainsFunc(status.Nodes, func(n operate.NodeStatus) bool {
			return n.Report == nil || n.State != "up" || len(n.LinksDown) > 0 || !n.CaughtUp
		})
	})
}

// playEverywhere plays the whole clip from each region, starting at the tracker in Paris.
func (r *reader) playEverywhere() {
	r.t.Helper()
	const manifest = "http://192.0.2.10/video/film/manifest.mpd"
	var frames []string
	for _, region := range regions {
		text := r.shell(region, "curl -fsS "+manifest)
		if edge := regexp.MustCompile(`<BaseURL[^>]*>http://([\d.]+)`).FindStringSubmatch(text); edge == nil || edge[1] != networks[region]+".10" {
			r.t.Fatalf("a viewer in %s is not sent to its edge:\n%s", region, text)
		}
		frames = append(frames, output(r.t, exec.Command("ip", "netns", "exec", r.namespace(region),
			"timeout", "60", "ffmpeg", "-v", "error", "-i", manifest, "-map", "0", "-c", "copy", "-f", "framecrc", "-")))
	}
	if frames = slices.Compact(frames); len(frames) != 1 || strings.Count(frames[0], "\n") < 500 {
		r.t.Errorf("the regions played %d different clips, the first of %d packets", len(frames), strings.Count(frames[0], "\n"))
	}
	segments := r.origin.Requests("/video/film/track")
	if fetched := len(segments); fetched != 21 {
		r.t.Errorf("the clip has 21 segments, and the origin has had %d requests for them", fetched)
	}
}

// TestTheGuideGivesThreeRegions types the commands of docs/deploying.md, unchanged, on machines
// that have their own systemd, sshd and apt. It goes on to what the guide says of the packages.
func TestTheGuideGivesThreeRegions(t *testing.T) {
	steps, dist := guideBlocks(t, "Three regions"), t.TempDir()
	output(t, script("..", steps[0], "OUT="+dist)) // Go and the clone are on this machine.
	r := &reader{newWorld(t, dist), "/clone"}

	started, shown := time.Now(), ""
	for _, commands := range steps[1:] {
		if strings.HasPrefix(commands, "vipeer status") {
			r.awaitWell() // "Within a few seconds."
		}
		shown = r.types(commands)
	}
	t.Logf("from the package to the manifest took %v", time.Since(started).Round(time.Second))
	if !strings.Contains(shown, "<MPD") || !strings.Contains(shown, "nice") {
		t.Errorf("the last step showed:\n%s", shown)
	}
	r.playEverywhere()

	t.Log("The node is confined, and yet runs job tasks and reloads.")
	pid := func() string { return strings.TrimSpace(r.shell("paris", "systemctl show -P MainPID vipeer@paris")) }
	first := pid()
	status := r.shell("paris", "stat -c %U /proc/"+first+"; cat /proc/"+first+"/status")
	for _, want := range []string{"vipeer\nName:", "CapEff:\t0000000000000400", "NoNewPrivs:\t1", "Seccomp:\t2"} {
		if !strings.Contains(status, want) {
			t.Errorf("no %q in:\n%s", want, status)
		}
	}
	t.Log(r.shell("paris", "systemd-analyze verify vipeer@paris.service; systemd-analyze security --threshold 20 vipeer@paris | tail -1"))
	if out := r.types(`printf 'time,user,title\n1,a,x\n2,b,x\n' >views.csv; timeout 60 vipeer jobs submit --fleet fleet.yaml popularity views.csv --wait`); !strings.Contains(out, "x") {
		t.Errorf("the job gave %q", out)
	}
	r.shell("paris", "echo 'oops: 1' >>/etc/vipeer/fleet.yaml; if systemctl reload vipeer@paris; then exit 1; fi")
	r.types("echo 'steering_interval: 1s' >>fleet.yaml")
	r.types(guideBlocks(t, "Changing the file")[0])
	r.shell("paris", "sed -i 's#path: /video/#path: /moved/#' /etc/vipeer/fleet.yaml; systemctl reload vipeer@paris")
	r.await("the reload has moved the service", func() bool {
		return r.on("paris", "curl", "-fs", "http://192.0.2.10/moved/film/manifest.mpd").Run() == nil
	})
	r.types("sed -i 's#^    disk: 100GB#&\\n    access_log: /var/log/vipeer/access.log#' fleet.yaml")
	r.types(guideBlocks(t, "Changing the file")[0])
	if now := pid(); now != first {
		t.Errorf("reloads changed the process from %s to %s", first, now)
	}

	t.Log("An upgrade restarts the nodes, which fetch nothing again.")
	output(t, script("..", steps[0], "OUT="+dist, "VERSION=999.0.0"))
	r.types("cp /clone/dist/vipeer_*_amd64.deb vipeer.deb")
	r.types(guideBlocks(t, "Upgrading")[0])
	r.awaitWell()
	if version := r.shell("paris", "dpkg-query -W vipeer"); !strings.Contains(version, "999.0.0") || pid() == first {
		t.Errorf("paris has %s, and the process %s, which was %s", version, pid(), first)
	}
	r.playEverywhere()
	r.await("nice has logged it", func() bool { return r.on("nice", "grep", "-q", "track0", "/var/log/vipeer/access.log").Run() == nil })

	t.Log("A purge stops the node, and leaves all that it needs to come back.")
	r.shell("nice", "apt-get purge -y vipeer; test ! -e /usr/bin/vipeer; if curl -s 203.0.113.10; then exit 1; fi; test -s /var/log/vipeer/access.log")
	r.shell("nice", "apt-get install -y /root/vipeer.deb; systemctl enable --now vipeer@nice")
	r.awaitWell()
	r.playEverywhere()
	if stored := r.shell("nice", "vipeer store list --fleet /etc/vipeer/fleet.yaml --node nice"); !strings.Contains(stored, "/film/track") {
		t.Errorf("nice holds only:\n%s", stored)
	}
}
