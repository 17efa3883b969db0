package manifest

import (
	"regexp"
	"strings"
)

var (
	naiveDefine  = regexp.MustCompile(`#EXT-X-DEFINE:NAME="(.*?)",VALUE="(.*?)"`)
	naiveURL     = regexp.MustCompile(`[:, ](?:URI|X-ASSET-URI|X-ASSET-LIST|X-URI|SERVER-URI)="([^"]+)"`)
	naiveOurID   = regexp.MustCompile(`STABLE-\w+-ID="([^"]*)"`)
	ourSteering  = regexp.MustCompile(`#EXT-X-CONTENT-STEERING:SERVER-URI="https://t/steer.*\n`)
	naivePathway = regexp.MustCompile(`PATHWAY-ID="[bc]"|GROUP-ID="[^"]*@[bc]"`)
)

// naivePlaylistFetches takes a stream on a later pathway of ours for an alternative
// to the first one with its stable ID.
func naivePlaylistFetches(t failer, text, from string) (all []fetch) {
	text = ourSteering.ReplaceAllString(text, "")
	for _, d := range naiveDefine.FindAllStringSubmatch(text, -1) {
		text = strings.ReplaceAll(text, "{$"+d[1]+"}", d[2])
	}
	byID, variant := map[string]int{}, ""
	add := func(tag, ref string) {
		urls, id := naiveResolve(t, []string{from}, ref), naiveOurID.FindString(tag)
		if naivePathway.MatchString(tag) {
			all[byID[id]].urls = append(all[byID[id]].urls, urls...)
			return
		}
		byID[id] = len(all)
		all = append(all, fetch{strings.Split(tag, ":")[0], urls})
	}
	for line := range strings.SplitSeq(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "#EXT-X-STREAM-INF"):
			variant = line
		case strings.HasPrefix(line, "#EXT-X-"):
			for _, found := range naiveURL.FindAllStringSubmatch(line, -1) {
				add(line, found[1])
			}
		case line != "" && line[0] != '#':
			add(variant, line)
			variant = ""
		}
	}
	return all
}
