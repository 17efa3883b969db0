package manifest

import (
	"errors"
	"strings"
)

// Rewrite returns an MPD or an HLS playlist with its media moved to m.Edges.
//
// Wherever a player that loaded text from m.URL would have fetched media from u,
// one that loads the result from m.Public fetches m.Edges[0].URL + m.Path(u), or
// u itself if m.Path says false. It gets the other edges as alternatives, and
// m.Steering to choose among them, unless the origin steers already. If nothing
// needs to change, the result is text itself.
//
// It is an error if text is neither format, is not in an ASCII-compatible
// encoding, or expands to more than 8 MiB of URLs plus 128 times its size.
func Rewrite(text []byte, m Move) ([]byte, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	src := string(text)
	playlist, err := isPlaylist(src)
	if err != nil {
		return nil, err
	}
	rewrite := rewriteDASH
	if playlist {
		rewrite = rewriteHLS
	}
	out, err := rewrite(src, m, newBudget(len(src)))
	if out == nil && err == nil {
		return text, nil
	}
	return out, err
}

// isPlaylist tells HLS from DASH, as names and Content-Type cannot be trusted to.
func isPlaylist(src string) (bool, error) {
	start := strings.TrimLeft(src, space+byteOrderMark)
	switch {
	case start == "":
		return false, errors.New("the manifest is empty")
	case strings.Contains(src[:min(len(src), 8)], "\x00") && !strings.HasPrefix(src, "\x1f\x8b"):
		return false, errors.New("the manifest is in UTF-16 or is no text; save it as UTF-8")
	case start[0] == '<':
		return false, nil
	case !strings.HasPrefix(start, "#EXTM3U"):
		return false, errors.New("the text is no manifest: an MPD starts with an XML element, and a playlist with #EXTM3U")
	}
	if first, _ := cutBefore(start, '\n'); strings.Contains(strings.TrimRight(first, space), "\r") {
		return false, errors.New("the playlist's lines end in CR alone; end them in LF or CRLF")
	}
	return true, nil
}
