package fleet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Sum tells the texts of fleet files apart.
func (f *Fleet) Sum() string { return f.sum }

// Succeed makes a newly read file fit for a process that runs some nodes of an
// earlier one. What they cannot change without a restart stays as it was, and the
// notes name it.
func (f *Fleet) Succeed(running *Fleet, names []string) (notes []string, err error) {
	var fixed []string
	if f.StateDir() != running.StateDir() {
		fixed = append(fixed, "state")
	}
	if !slices.Equal(f.Control, running.Control) && (f.ControlHost() == nil || !f.ControlBind().AnyPort()) {
		fixed = append(fixed, "control")
	}
	f.State, f.Control = running.State, running.Control
	for _, name := range names {
		n, old := f.Node(name), running.Node(name)
		if n == nil {
			return nil, fmt.Errorf("%s has no node %s any more; stop that node, or put it back", f.file, name)
		}
		if keys := slices.Concat(fixed, n.succeed(old)); len(keys) > 0 {
			notes = append(notes, fmt.Sprintf("node %s needs a restart for its new %s", name, strings.Join(keys, ", ")))
		}
	}
	return notes, nil
}

func (n *Node) succeed(old *Node) (fixed []string) {
	note := func(key string, same bool) {
		if !same {
			fixed = append(fixed, key)
		}
	}
	note("roles", slices.Equal(slices.Sorted(slices.Values(n.Roles)), slices.Sorted(slices.Values(old.Roles))))
	note("http", n.HTTP == old.HTTP || n.HTTP.AnyPort())
	note("https", n.HTTPS == old.HTTPS || n.HTTPS.AnyPort())
	note("peer", n.Peer == old.Peer || n.Peer.AnyPort())
	note("admin", n.Admin == old.Admin || n.Admin.AnyPort())
	if (n.HTTPS == "") != (old.HTTPS == "") {
		n.Certificates = old.Certificates
	}
	n.Roles, n.HTTP, n.HTTPS, n.Peer, n.Admin = old.Roles, old.HTTP, old.HTTPS, old.Peer, old.Admin
	// These stay as the file has them, so that all nodes agree about homes.
	note("ram", n.RAM == old.RAM)
	note("disk", n.Disk == old.Disk && slices.Equal(n.Disks, old.Disks))
	note("eviction", n.Eviction == old.Eviction)
	note("pin_room", n.PinRoom == old.PinRoom)
	note("access_log", n.AccessLog == old.AccessLog)
	note("access_log_size", n.AccessLogSize == old.AccessLogSize)
	return fixed
}

func sumOf(text []byte) string { return fmt.Sprintf("%.6x", sha256.Sum256(text)) }
