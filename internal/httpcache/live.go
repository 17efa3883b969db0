package httpcache

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

var (
	hlsTarget  = regexp.MustCompile(`#EXT-X-TARGETDURATION:\s*([\d.]+)`)
	hlsPart    = regexp.MustCompile(`#EXT-X-PART-INF:.*PART-TARGET=([\d.]+)`)
	mpdRoot    = regexp.MustCompile(`<(?:[\w.-]+:)?MPD\s(?:[^>"']|"[^"]*"|'[^']*')*`)
	mpdDynamic = regexp.MustCompile(`\stype\s*=\s*["']dynamic["']`)
	mpdUpdate  = regexp.MustCompile(`\sminimumUpdatePeriod\s*=\s*["']P(?:([\d.]+)Y)?(?:([\d.]+)M)?(?:([\d.]+)D)?(?:T(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?)?["']`)
)

// IsBlockingReload reports whether a name asks an LL-HLS origin to wait for a part.
func IsBlockingReload(name ccn.Name) bool {
	return strings.Contains(string(name), "?_HLS_msn=") || strings.Contains(string(name), "&_HLS_msn=")
}

// LiveCap returns the longest that a live manifest may be kept, which is half its
// target duration or update period. It is 0 for one that is not live.
func LiveCap(name ccn.Name, manifest []byte) time.Duration {
	const top = 64 << 10 // Where these things stand, however long the rest.
	start, period := manifest[:min(len(manifest), top)], 2.0
	if target := hlsTarget.FindSubmatch(start); target != nil {
		if bytes.Contains(manifest, []byte("#EXT-X-ENDLIST")) || bytes.Contains(start, []byte("#EXT-X-PLAYLIST-TYPE:VOD")) {
			return 0
		}
		if period = number(target[1]); !IsBlockingReload(name) {
			if part := hlsPart.FindSubmatch(start); part != nil {
				period = number(part[1]) // It changes with every part.
			}
		}
	} else if root := mpdRoot.Find(start); !mpdDynamic.Match(root) {
		return 0
	} else if update := mpdUpdate.FindSubmatch(root); update != nil {
		period = 0
		for i, unit := range []float64{365 * 86400, 30 * 86400, 86400, 3600, 60, 1} {
			period += unit * number(update[i+1])
		}
	}
	return max(time.Millisecond, time.Duration(min(period/2, longestGuess.Seconds())*float64(time.Second)))
}

func number(text []byte) float64 {
	n, _ := strconv.ParseFloat(string(text), 64)
	return n
}
