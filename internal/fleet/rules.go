package fleet

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// KeyMark is the parameter by which a playlist's URL says that it names a decryption key.
const KeyMark = "vipeer-key"

// A Rule says how some paths of a service differ from the rest.
type Rule struct {
	// Path is as players name it: all below a folder, or a pattern for whole paths.
	Path    string `json:"path" yaml:"path"`
	Pass    bool   `json:"pass,omitempty" yaml:"pass,omitempty"` // Each request goes to the origin as it is.
	Rewrite *bool  `json:"rewrite,omitempty" yaml:"rewrite,omitempty"`
	Open    bool   `json:"open,omitempty" yaml:"open,omitempty"` // It needs no token and no auth_request.
}

// Rewrites reports whether manifests are rewritten.
func (r Rule) Rewrites() bool { return !r.Pass && (r.Rewrite == nil || *r.Rewrite) }

// RuleFor returns the first rule that fits a name of the service, or else an empty one.
func (s *Service) RuleFor(name ccn.Name) Rule {
	for _, r := range s.Rules {
		_, rest := ccn.Name(name.Path()).Split()
		pattern := r.Path[len(s.Path):]
		if strings.HasSuffix(r.Path, "/") {
			rest = firstFolders(rest, strings.Count(pattern, "/"))
		}
		if fits, _ := path.Match(pattern, rest); fits {
			return r
		}
	}
	return Rule{}
}

// firstFolders returns so many of a path's, or all that it has.
func firstFolders(path string, count int) string {
	end := 0
	for range count {
		end += strings.IndexByte(path[end:], '/') + 1
	}
	return path[:end]
}

// A Cutover keeps a share of the viewers on the tier that the fleet replaces.
type Cutover struct {
	Old   Origin `json:"old,omitempty" yaml:"old,omitempty"`
	Share Share  `json:"share,omitempty" yaml:"share,omitempty"`
}

// HasPort reports whether a URL names one, which then suits only its own scheme.
func (o Origin) HasPort() bool {
	u, err := url.Parse(string(o))
	return err == nil && u.Port() != ""
}

func (c *checker) checkPathRules(s *Service, at string) {
	for i, r := range s.Rules {
		at := fmt.Sprintf("%s.rules[%d]", at, i)
		if s.Rules[i].Path = strings.TrimRight(r.Path, "*"); !strings.HasSuffix(s.Rules[i].Path, "/") {
			s.Rules[i].Path = r.Path
		}
		switch _, err := path.Match(r.Path, ""); {
		case err != nil || !strings.HasPrefix(r.Path, s.Path) || strings.Contains(s.Rules[i].Path, "**") || ccn.Name(r.Path).Check() != nil:
			c.fault(at+".path", "%q is no path of service %s; write a folder or a pattern, escaped as in URLs, as in %[3]slicence/ or \"%[3]s*/*.mpd\"", r.Path, s.Name, s.Path)
			s.Rules[i].Path = s.Path
		case !c.given(at+".pass") && !c.given(at+".open") && r.Rewrite == nil:
			c.fault(at, "the rule says nothing; add pass: true, rewrite: false or open: true")
		case r.Pass && r.Rewrite != nil && *r.Rewrite:
			c.fault(at+".rewrite", "what is passed is never rewritten; remove one of the two")
		}
	}
	at += ".cutover"
	if c.given(at) && (s.Cutover.Old == "" || !c.given(at+".share")) {
		c.fault(at, "a cutover needs the old tier's folder and the share of viewers who stay there, as in {old: https://old.example.net/vod/, share: 90%%}")
	} else if c.given(at) && len(c.With(Tracker)) == 0 {
		c.fault(at, "trackers send viewers to the old tier; give a node the role tracker")
	}
	for _, n := range c.With(Tracker) {
		if old := string(s.Cutover.Old); old == n.PlayerURL(false)+s.Path || old == n.PlayerURL(true)+s.Path {
			c.fault(at+".old", "the old tier is tracker %s, which would redirect to itself; give the old tier a host name of its own", n.Name)
		}
	}
}
