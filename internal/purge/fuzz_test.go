package purge

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

func FuzzPatternsAndLog(f *testing.F) {
	log := appendRecords(nil, ccn.Purge{Number: 3}, ccn.Purge{Number: 5, After: 3, Stale: true, Patterns: []ccn.Pattern{Prefix("/v/")}})
	f.Add("a%20b//", "c.ts?d=100%", log)
	f.Add("a%20b/", "100%.ts", log[:len(log)-1])
	f.Fuzz(func(t *testing.T, folder, rest string, records []byte) {
		start := ccn.Name("/v/" + folder + "/")
		name := start + ccn.Name(rest)
		if len(name) > ccn.MaxNameSize {
			return
		}
		patterns := []ccn.Pattern{Prefix(start), Name(name), Name(ccn.Name(name.Path()))}
		if unescaped, err := url.PathUnescape(string(name)); err == nil && !strings.Contains(unescaped, "%") {
			patterns = append(patterns, Name(ccn.Name(unescaped)))
		}
		for i, pattern := range patterns {
			table := NewTable()
			table.Add(ccn.Purge{Number: 1, Patterns: []ccn.Pattern{pattern}})
			if table.Judge(name, 0, 0) != Gone || table.Judge("/w"+name[2:], 0, 0) != Clear {
				t.Errorf("pattern %d misses %q, or reaches into another service", i, name)
			}
		}

		// The second is a record with a good checksum, whatever it holds.
		sealed := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(len(rest))), xxh3.HashString(rest))
		for _, b := range [][]byte{records, append(sealed, rest...)} {
			for p, b, ok := cutRecord(b); ok; p, b, ok = cutRecord(b) {
				again, left, ok := cutRecord(appendRecords(nil, p))
				if !ok || len(left) > 0 || p.Number <= p.After || fmt.Sprint(again) != fmt.Sprint(p) {
					t.Errorf("%v is saved and read as %v, %v", p, again, ok)
				}
			}
		}
	})
}
