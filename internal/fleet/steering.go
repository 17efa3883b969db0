package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// OwnPath is where nodes answer for themselves. A service's name cannot start
// with "_", so no service's EdgePath lies below it.
const OwnPath = "/.vipeer/_"

const defaultSteeringInterval = Duration(10 * time.Second)

// checkSteering checks the keys by which trackers place viewers.
func (c *checker) checkSteering() {
	interval := time.Duration(c.SteeringInterval)
	if c.given("steering_interval") && (interval == 0 || interval%time.Second != 0) {
		c.fault("steering_interval", "players take steering_interval in whole seconds, not as %v; write 1s or more, as in 10s", interval)
	}
	c.SteeringInterval = cmp.Or(c.SteeringInterval, defaultSteeringInterval)
	for i := range c.Services {
		c.checkDetours(&c.Services[i], fmt.Sprintf("services[%d]", i))
	}
	for i, n := range c.Nodes {
		switch at := nodePath(i) + ".region"; {
		case len(n.Region) == 0:
		case !n.Is(Edge):
			c.fault(at, "node %s is no edge, so it serves no region; add the role edge, or remove region", n.Name)
		case c.Geofeed == "":
			c.fault(at, "nothing says which viewers are in the region of %s; add \"geofeed: FILE\" at the top, or list prefixes in clients", n.Name)
		case slices.ContainsFunc(n.Region, func(region string) bool { return fold(region) == "" }):
			c.fault(at, "a region is empty; write a city, an ISO 3166-2 code or a country code, as in [Lyon, FR-ARA, FR]")
		}
	}
}

// checkDetours checks where a service's viewers and their tokens are sent.
func (c *checker) checkDetours(s *Service, at string) {
	if strings.HasPrefix(s.Path, OwnPath) {
		c.fault(at+".path", "paths that start with %s are the nodes' own; choose another", OwnPath)
	}
	for _, n := range c.With(Tracker) {
		if at := at + ".fallback"; string(s.Fallback) == n.PlayerURL(false)+s.Path || string(s.Fallback) == n.PlayerURL(true)+s.Path {
			c.fault(at, "the fallback is tracker %s, which would redirect to itself; name a server outside the fleet, such as the origin", n.Name)
		}
	}
	c.checkParameters(at+".carry_query", s.CarryQuery)
	for i, name := range s.CarryQuery {
		switch at := fmt.Sprintf("%s.carry_query[%d]", at, i); {
		case name == "" || name == "CMCD" || strings.HasPrefix(name, "_HLS_"):
			c.fault(at, "%q cannot be carried from a manifest to its segments; name the parameter that holds the token", name)
		case !s.NamesBy(name) && s.Access.AuthRequest == "" && s.S3 == nil:
			c.fault(at, "%s is carried but would not reach the origin; take it out of ignore_query, or list it in keep_query", name)
		}
	}
}

// IsName reports whether a node could have this name.
func IsName(name string) bool { return len(name) <= 63 && validName.MatchString(name) }
