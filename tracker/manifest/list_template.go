package manifest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A segmentTemplate is a URL with holes for $Number$ and $Time$. Its last piece has no hole.
type segmentTemplate []templatePiece

type templatePiece struct {
	text       string
	identifier string // Of the hole after the text.
	format     string // For fmt.
}

var identifier = regexp.MustCompile(`^(RepresentationID|Bandwidth|Number|Time)(?:%(\d{0,2})([diuxXo]))?$`)

// parseTemplate fills in what all segments of a Representation share.
func parseTemplate(text, id, bandwidth string, work *budget) (segmentTemplate, error) {
	var (
		t     segmentTemplate
		fixed strings.Builder
	)
	parts := strings.Split(text, "$")
	for i, part := range parts {
		if i%2 == 0 {
			fixed.WriteString(part)
			continue
		}
		if part == "" || i == len(parts)-1 { // "$$", or a lone "$", which players leave.
			fixed.WriteString("$" + part)
			continue
		}
		found := identifier.FindStringSubmatch(part)
		if found == nil {
			return nil, fmt.Errorf("the template identifier $%.40s$ is not one of RepresentationID, Bandwidth, Number and Time", part)
		}
		format := "%0" + found[2] + "d"
		if strings.ContainsAny(found[3], "xXo") {
			format = "%0" + found[2] + found[3]
		}
		switch {
		case !work.spend(len(id) + len(bandwidth)):
			return nil, errListTooLong
		case found[1] == "RepresentationID":
			fixed.WriteString(id)
		case found[1] == "Bandwidth":
			n, err := strconv.ParseUint(bandwidth, 10, 64)
			if err != nil {
				return nil, fmt.Errorf("$Bandwidth$ stands for %.40q, which is no number", bandwidth)
			}
			fmt.Fprintf(&fixed, format, n)
		default:
			t = append(t, templatePiece{fixed.String(), found[1], format})
			fixed.Reset()
		}
	}
	return append(t, templatePiece{text: fixed.String()}), nil
}

func (t segmentTemplate) fill(s segment) string {
	url := make([]byte, 0, 128)
	for _, p := range t {
		url = append(url, p.text...)
		switch p.identifier {
		case "Number":
			url = fmt.Appendf(url, p.format, s.number)
		case "Time":
			url = fmt.Appendf(url, p.format, s.time)
		}
	}
	return string(url)
}
