package fleet

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// DefaultRAM is the memory of a node that states none.
const DefaultRAM Size = 256 << 20

const maxNodes = ccn.MaxNodes

// Names become folders, parts of certificates and parts of object names.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9][A-Za-z0-9_-]*)*$`)

// check fills in the defaults and finds what the values alone do not show.
func (c *checker) check() {
	c.State = cmp.Or(c.State, "state")
	c.positive("transit_cost", c.TransitCost)
	c.checkServices()
	if c.checkNodes(); len(c.faults) > 0 {
		return
	}
	c.checkSteering()
	c.checkControl()
	c.checkPlanning()
	c.checkAddresses()
	if c.checkLinks() {
		c.checkPaths()
	}
}

func (c *checker) positive(path string, value float64) {
	if c.given(path) && (value <= 0 || math.IsInf(value, 0) || math.IsNaN(value)) {
		c.fault(path, "a cost must be above zero, not %v; leave it out for the default", value)
	}
}

// checkName checks the name of an entry against those of the entries before it.
func (c *checker) checkName(path, kind, name string, seen map[string]string) {
	const longest = 63
	switch first, used := seen[strings.ToLower(name)]; {
	case name == "":
		c.fault(path, "this %s has no name; add \"name: ...\"", kind)
	case len(name) > longest || !validName.MatchString(name):
		c.fault(path+".name", "%q cannot be the name of a %s; use up to %d letters, digits, \"-\", \"_\" and \".\", starting with a letter or digit", name, kind, longest)
	case used:
		c.fault(path+".name", "the name %q is already taken by the %s on line %d; choose another", name, kind, c.line(first))
	default:
		seen[strings.ToLower(name)] = path + ".name"
	}
}

func nodePath(i int) string { return fmt.Sprintf("nodes[%d]", i) }

func (c *checker) checkNodes() {
	switch {
	case len(c.Nodes) == 0:
		c.fault("nodes", "there are no nodes; add \"nodes: [{name: one, roles: [edge, pop, tracker], http: 127.0.0.1:8080}]\"")
	case len(c.Nodes) > maxNodes:
		c.fault("nodes", "there are %d nodes; the limit is %d", len(c.Nodes), maxNodes)
		return
	}
	names := map[string]string{}
	for i := range c.Nodes {
		n, at := &c.Nodes[i], nodePath(i)
		c.checkName(at, "node", n.Name, names)
		if len(n.Roles) == 0 {
			c.fault(at+".roles", "node %s has no role; add \"roles: [...]\" with any of edge, core, pop, tracker, planner, worker", n.Name)
		}
		c.checkStore(n, at)
		c.checkPlayerSide(n, at)
		c.checkWorker(n, at)
	}
}

func (c *checker) checkWorker(n *Node, at string) {
	const mostSlots = 256
	switch {
	case c.given(at+".slots") && (n.Slots < 1 || n.Slots > mostSlots):
		c.fault(at+".slots", "slots is how many tasks node %s runs at once; give 1 to %d", n.Name, mostSlots)
	case !(n.Price >= 0 && n.Price < 1e12):
		c.fault(at+".price", "price is what a slot costs for an hour; give a number that is not negative")
	case (n.Slots != 0 || n.Machine != "" || n.Price != 0) && !n.Is(Worker, Planner):
		c.fault(at+".roles", "node %s runs no tasks, so it has no slots, machine or price; add the role worker, or remove them", n.Name)
	}
}

func (c *checker) checkPlayerSide(n *Node, at string) {
	namedInManifests := c.NamedInManifests(n)
	switch {
	case n.Is(Edge, Tracker) && n.HTTP+n.HTTPS == "":
		c.fault(at, "node %s serves players but has no address for them; add \"http: 127.0.0.1:8080\" or the like", n.Name)
	case !n.Is(Edge, Tracker) && n.HTTP+n.HTTPS != "" && len(n.Roles) > 0:
		c.fault(at+".http", "node %s is neither edge nor tracker, so no player connects to it; add one of those roles, or remove http", n.Name)
	case namedInManifests && n.URL == "" && (n.HTTP.everywhere() || n.HTTPS.everywhere()):
		c.fault(at+".http", "manifests cannot send players to %s; add \"url: http://HOST:PORT\" with the name by which they reach %s", cmp.Or(n.HTTP, n.HTTPS), n.Name)
	case namedInManifests && n.URL == "" && n.HTTPS == "" && slices.ContainsFunc(c.With(Tracker), func(t *Node) bool { return t.HTTPS != "" }):
		c.fault(at+".http", "a tracker takes HTTPS, but would send those players to %s in the clear; give %[1]s https too, or say that you mean it with \"url: http://%s\"", n.Name, n.HTTP)
	case n.Is(Tracker) && len(c.With(Edge)) == 0:
		c.fault(at+".roles", "tracker %s has no edge to send players to; give a node the role edge", n.Name)
	}
	if (n.HTTPS == "") != (len(n.Certificates) == 0) {
		c.fault(at+".https", "https and certificates go together; give node %s both \"https: HOST:PORT\" and \"certificates: [{cert: FILE, key: FILE}]\"", n.Name)
	}
	for i, files := range n.Certificates {
		if files.Cert == "" || files.Key == "" {
			c.fault(fmt.Sprintf("%s.certificates[%d]", at, i), "a certificate needs both its files; write \"{cert: FILE, key: FILE}\"")
		}
	}
	if len(n.Clients) > 0 && !n.Is(Edge) {
		c.fault(at+".clients", "node %s is no edge, so it has no clients; add the role edge, or remove them", n.Name)
	}
	if n.URL == "" {
		return
	}
	if u, err := parseWebURL(n.URL); err != nil {
		c.fault(at+".url", "url: %v", err)
	} else {
		n.URL = u.String()
	}
}
