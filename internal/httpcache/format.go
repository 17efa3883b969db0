package httpcache

import (
	"path"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A Format is a kind of manifest.
type Format uint8

// The formats.
const (
	NoManifest Format = iota
	DASH
	HLS
)

// FormatOf returns what a name says it is. Content-Type is too often wrong, and
// comes too late: a tracker redirects other requests without asking the origin.
func FormatOf(name ccn.Name) Format {
	whole := name.Path()
	switch extension := path.Ext(whole); {
	case ccn.SameName(extension, ".mpd"):
		return DASH
	case ccn.SameName(extension, ".m3u8") || ccn.SameName(extension, ".m3u"):
		return HLS
	case strings.IndexByte(string(name), '=') < 0:
		return NoManifest
	}
	switch last := name[strings.LastIndexByte(whole, '/')+1:]; {
	case !strings.Contains(string(last), "format=m") || isSegment(last):
	case strings.Contains(string(last), "format=mpd"):
		return DASH
	case strings.Contains(string(last), "format=m3u8"):
		return HLS
	}
	return NoManifest
}

// isSegment knows the segments that repeat their manifest's format, as in
// Fragments(video=0,format=m3u8-aapl) and 1.ts?format=m3u8.
func isSegment(last ccn.Name) bool {
	lower := strings.ToLower(string(last))
	return strings.HasPrefix(lower, "fragments(") || strings.HasPrefix(lower, "keyframes(") ||
		slices.ContainsFunc([]string{".ts", ".m4s", ".mp4", ".m4a", ".m4v", ".aac", ".cmfv", ".cmfa", ".webm", ".vtt", ".key"}, last.HasExtension)
}
