package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// DefaultStrategy is that of a fleet that names none.
const DefaultStrategy = "repprob"

// Caching chooses a strategy, and replaces any of its three parts. Package
// replication knows the names.
type Caching struct {
	Strategy   string
	Routing    string
	Admission  string
	Eviction   Eviction
	Parameters map[string]string
}

// UnmarshalText reads the name of a strategy, and any "key=value" after it, as in
// "repprob:eviction=lru:headroom=8".
func (c *Caching) UnmarshalText(text []byte) error {
	*c = Caching{}
	for i, part := range strings.Split(strings.ToLower(string(text)), ":") {
		switch key, value, paired := strings.Cut(strings.ReplaceAll(part, " ", ""), "="); {
		case i == 0 && !paired:
			c.Strategy = key
		case !paired:
			return fmt.Errorf("%q is no setting; write a strategy as in repprob:eviction=lru:headroom=8", part)
		case key == "routing":
			c.Routing = value
		case key == "admission":
			c.Admission = value
		case key == "eviction":
			if err := c.Eviction.UnmarshalText([]byte(value)); err != nil {
				return err
			}
		case c.Parameters == nil:
			c.Parameters = map[string]string{key: value}
		default:
			c.Parameters[key] = value
		}
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (c Caching) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

func (c Caching) String() string {
	settings := map[string]string{"routing": c.Routing, "admission": c.Admission, "eviction": string(c.Eviction)}
	maps.Copy(settings, c.Parameters)
	text := cmp.Or(c.Strategy, DefaultStrategy)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if settings[key] != "" {
			text += ":" + key + "=" + settings[key]
		}
	}
	return text
}

// IsZero reports whether nothing is chosen.
func (c Caching) IsZero() bool { return c.String() == DefaultStrategy }

// Gives reports whether the file has a value, by its path.
func (f *Fleet) Gives(path string) bool { return (&checker{Fleet: f}).given(path) }

// Refuse returns the error for a value that another package has found wrong.
func (f *Fleet) Refuse(path string, err error) error {
	c := &checker{Fleet: f}
	c.fault(path, "%v", err)
	return c.err()
}
