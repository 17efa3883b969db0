package manifest

import (
	"fmt"
	"strings"
)

// The limits of one listing. Repeats count towards both.
const (
	maxListed      = 1_000_000
	maxListedBytes = 256 << 20
)

var errListTooLong = fmt.Errorf("the manifest names more than 1,000,000 URLs or %d MiB of them, which is the most that can be listed", maxListedBytes>>20)

// A Listing is what a manifest names: absolute URLs, each once, in playing order.
type Listing struct {
	Manifests []string // Child playlists and remote elements, which List can read in turn.
	Media     []string // Initialization, index and media segments; never keys or licences.
	// Video has the bitrate of those of both that belong to one rendition of the video.
	Video map[string]int64
	Live  bool // The manifest will change.
}

// List returns what the manifest that is at url names. Of sibling BaseURLs it takes
// the first. It has no clock, so it leaves out segments that only the time of day
// would name. It refuses a manifest that names more than 1,000,000 URLs, and a
// playlist whose URLs need a variable that it imports.
func List(text []byte, url string) (Listing, error) {
	if err := checkURL(url); err != nil {
		return Listing{}, err
	}
	src := string(text)
	hls, err := isPlaylist(src)
	if err != nil {
		return Listing{}, err
	}
	l := &lister{budget: budget{maxListedBytes}}
	if hls {
		l.listHLS(playlist(src), url)
	} else {
		l.listDASH(src, url)
	}
	if l.failure != nil {
		return Listing{}, l.failure
	}
	return Listing{distinct(l.Manifests), distinct(l.Media), l.Video, l.Live}, nil
}

// A lister builds a Listing. After its first failure it adds nothing.
type lister struct {
	Listing
	budget
	count   int
	bitrate int64 // Of what is being listed, if that is video.
	failure error
}

func (l *lister) fail(err error) {
	if l.failure == nil {
		l.failure = err
	}
}

// expect reports whether n more URLs are within the limit.
func (l *lister) expect(n uint64) bool {
	if l.left < 0 || n > uint64(maxListed-l.count) {
		l.fail(errListTooLong)
	}
	return l.failure == nil
}

// add puts the URL that ref names on a list, if it is one that HTTP can fetch.
func (l *lister) add(list *[]string, base, ref string) {
	if l.spend(len(base) + len(ref)); !l.expect(1) {
		return
	}
	l.count++
	url, _ := cutBefore(Resolve(base, ref), '#')
	if scheme, _ := cutBefore(url, ':'); strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https") {
		*list = append(*list, url)
		l.noteBitrate(url)
	}
}

func (l *lister) noteBitrate(url string) {
	if l.Video == nil && l.bitrate > 0 {
		l.Video = map[string]int64{}
	}
	if earlier, listed := l.Video[url]; listed && earlier != l.bitrate {
		l.Video[url] = 0 // Renditions share it.
	} else if l.bitrate > 0 {
		l.Video[url] = l.bitrate
	}
}
