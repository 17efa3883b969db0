//go:build deploy && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
)

const monitoring = "../deploy/monitoring/"

func TestDeployAlertsPassTheirTests(t *testing.T) {
	output(t, script(monitoring, "promtool check config prometheus.yaml; promtool test rules alerts_test.yaml"))
	tests := readText(t, monitoring+"alerts_test.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readText(t, monitoring+"alerts.yaml"), -1) {
		if !strings.Contains(tests, alert[1]) {
			t.Errorf("no test makes %s fire", alert[1])
		}
	}
}

type series struct {
	Metric map[string]string
	Value  [2]any
}

func TestDeployPrometheusFeedsTheDashboard(t *testing.T) {
	origin := testnet.NewOrigin(t)
	d := deploy(t, `
control: ANY
services: [{name: vod, origins: [ORIGIN]}]
nodes:
  - {name: paris, roles: [edge, tracker, pop, planner], http: ANY, peer: ANY, admin: ANY}
  - {name: lyon, roles: [edge, tracker], http: ANY, peer: ANY, admin: ANY, disk: 64MiB, access_log: access.log}
  - {name: nice, roles: [edge], http: ANY, peer: ANY, admin: ANY}
`, origin.URL)
	d.startAll()

	// The shipped settings, but for the addresses and the pace.
	dir, address, settings := t.TempDir(), ports.Reserve(t), strings.ReplaceAll(readText(t, monitoring+"prometheus.yaml"), "15s", "500ms")
	for _, n := range d.Nodes {
		settings = strings.Replace(settings, n.Name+":9101", string(n.Admin), 1)
	}
	rules := readText(t, monitoring+"alerts.yaml")
	d.must(os.WriteFile(filepath.Join(dir, "prometheus.yaml"), []byte(settings), 0o600))
	d.must(os.WriteFile(filepath.Join(dir, "alerts.yaml"), []byte(rules), 0o600))
	launch(t, dir, exec.Command("prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address="+address))
	prometheus := testnet.NewViewer(t, "http://"+address)
	query := func(text string) []series {
		var answer struct{ Data struct{ Result []series } }
		_ = json.Unmarshal(prometheus.Get("/api/v1/query?query="+url.QueryEscape(text)).Bytes, &answer)
		return answer.Data.Result
	}

	// Each round's viewers put a new word wherever they can.
	round := 0
	watchUntil := func(what, condition string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
			round++
			word := fmt.Sprint("viewerword", round)
			fields := []string{"Host", word + ".example", "User-Agent", word, "Referer", "http://" + word, "Origin", "http://" + word, "Cookie", word, "X-Request-ID", word, "CMCD-Session", `sid="` + word + `"`}
			for _, name := range d.Names() {
				viewer, path := d.viewer(name), testnet.Object(word, 20_000)
				viewer.Get(path+"?"+word, fields...).Want(200, testnet.Body(path))
				viewer.Get("/"+word+".mpd", fields...)
				viewer.Open(strings.ToUpper(word), path, nil).Finish()
			}
			if len(query(condition)) > 0 {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("it never came true that %s", what)
			}
		}
	}
	watchUntil("all nodes are scraped", `count(sum_over_time(up{job="vipeer"}[1m]) >= 6) == 3`)
	before := query(`{job="vipeer"}`)
	watchUntil("they are scraped some more", `count(sum_over_time(up{job="vipeer"}[1m]) >= 14) == 3`)
	after := query(`{job="vipeer"}`)
	if text := strings.ToLower(fmt.Sprint(after)); len(after) != len(before) || strings.Contains(text, "viewerword") {
		t.Errorf("viewers took the series from %d to %d, or are named in them: %s", len(before), len(after), text)
	}

	var dashboard struct {
		Panels []struct {
			Title, Type string
			Targets     []struct{ Expr string }
		}
	}
	d.must(json.Unmarshal([]byte(readText(t, monitoring+"dashboard.json")), &dashboard))
	variables, values := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h", "$node", ".+"), map[string]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			result := query(variables.Replace(target.Expr))
			if len(result) == 0 || strings.Contains(fmt.Sprint(result), "NaN") {
				t.Fatalf("%s gets %v from %s", panel.Title, result, target.Expr)
			}
			values[panel.Title] = fmt.Sprint(result[0].Value[1])
		}
	}
	// Three edges serve each object, which is fetched once.
	var saved float64
	if _, _ = fmt.Sscan(values["Transit saved"], &saved); saved < 0.55 || saved > 0.75 || values["Nodes down"] != "0" {
		t.Errorf("the dashboard shows %v", values)
	}

	for _, metric := range regexp.MustCompile(`\b(vipeer|process)_\w+`).FindAllString(rules, -1) {
		if len(query(metric)) == 0 {
			t.Errorf("an alert needs %s, which no node has", metric)
		}
	}
	if alerts := query(`ALERTS{alertname!="VipeerFleetDown"}`); len(alerts) > 0 {
		t.Errorf("a healthy fleet has the alerts %v", alerts)
	}
	d.kill("nice")
	testnet.Eventually(t, "the rules notice a dead node", func() bool { return len(query(`ALERTS{alertname="VipeerNodeDown", node="nice"}`)) == 1 })
}
