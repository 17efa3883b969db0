package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	smallestStore Size = 1 << 20
	maxDisks           = 128
)

func (c *checker) checkStore(n *Node, at string) {
	c.checkSize(at+".ram", n.RAM)
	c.checkSize(at+".disk", n.Disk)
	c.checkSize(at+".access_log_size", n.AccessLogSize)
	n.RAM = cmp.Or(n.RAM, DefaultRAM)
	switch {
	case n.Disk > 0 && len(n.Disks) > 0:
		c.fault(at+".disk", "node %s has both disk and disks; remove disk, as the sizes in disks add up to its capacity", n.Name)
	case len(n.Disks) > maxDisks:
		c.fault(at+".disks", "node %s has %d disks; the limit is %d", n.Name, len(n.Disks), maxDisks)
		return
	}
	for i, d := range n.Disks {
		path := fmt.Sprintf("%s.disks[%d]", at, i)
		if c.checkSize(path+".size", d.Size); d.Dir == "" || !c.given(path+".size") {
			c.fault(path, "a disk needs a folder and a size; write one as in \"{dir: /mnt/ssd1, size: 3TB}\"")
		} else if slices.ContainsFunc(n.Disks[:i], func(other Disk) bool { return c.Resolve(other.Dir) == c.Resolve(d.Dir) }) {
			c.fault(path, "the folder %s is listed twice; remove one", d.Dir)
		}
	}
	for i, path := range n.Pin {
		n.Pin[i] = strings.TrimSuffix(path, "/") + "/"
		if s, _ := c.ServiceOf(n.Pin[i]); s == nil || strings.ContainsAny(path, "?*") || !n.Caches() {
			c.fault(fmt.Sprintf("%s.pin[%d]", at, i), "%q cannot be pinned; on an edge, core or PoP, name a folder of a service as players do, as in /vod/film/", path)
		}
	}
	if most := Size(n.Capacity() / 10 * 9); n.PinRoom > most {
		c.fault(at+".pin_room", "pin_room leaves node %s no room for anything else; give at most nine tenths of its capacity", n.Name)
	}
}

func (c *checker) checkSize(path string, size Size) {
	if c.given(path) && size < smallestStore {
		c.fault(path, "%s: %s is too small; give at least %s", path[strings.LastIndexByte(path, '.')+1:], size, smallestStore)
	}
}
