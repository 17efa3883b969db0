package edge

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

const (
	elsewhereInterval = time.Minute // A live playlist is parsed again every few seconds.
	mostSitesNamed    = 8
)

// elsewhere is the folders of a manifest's URLs that lie under no origin, so that
// players fetch them past the fleet. Rewriting does not look at each file of one.
type elsewhere map[string]bool

func (folders elsewhere) add(url string) {
	path, _, _ := strings.Cut(url, "?")
	if site := fleet.SiteOf(path); strings.HasPrefix(site, "http://") || strings.HasPrefix(site, "https://") {
		if strings.Count(path, "/") > 2 {
			path = path[:strings.LastIndexByte(path, '/')]
		}
		folders[path] = true
	}
}

// reportElsewhere counts those folders, and tells the operator which aliases may be missing.
func (e *Edge) reportElsewhere(x *Exchange, ownSite string, folders elsewhere) {
	sites := map[string]bool{}
	for folder := range folders {
		if site := fleet.SiteOf(folder); site != fleet.SiteOf(ownSite) && !slices.Contains(e.ownSites, site) {
			e.metrics.elsewhere.WithLabelValues(x.service.Name).Inc()
			if scheme, host, hasUser := strings.Cut(site, "@"); hasUser {
				site = scheme[:strings.Index(scheme, "//")+2] + host[strings.LastIndexByte(host, '@')+1:]
			}
			sites[site[:min(len(site), 255)]] = true
		}
	}
	if len(sites) > 0 {
		x.service.toldElsewhere.Do(func() {
			named := slices.Sorted(maps.Keys(sites))
			e.Log.Warn("a manifest leads players past the fleet; if a host has the origin's content, add it to the service's aliases",
				"service", x.service.Name, "name", strings.Clone(withoutTokens(x.name.Path())), "hosts", named[:min(len(named), mostSitesNamed)])
		})
	}
}
