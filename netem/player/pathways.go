package player

import (
	"cmp"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/tracker"
)

// shunned is how long a pathway that failed comes after all others.
const shunned = 30 * time.Second

// pathways chooses between a rendition's BaseURLs. It does no I/O.
type pathways struct {
	mu       sync.Mutex
	steering tracker.Steering
	failed   map[string]time.Time
	current  string
}

func (p *pathways) steer(s tracker.Steering) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steering = s
}

func (p *pathways) fail(b base, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failed == nil {
		p.failed = map[string]time.Time{}
	}
	p.failed[b.Pathway] = now
}

// choose goes by failures, then by the steering server, then by the manifest.
func (p *pathways) choose(listed []base, now time.Time) base {
	p.mu.Lock()
	defer p.mu.Unlock()
	bases := slices.Clone(listed)
	for _, clone := range p.steering.Clones {
		for _, b := range listed {
			if u, err := url.Parse(b.URL); err == nil && b.Pathway == clone.Base {
				u.Host = clone.Replacement.Host
				bases = append(bases, base{u.String(), clone.ID})
			}
		}
	}
	ban := func(b base) time.Duration { return max(0, p.failed[b.Pathway].Add(shunned).Sub(now)) }
	rank := func(b base) uint { return uint(slices.Index(p.steering.Priority, b.Pathway)) } // The unlisted come last.
	best := slices.MinFunc(bases, func(a, b base) int { return cmp.Or(cmp.Compare(ban(a), ban(b)), cmp.Compare(rank(a), rank(b))) })
	p.current = best.Pathway
	return best
}

// query tells a steering server which pathway is in use. The quotes are DASH's, and
// have a tracker give clones their port.
func (p *pathways) query() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return "_DASH_pathway=" + url.QueryEscape(`"`+p.current+`"`)
}
