package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/node/forward"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

const mostManifests, mostObjects = 1000, 1_000_000

var errNoManifest = errors.New("it is no manifest")

// A title is a manifest and all that it names.
type title struct {
	names     []ccn.Name
	video     map[ccn.Name]int64 // The bitrate of those that are of one rendition.
	elsewhere int
}

// readTitle goes through a manifest and those below it. Any other object is a title of its own.
func (a *Agent) readTitle(ctx context.Context, top ccn.Name) (t title, _ error) {
	namer, seen := newNamer(a.Fleet()), map[ccn.Name]bool{top: true}
	t.names, t.video = []ccn.Name{top}, map[ccn.Name]int64{}
	add := func(s *fleet.Service, urls []string, bitrate func(url string) int64) (added []ccn.Name) {
		for _, url := range urls {
			path, _ := namer.fleet.PublicPath(url)
			if rest, own := s.Below(url); own { // Two services can share an origin.
				path = s.EdgePath() + rest
			}
			if name, err := namer.names.From(top, Escape(path)); err != nil {
				t.elsewhere++
			} else if !seen[name] {
				if seen[name], added = true, append(added, name); bitrate(url) > 0 {
					t.video[name] = bitrate(url)
				}
			}
		}
		t.names = append(t.names, added...)
		return added
	}
	for i, manifests := 0, []ccn.Name{top}; i < len(manifests); i++ {
		s, rest := serviceOf(namer.fleet, manifests[i])
		listing, err := a.list(manifests[i], string(s.Origins[0])+rest)
		switch err = cmp.Or(ctx.Err(), err); {
		case errors.Is(err, errNoManifest):
		case err != nil:
			return t, fmt.Errorf("%s: %w", a.publicPath(manifests[i]), err)
		case listing.Live:
			return t, BadRequestf("%s is live, so its segments are not there to fetch ahead", a.publicPath(manifests[i]))
		}
		bitrate := func(url string) int64 { return cmp.Or(listing.Video[url], t.video[manifests[i]]) }
		manifests = append(manifests, add(s, listing.Manifests, bitrate)...)
		if add(s, listing.Media, bitrate); len(manifests) > mostManifests || len(t.names) > mostObjects {
			return t, BadRequestf("the title has more than %d manifests or %d objects, which is the limit", mostManifests, mostObjects)
		}
	}
	return t, nil
}

// list reads the manifest that has a name, and a URL at its origin.
func (a *Agent) list(name ccn.Name, url string) (listing manifest.Listing, fault error) {
	var text []byte
	var head *ccn.Head
	if httpcache.FormatOf(name) == httpcache.NoManifest && httpcache.IsMedia(name, "") {
		return listing, errNoManifest
	}
	err := a.Forwarder.Walk(interest(name), func(_ int64, size int, got forward.Result) bool {
		switch head = got.Head; {
		case head.Status != http.StatusOK:
			fault = forward.StatusError(head.Status)
		case !httpcache.IsManifest(name, head.Header):
			fault = errNoManifest
		case len(text)+size > httpcache.MaxManifestSize:
			fault = httpcache.ErrManifestSize
		default:
			text = append(text, make([]byte, size)...)
			fault = chunk.Copy(text[len(text)-size:], got.Chunk, 0)
		}
		return fault == nil
	})
	if err == nil && head.Status/100 == 3 {
		err = BadRequestf("the origin redirects it to %.200q; name that", ccn.Name(head.Header.Get("Location")).Path())
	}
	if status, answered := errors.AsType[forward.StatusError](cmp.Or(err, fault)); answered && status < http.StatusInternalServerError {
		return listing, badRequest{status}
	} else if err = cmp.Or(err, fault); err != nil {
		return listing, err
	}
	return manifest.List(text, url)
}

func serviceOf(f *fleet.Fleet, name ccn.Name) (_ *fleet.Service, rest string) {
	service, rest := name.Split()
	if i := slices.IndexFunc(f.Services, func(s fleet.Service) bool { return s.Name == service }); i >= 0 {
		return &f.Services[i], rest
	}
	return &fleet.Service{Path: "/"}, rest // A reload has just removed it.
}

// publicPath returns a name as players know it, without the query, which may hold a token.
func (a *Agent) publicPath(name ccn.Name) string {
	s, rest := serviceOf(a.Fleet(), ccn.Name(name.Path()))
	return strings.ToValidUTF8(s.Path+rest, "?")
}
