package demand

import (
	"path"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// A clue is what a path alone says of its title. It is the first byte of a name, whose
// rest is the folder or file that may be the title. A viewer's requests of one second are
// sorted by these names, so manifests come before what they list.
type clue = byte

const (
	inTitle  clue = '1' // The folder is the title.
	playlist clue = '2' // It is, unless it holds one rendition of a title above it.
	media    clue = '3' // It is, unless a manifest was seen in it or above it.
	unknown  clue = '4' // It is not, but may lie in a title.
	foreign  clue = '5' // The path is in no service.
)

var (
	wholeVideos = strings.Fields(".mp4 .m4v .webm .mkv .mov .avi .mpg .flv")
	segments    = strings.Fields(".m4s .ts .m4a .aac .cmfv .cmfa .fmp4")
	everyPath   = &fleet.Service{Path: "/"}
)

// appendClue appends the clue and the name for a request.
func appendClue(name []byte, f *fleet.Fleet, host, target string) []byte {
	service, rest := serviceOf(f, host, target)
	if service == nil {
		return append(name, foreign)
	}
	folder, ok := service.TitleOf(rest)
	kind, file := unknown, ccn.Name(rest).Path()
	switch extension := strings.ToLower(path.Ext(file)); {
	case ok && httpcache.FormatOf(ccn.Name(rest)) == httpcache.HLS && !byPattern(service, folder):
		kind = playlist
	case ok:
		kind = inTitle
	case slices.Contains(wholeVideos, extension):
		kind, folder = media, file
	case slices.Contains(segments, extension):
		kind = media
	}
	return append(append(append(name, kind), service.EdgePath()...), folder...)
}

// byPattern reports whether a folder is a title even without a manifest.
func byPattern(service *fleet.Service, folder string) bool {
	_, ok := service.TitleOf(folder)
	return ok
}

// serviceOf takes a service that has hosts of its own for any host if the log gives none.
func serviceOf(f *fleet.Fleet, host, target string) (service *fleet.Service, rest string) {
	if f == nil {
		return everyPath, strings.TrimPrefix(target, "/")
	}
	service, rest = f.ServiceOf(target)
	host, _, _ = strings.Cut(strings.ToLower(host), ":")
	byHost := false
	for i := range f.Services {
		s := &f.Services[i]
		below, under := strings.CutPrefix(target, s.Path)
		named := slices.Contains(s.Hosts, host) && !strings.HasPrefix(target, fleet.OwnPath)
		if under && (named && (!byHost || len(below) < len(rest)) || host == "" && service == nil) {
			service, rest, byHost = s, below, named
		}
	}
	return service, rest
}

// parentOf returns the folder that holds a file or folder, or "".
func parentOf(name string) string {
	return name[:strings.LastIndexByte(strings.TrimSuffix(name, "/"), '/')+1]
}
