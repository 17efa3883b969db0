package tracker

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// SteeringPath starts the path of a content steering request. The rest holds all
// that the answer depends on, so that any tracker can give it:
//
//	/.vipeer/_steering/<hash of the title>/<edge>[/<edge>[/<edge>]]
const SteeringPath = fleet.OwnPath + "steering/"

func steeringPath(title uint64, pathways []string) string {
	return fmt.Sprintf("%s%016x/%s", SteeringPath, title, strings.Join(pathways, "/"))
}

// Steering is a steering manifest, which is the same for DASH and HLS.
type Steering struct {
	Version   int      `json:"VERSION"`
	TTL       int      `json:"TTL"`
	ReloadURI string   `json:"RELOAD-URI"`
	Priority  []string `json:"PATHWAY-PRIORITY"`
	Clones    []Clone  `json:"PATHWAY-CLONES,omitempty"`
}

// A Clone is a pathway that is like a listed one, but on another host.
type Clone struct {
	Base        string `json:"BASE-ID"`
	ID          string `json:"ID"`
	Replacement struct {
		Host string `json:"HOST"`
	} `json:"URI-REPLACEMENT"`
}

// ErrSteeringURL is the error for a URL that no manifest of ours holds.
var ErrSteeringURL = errors.New("this is no steering URL; use the one in the manifest")

// Steer answers a request whose target starts with SteeringPath. site is the scheme
// and host by which the viewer reached the tracker.
func (t *Tracker) Steer(viewer netip.Addr, site, target string) (Steering, error) {
	path, query, _ := strings.Cut(strings.TrimPrefix(target, SteeringPath), "?")
	parts := strings.SplitN(path, "/", 2+mostListed)
	title, err := strconv.ParseUint(parts[0], 16, 64)
	listed := parts[1:]
	if err != nil || len(listed) == 0 || len(listed) > mostListed || slices.ContainsFunc(listed, func(id string) bool { return !fleet.IsName(id) }) {
		return Steering{}, ErrSteeringURL
	}
	s := Steering{
		Version: 1, TTL: int(time.Duration(t.fleet.SteeringInterval) / time.Second), ReloadURI: t.publicSite(site) + steeringPath(title, listed),
	}
	var known []int
	for _, id := range listed {
		if i, ok := t.byName[id]; ok {
			known = append(known, i)
		}
	}
	r := t.rankingFor(viewer, title)
	order := r.sorted(nil, func(i int) bool { return slices.Contains(known, i) })
	if len(order) > 0 && r.standing(order[0]) > shedding {
		// Players take HOST for a host name and keep the port, but dash.js drops the
		// port unless HOST has it. It alone quotes its pathways.
		withPort := strings.Contains(query, "_DASH_pathway=%22") || strings.Contains(query, `_DASH_pathway="`)
		if clone, ok := r.clone(order, strings.HasPrefix(site, "https:"), withPort); ok {
			s.Clones, s.Priority = []Clone{clone}, []string{clone.ID}
		}
	}
	// Bad edges stay, at the end: a tracker can be wrong, and a player that has no
	// other left may as well try. So do those that have left the fleet.
	for _, i := range order {
		s.Priority = append(s.Priority, t.edges[i].Name)
	}
	for _, id := range listed {
		if !slices.Contains(s.Priority, id) {
			s.Priority = append(s.Priority, id)
		}
	}
	return s, nil
}

// clone returns the best usable edge whose URL differs from a listed one's only in
// its host name.
func (r *ranking) clone(listed []int, secure, withPort bool) (c Clone, ok bool) {
	baseOf := func(edge int) int {
		_, rest := cutHost(r.edges[edge].url(secure))
		return slices.IndexFunc(listed, func(i int) bool {
			_, other := cutHost(r.edges[i].url(secure))
			return other == rest
		})
	}
	best, ok := r.best(shedding, func(i int) bool { return baseOf(i) >= 0 })
	if !ok {
		return c, false
	}
	c.Base, c.ID = r.edges[listed[baseOf(best)]].Name, r.edges[best].Name
	host, rest := cutHost(r.edges[best].url(secure))
	if c.Replacement.Host = host; withPort && rest.port != "" {
		c.Replacement.Host += ":" + rest.port
	}
	return c, true
}

type besidesHost struct{ scheme, port, path string }

// cutHost takes the host name out of an edge's URL, which has been checked.
func cutHost(address string) (host string, rest besidesHost) {
	u, _ := url.Parse(address)
	return strings.TrimSuffix(u.Host, ":"+u.Port()), besidesHost{u.Scheme, u.Port(), u.Path}
}
