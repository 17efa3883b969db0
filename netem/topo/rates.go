package topo

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// fastest is more than any link carries.
const fastest fleet.Rate = 1e15

var (
	// As in "2.5 Gbps", "2x10G", "10GE" and "34-155 Mbit/s", of which the last number counts.
	spelledRate = regexp.MustCompile(`(?i)(?:(\d+) ?[x*×] ?)?(\d+(?:[.,]\d+)?) ?([kmgt])(?:b|e\b|ig|\b)`)
	// As in "OC-192c" and "STM-16".
	carrierRate = regexp.MustCompile(`(?i)(?:(\d+) ?[x*×] ?|\b)(?:(oc|stm)[- ]?(\d+)|(t1|t3|ds-?3|e1|e3|gige|gbe|ge)\b)`)

	bitsOf = map[string]float64{
		"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "oc": 51.84e6, "stm": 155.52e6,
		"t1": 1.544e6, "t3": 44.736e6, "ds3": 44.736e6, "ds-3": 44.736e6, "e1": 2.048e6, "e3": 34.368e6, "gige": 1e9, "gbe": 1e9, "ge": 1e9,
	}
)

// rateOf returns the speed that an edge's values or labels give, or 0.
func rateOf(e *element) fleet.Rate {
	speeds := []float64{number(e.get("linkspeedraw")), speedIn(e.get("linkspeed") + e.get("linkspeedunits"))}
	for _, key := range []string{"rate", "bandwidth", "speed", "capacity", "linklabel", "linktype", "label"} {
		speeds = append(speeds, speedIn(e.get(key)))
	}
	for _, bits := range speeds {
		if 1 <= bits && bits <= float64(fastest) {
			return fleet.Rate(bits + 0.5)
		}
	}
	return 0
}

func speedIn(label string) float64 {
	label = strings.ToLower(label)
	if m := spelledRate.FindStringSubmatch(label); m != nil {
		return number(cmp.Or(m[1], "1")) * number(m[2]) * bitsOf[m[3]]
	} else if m := carrierRate.FindStringSubmatch(label); m != nil {
		return number(cmp.Or(m[1], "1")) * number(cmp.Or(m[3], "1")) * bitsOf[m[2]+m[4]]
	}
	return 0
}

// guessRates gives links that state no speed the median of the others.
func (n *network) guessRates() {
	var stated []fleet.Rate
	for _, l := range n.links {
		if l.rate > 0 {
			stated = append(stated, l.rate)
		}
	}
	usual := DefaultRate
	if len(stated) > 0 {
		usual = median(stated)
	}
	for _, l := range n.links {
		l.rate = cmp.Or(l.rate, usual)
	}
	if guessed := len(n.links) - len(stated); guessed > 0 {
		n.note("Guessed %s (--rate) for the links that state no speed: %d of %d.", humanize.SI(float64(usual), "bit"), guessed, len(n.links))
	}
}
