package replication

import (
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

func TestAChoiceGetsItsDefaultsOrSaysWhatWouldWork(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "repprob:admission=repprob:draw=random:eviction=value:headroom=16:routing=home",
		"LCE: routing = home":            "lce:admission=lce:eviction=lru:routing=home",
		"hash:admission=probcache":       "hash:admission=probcache:eviction=lru:routing=home:window=10",
		"lru":                            "use one of repprob, ",
		"repprob:routing=far":            "use home or direct",
		"repprob:headroom=0":             "above zero",
		"repprob:draw=often":             "one of random, always, never",
		"repprob:admission=lce:window=1": `lce has no setting "window"`,
	} {
		var c fleet.Caching
		if err := c.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		if s, err := New(c); err == nil && s.Settings.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, %v", text, s.Settings, err)
		}
	}
}
