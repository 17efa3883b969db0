package cmcd

import "testing"

func FuzzParse(f *testing.F) {
	f.Add(`br%3D1%2Cnor%3D%22a%252Fb%22`)
	f.Add(`nor=("a";r="0-9" "b" 3),v=2`)
	f.Add(`sid="`)
	f.Fuzz(func(t *testing.T, parameter string) {
		if d := Parse(parameter, ""); len(d) > mostKeys || len(d.Next()) > mostHints {
			t.Errorf("%d keys and %d hints", len(d), len(d.Next()))
		}
	})
}
