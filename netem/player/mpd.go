package player

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

const largestDocument = 16 << 20

// A presentation is the first adaptation set of an MPD's first period.
type presentation struct {
	renditions []rendition // Lowest first.
	segment    time.Duration
	segments   int
	liveSince  time.Time // Zero unless it is live.
	steering   string
}

type rendition struct {
	id      string
	bitrate int64
	bases   []base
	template
}

// A base is where a rendition is found on one pathway.
type base struct {
	URL     string `xml:",chardata"`
	Pathway string `xml:"serviceLocation,attr"`
}

type template struct {
	Media     string  `xml:"media,attr"`
	First     *int    `xml:"startNumber,attr"`
	Timescale float64 `xml:"timescale,attr"`
	Duration  float64 `xml:"duration,attr"`
}

// A level is any of MPD, Period, AdaptationSet and Representation.
type level struct {
	Type     string    `xml:"type,attr"`
	Since    time.Time `xml:"availabilityStartTime,attr"`
	Length   string    `xml:"mediaPresentationDuration,attr"`
	Steering string    `xml:"ContentSteering"`
	ID       string    `xml:"id,attr"`
	Bitrate  int64     `xml:"bandwidth,attr"`
	Bases    []base    `xml:"BaseURL"`
	Template *template `xml:"SegmentTemplate"`

	Periods         []level `xml:"Period"`
	Sets            []level `xml:"AdaptationSet"`
	Representations []level `xml:"Representation"`
}

var errUnplayable = errors.New("the emulated player needs an MPD with a duration, and a SegmentTemplate with one")

func readMPD(text io.Reader, url string) (*presentation, error) {
	var root level
	if err := xml.NewDecoder(io.LimitReader(text, largestDocument)).Decode(&root); err != nil {
		return nil, fmt.Errorf("reading the manifest: %w", err)
	}
	length, err := time.ParseDuration(strings.ToLower(strings.TrimPrefix(root.Length, "PT")))
	if err != nil || len(root.Periods) == 0 || len(root.Periods[0].Sets) == 0 {
		return nil, errUnplayable
	}
	p, period, set := &presentation{}, root.Periods[0], root.Periods[0].Sets[0]
	for _, r := range set.Representations {
		t := cmp.Or(r.Template, set.Template, period.Template, &template{})
		p.segment = time.Duration(t.Duration * float64(time.Second) / cmp.Or(t.Timescale, 1))
		p.renditions = append(p.renditions, rendition{r.ID, r.Bitrate, basesOf(url, root, period, set, r), *t})
	}
	if p.segment <= 0 || length < 0 || length > math.MaxInt64-p.segment {
		return nil, errUnplayable
	}
	slices.SortStableFunc(p.renditions, func(a, b rendition) int { return cmp.Compare(a.bitrate, b.bitrate) })
	p.segments = int((length + p.segment - p.segment/100) / p.segment) // Less than a hundredth is rounding.
	if root.Type == "dynamic" {
		p.liveSince = root.Since
	}
	if steering := strings.TrimSpace(root.Steering); steering != "" {
		p.steering = manifest.Resolve(url, steering)
	}
	return p, nil
}

// basesOf resolves each level's BaseURLs against those of the level above.
func basesOf(url string, levels ...level) []base {
	bases := []base{{URL: url}}
	for _, l := range levels {
		var below []base
		for _, inner := range l.Bases {
			for _, outer := range bases {
				b := base{manifest.Resolve(outer.URL, strings.TrimSpace(inner.URL)), cmp.Or(inner.Pathway, outer.Pathway)}
				if !slices.Contains(below, b) {
					below = append(below, b)
				}
			}
		}
		if len(below) > 0 {
			bases = below
		}
	}
	return bases
}

// url returns where a segment is, counted from 0.
func (r rendition) url(b base, segment int) string {
	number := segment + *cmp.Or(r.First, new(1))
	return manifest.Resolve(b.URL, strings.NewReplacer("$RepresentationID$", r.id, "$Number$", strconv.Itoa(number)).Replace(r.Media))
}

// appears returns when a segment can be asked for.
func (p *presentation) appears(segment int) time.Time {
	if p.liveSince.IsZero() {
		return time.Time{}
	}
	return p.liveSince.Add(time.Duration(segment+1) * p.segment)
}
