package manifest

import (
	"fmt"
	"regexp"
	"strconv"
)

var bandwidth = regexp.MustCompile(`(?:^|,)\s*BANDWIDTH=(\d+)`)

// listHLS leaves out gaps, and parts, whose bytes are in the segments too.
func (l *lister) listHLS(p playlist, url string) {
	var (
		defined                           variables
		multivariant, variant, gap, ended bool
	)
	add := func(list *[]string, where span) {
		ref := defined.expand(p.raw(where), &l.budget)
		if _, name, _ := cutVariable(ref); name != "" && l.expect(1) {
			l.fail(fmt.Errorf("line %d: the value of {$%.40s} is in neither the playlist nor its URL", lineAt(string(p), where.start), name))
		}
		l.add(list, url, ref)
	}
	for line := range p.lines {
		switch line.tag {
		case tagDefine:
			defined.define(p, line, url)
		case tagVariant:
			if variant = true; bandwidth.MatchString(p.raw(line.value)) {
				l.bitrate, _ = strconv.ParseInt(bandwidth.FindStringSubmatch(p.raw(line.value))[1], 10, 64)
			}
		case "#EXT-X-GAP":
			gap = true
		case "#EXT-X-ENDLIST":
			ended = true
		case "#EXT-X-PLAYLIST-TYPE":
			ended = ended || p.raw(line.value) == "VOD"
		}
		p.eachURL(line, func(r role, where span) {
			switch {
			case r == rolePlaylist || r == roleLine && variant:
				multivariant = true
				add(&l.Manifests, where)
			case r == roleInit || r == roleLine && !gap:
				add(&l.Media, where)
			}
			if r == roleLine {
				variant, gap, l.bitrate = false, false, 0
			}
		})
	}
	l.Live = !multivariant && !ended
}
