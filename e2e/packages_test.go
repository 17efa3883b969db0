//go:build (lab || deploy) && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// output runs a command to its end, which must be a good one.
func output(t testing.TB, c *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	c.Stderr = &stderr
	out, err := c.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", c, err, out, &stderr)
	}
	return string(out)
}

// script is shell text that stops at the first command that fails.
func script(dir, text string, environment ...string) *exec.Cmd {
	c := exec.Command("bash", "-euo", "pipefail", "-c", text)
	c.Dir, c.Env = dir, append(os.Environ(), environment...)
	return c
}

// guideBlocks returns the commands under a heading of the deployment guide, block by block.
func guideBlocks(t testing.TB, heading string) (blocks []string) {
	t.Helper()
	guide, err := os.ReadFile("../docs/deploying.md")
	_, section, _ := strings.Cut(string(guide), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, rest := range strings.Split(section, "```sh\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, block)
	}
	if len(blocks) == 0 {
		t.Fatalf("the guide has no commands under %q (%v)", heading, err)
	}
	return blocks
}

func onlyFile(t testing.TB, pattern string) string {
	t.Helper()
	files, _ := filepath.Glob(pattern)
	if len(files) != 1 {
		t.Fatalf("%s is %q", pattern, files)
	}
	return files[0]
}
