package e2e

import (
	"bufio"
	"encoding/json"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestLogsShowWhatViewersWroteAsText(t *testing.T) {
	origin, dir, a := testnet.NewOrigin(t), t.TempDir(), freeAddresses(t, 2)
	start(t, dir, "serve", "--origin", origin.URL, "--listen", a[0], "--admin", a[1], "--access-log", "access.log", "--access-log-size", "10MiB")
	s := siteAt(t, a[0], a[1])
	s.awaitReady(t)
	s.players.Fetch(testnet.Object("a", 1000))
	s.players.Raw("GET /\u009b2J\u202e?CMCD=" + url.QueryEscape("bs,sid=\"\x1b[2J\t\u009b\"") + " HTTP/1.1\r\nHost: a\r\n\r\n").Finish()
	var text string
	testnet.Eventually(t, "both requests are found", func() bool {
		text, _, _ = run(dir, "logs", "--viewer", "127.0.0.1", "--since", "5m")
		return strings.Contains(text, "2 requests from")
	})
	for _, want := range []string{"200 miss", "[vipeer forwarded ", `"\x1b[2J\t\u009b" (1)`, "STALLED", "from the origin"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
	asJSON, _, _ := run(dir, "logs", "--viewer", "127.0.0.0/8", "--problems", "--json")
	var result struct {
		Lines []struct{ CMCD map[string]string }
	}
	if err := json.Unmarshal([]byte(asJSON), &result); err != nil || len(result.Lines) != 1 || result.Lines[0].CMCD["sid"] != "\x1b[2J\t\u009b" {
		t.Errorf("%v in %s", err, asJSON)
	}
	if strings.ContainsFunc(text+asJSON, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
		t.Errorf("there is more than text in %q", text+asJSON)
	}
}

func TestANodeOutlivesTheReaderOfItsLog(t *testing.T) {
	origin, a := testnet.NewOrigin(t), freeAddresses(t, 2)
	c := exec.Command(program, "serve", "--origin", origin.URL, "--listen", a[0], "--admin", a[1], "--access-log", "-")
	c.Dir = t.TempDir()
	log, err := c.StdoutPipe()
	if err != nil || c.Start() != nil {
		t.Fatal("it has not started: ", err)
	}
	defer func() { _, _ = c.Process.Kill(), c.Wait() }()
	s := siteAt(t, a[0], a[1])
	s.awaitReady(t)
	s.players.Open("DELETE", "/a", nil).Finish()
	if line, _ := bufio.NewReader(log).ReadString('\n'); !strings.Contains(line, "does not take that method") {
		t.Errorf("a refusal is logged as %s", line)
	}
	_ = log.Close()
	s.players.Fetch(testnet.Object("a", 10))
	testnet.Eventually(t, "the line is dropped", func() bool { return s.metric(t, "vipeer_access_log_dropped_total", "") > 0 })
}
