package edge

import (
	"net/http"
	"net/netip"
	"path"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// A View is a request that may be the start of a title. Its strings are valid only
// during the call that is given it.
type View struct {
	Viewer netip.Addr
	Agent  string
	Edge   string
	// Service is the path of one on any edge. Title is a folder below that, and File the rest.
	Service, Title, File string
	Part                 bool // It is a media playlist.
	ForPlans             bool // The fleet has a planner.
}

// noteView passes on a request that has been answered, if it shows a title being watched.
func (e *Edge) noteView(x *Exchange) {
	if x.service == nil || x.Method != http.MethodGet || x.outcome.kind > miss || x.status >= http.StatusBadRequest || x.status/100 == 3 && x.status != http.StatusNotModified {
		return
	}
	rest := x.name.Path()[len(x.service.prefix):]
	title, known := x.service.TitleOf(rest)
	if !known || e.isLive(x, x.began) {
		return
	}
	v := View{Agent: x.Header.Get("User-Agent"), Edge: e.Node.Name, Service: x.service.publicPath, Title: title, Part: x.mediaPlaylist, ForPlans: e.plans}
	if v.Viewer, _ = e.viewer(x); e.plans && e.Tracker != nil && e.rewritesFor(x) {
		v.Edge = e.Tracker.Name(e.Tracker.Choose(v.Viewer, x.name))
	}
	// Of the other files, only one that is no part of a series can be a title by itself.
	if httpcache.FormatOf(x.name) != httpcache.NoManifest || !strings.ContainsAny(strings.TrimSuffix(rest[len(title):], path.Ext(rest)), "0123456789/") {
		v.File = rest[len(title):]
	}
	e.Views(v)
}
