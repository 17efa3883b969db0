package lab

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/vishvananda/netns"
)

//go:embed mininet_hosts.py
var mininetScript string

// mininet is the Python process that holds Mininet's hosts and links.
type mininet struct {
	process *exec.Cmd
	orders  *json.Encoder
}

// pythonWithMininet also tries the system's, for which distributions install it.
func pythonWithMininet() (string, error) {
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(python, "-I", "-B", "-c", "import mininet.net").Run() == nil {
			return python, nil
		}
	}
	return "", errors.New("no python3 has Mininet; install it, as with `apt-get install mininet`, or leave out --mininet")
}

// startMininet has Mininet make a network's hosts and cables.
func startMininet(n *network) (*mininet, error) {
	python, err := pythonWithMininet()
	if err != nil {
		return nil, err
	}
	c := exec.Command(python, "-I", "-B", "-c", mininetScript)
	c.Stdin, c.Stdout, c.Stderr = os.Stdin, os.Stdout, os.Stderr
	// HOME is for the prompt's history. A user's PATH may lack ip and ifconfig.
	c.Env = append(os.Environ(), "HOME="+scratch, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	channel, err := startWithChannel(c)
	if err != nil {
		return nil, err
	}
	m := &mininet{c, json.NewEncoder(channel)}
	var shells map[string]int
	if m.orders.Encode(n.plan) != nil || json.NewDecoder(channel).Decode(&shells) != nil {
		return nil, fmt.Errorf("the network could not be built by Mininet: %w", c.Wait())
	}
	for _, name := range n.Hosts {
		if err := n.adopt(name, func() (netns.NsHandle, error) { return netns.GetFromPid(shells[name]) }); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// prompt shows a text, and returns when the user has left Mininet's command line.
func (m *mininet) prompt(text string) error {
	if err := errors.Join(m.orders.Encode(text), m.process.Wait()); err != nil {
		return fmt.Errorf("the prompt of Mininet failed: %w", err)
	}
	return nil
}
