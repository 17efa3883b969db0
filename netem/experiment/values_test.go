package experiment

import (
	"reflect"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/workload"
	"github.com/vipeer-cdn/vipeer/replication"
)

// The file itself is not loaded here, as it names others to read.
func FuzzValues(f *testing.F) {
	for _, text := range []string{"0.5x, 2GiB", "5", "7,8,9", "repprob:eviction=lru:headroom=8, all", "lce:admission=probcache", "{kind: Daily, alpha: 0.9, bitrates: [2Mbit, 1Mbit]}", "{kind: live, bitrates: []}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sizes, _ := ParseList[Size](text)
		for _, size := range sizes {
			var again Size
			if err := again.UnmarshalText([]byte(size.String())); err != nil || again != size || (size.Times > 0) == (size.Each > 0) {
				t.Errorf("the size %#v is read again as %#v, %v", size, again, err)
			}
		}
		var seeds Seeds
		if seeds.UnmarshalText([]byte(text)) == nil && (len(seeds) == 0 || len(seeds) > max(mostRuns, len(text))) {
			t.Errorf("%q is %d seeds", text, len(seeds))
		}
		var strategies Strategies
		_ = strategies.UnmarshalText([]byte(text))
		for _, c := range strategies.expand() {
			s, err := replication.New(c)
			if err != nil {
				continue
			}
			var written fleet.Caching
			_ = written.UnmarshalText([]byte(s.Settings.String()))
			if again, err := replication.New(written); err != nil || again.Settings.String() != s.Settings.String() {
				t.Errorf("the strategy %q is read again as %q, %v", s.Settings, again.Settings, err)
			}
		}
		var w Workload
		if fleet.Decode("e.yaml", []byte(text), &w).Err() != nil {
			return
		}
		if spec, err := w.Complete(); err == nil {
			if again, err := spec.Complete(); err != nil || !reflect.DeepEqual(again, spec) || spec.Requests < 1 || spec.Requests > workload.MostRequests {
				t.Errorf("the workload %+v is completed again as %+v, %v", spec, again, err)
			}
		}
	})
}
