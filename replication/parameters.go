package replication

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Parameters are what a user gave for an admission. It asks for each that it has.
type Parameters struct {
	given, used map[string]string
	fault       error
}

// Number returns a parameter that is above zero.
func (p *Parameters) Number(name string, otherwise float32) float32 {
	value := float64(otherwise)
	if text, given := p.given[name]; given {
		if value, _ = strconv.ParseFloat(text, 32); !(value > 0 && value <= math.MaxFloat32) {
			p.fault = fmt.Errorf("%s=%s: write a number above zero", name, text)
		}
	}
	p.used[name] = strconv.FormatFloat(value, 'g', -1, 32)
	return float32(value)
}

// Choice returns a parameter that is one of some words, by default the first.
func (p *Parameters) Choice(name string, words ...string) string {
	word, given := p.given[name]
	if !given {
		word = words[0]
	} else if !slices.Contains(words, word) {
		p.fault = fmt.Errorf("%s=%s: use one of %s", name, word, strings.Join(words, ", "))
	}
	p.used[name] = word
	return word
}

func (p *Parameters) check(admission string) error {
	for _, name := range slices.Sorted(maps.Keys(p.given)) {
		if _, used := p.used[name]; !used {
			known := append([]string{"routing", "admission", "eviction"}, slices.Sorted(maps.Keys(p.used))...)
			return fmt.Errorf("%s has no setting %q; it has %s", admission, name, strings.Join(known, ", "))
		}
	}
	return p.fault
}
