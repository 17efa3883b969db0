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
	Live      bool     // The manifest will change.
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
	return Listing{distinct(l.Manifests), distinct(l.Media), l.Live}, nil
}

// A lister builds a Listing. After its first failure it adds nothing.
type lister struct {
	Listing
	budget
	count   int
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
	}
}
