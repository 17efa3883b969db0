package gate

import (
	"net/url"
	"strings"
	"testing"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A viewer must not be able to add or hide a parameter that the origin heeds.
func FuzzAsSigned(f *testing.F) {
	f.Add("/a.m3u8", "b=1&_HLS_msn=2&CMCD=x&CMCDx=3&"+fleet.KeyMark+"=1")
	f.Fuzz(func(t *testing.T, path, query string) {
		if strings.Contains(path, "?") {
			return
		}
		signed := asSigned(path + "?" + query)
		signedPath, signedQuery, _ := strings.Cut(signed, "?")
		if signedPath != path || asSigned(signed) != signed {
			t.Fatalf("%q and %q give %q", path, query, signed)
		}
		asked, _ := url.ParseQuery(query)
		kept, _ := url.ParseQuery(signedQuery)
		for name, values := range asked {
			if name != "CMCD" && name != fleet.KeyMark && !strings.HasPrefix(name, "_HLS_") && len(kept[name]) != len(values) {
				t.Errorf("%q has lost %q", signed, name)
			}
		}
	})
}
