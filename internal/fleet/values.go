package fleet

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The types here read the scalars of a fleet file. Their errors say what would work.

// A Role is a job that a node does.
type Role string

// The roles.
const (
	Edge    Role = "edge"
	Core    Role = "core"
	PoP     Role = "pop"
	Tracker Role = "tracker"
	Planner Role = "planner"
	Worker  Role = "worker"
)

// UnmarshalText also takes the paper's names for the roles.
func (r *Role) UnmarshalText(text []byte) error {
	name := Role(strings.ToLower(string(text)))
	name = cmp.Or(map[Role]Role{"vec": Edge, "vcc": Core, "vpp": PoP, "dtracker": Tracker}[name], name)
	return oneOf(r, name, "role", Edge, Core, PoP, Tracker, Planner, Worker)
}

// A Transport is what a link runs on.
type Transport string

// The transports.
const (
	QUIC Transport = "quic"
	TLS  Transport = "tls"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Transport) UnmarshalText(text []byte) error {
	return oneOf(t, Transport(strings.ToLower(string(text))), "transport", QUIC, TLS)
}

// An Eviction is how a store chooses what to keep.
type Eviction string

// The ways of eviction.
const (
	ByValue Eviction = "value"
	LRU     Eviction = "lru"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Eviction) UnmarshalText(text []byte) error {
	return oneOf(e, Eviction(strings.ToLower(string(text))), "way of eviction", ByValue, LRU)
}

func oneOf[T ~string](into *T, value T, what string, choices ...T) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); choice == value {
			*into = value
			return nil
		}
	}
	return fmt.Errorf("%q is no %s; %s", value, what, suggest(string(value), names))
}

// quantity is a number, with a point if any, and a unit.
var quantity = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([A-Za-z/]*)$`)

// A Size is a number of bytes.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	match := quantity.FindStringSubmatch(string(text))
	if match != nil && match[2] == "" {
		return fmt.Errorf("the size %s has no unit; write one, as in %sMiB or %[2]sGiB", text, match[1])
	}
	if match != nil {
		if len(match[2]) == 1 && !strings.EqualFold(match[2], "B") {
			match[2] += "iB" // As nginx and Varnish mean it.
		}
		number, _ := strconv.ParseFloat(match[1], 64)
		unit, err := humanize.ParseBytes("1" + match[2]) // It would round 4.1MB down.
		if bytes := math.Round(number * float64(unit)); err == nil && bytes <= 1<<55 {
			*s = Size(bytes)
			return nil
		}
	}
	return fmt.Errorf("%q is no size; write a number and a unit, as in 512MiB, 1.5GiB or 2TB", text)
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String uses the largest unit that keeps the size exact.
func (s Size) String() string {
	for _, unit := range []struct {
		name string
		size Size
	}{{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}} {
		if s != 0 && s%unit.size == 0 {
			return strconv.FormatInt(int64(s/unit.size), 10) + unit.name
		}
	}
	return strconv.FormatInt(int64(s), 10) + "B"
}

// A Rate is a number of bits a second.
type Rate int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) error {
	if match := quantity.FindStringSubmatch(string(text)); match != nil && !strings.Contains(match[2], "Bps") {
		number, _ := strconv.ParseFloat(match[1], 64)
		unit := strings.NewReplacer("bps", "bit", "bit/s", "bit").Replace(strings.ToLower(match[2]))
		bits := number * map[string]float64{"bit": 1, "kbit": 1e3, "mbit": 1e6, "gbit": 1e9, "tbit": 1e12}[unit]
		if bits >= 1 && bits < math.MaxInt64 {
			*r = Rate(math.Round(bits))
			return nil
		}
	}
	return fmt.Errorf("%q is no rate; write a number and a unit, as in 100Mbit or 10Gbit", text)
}

// MarshalText implements encoding.TextMarshaler.
func (r Rate) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%dbit", r), nil }

// A Duration is a length of time that is not negative.
type Duration time.Duration

const longestDuration = 10 * 365 * 24 * time.Hour

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	spelled := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	parsed, err := time.ParseDuration(spelled)
	if days, ok := strings.CutSuffix(spelled, "d"); ok && strings.Trim(days, "+.0123456789") == "" {
		parsed, err = time.ParseDuration(days + "h")
		parsed = 24 * min(parsed, longestDuration)
	}
	if err != nil || parsed < 0 || parsed > longestDuration {
		return fmt.Errorf("%q is no duration; write a number and a unit, as in 4ms, 30s or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// A Share is a number from 0 to 1.
type Share float64

// UnmarshalJSON takes the number that a Share is written as.
func (s *Share) UnmarshalJSON(text []byte) error { return s.UnmarshalText(text) }

// UnmarshalText also takes a percentage.
func (s *Share) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		value /= 100
	}
	if err != nil || !(0 <= value && value <= 1) {
		return fmt.Errorf("%q is no share; write a number from 0 to 1, or a percentage, as in 0.01 or 1%%", text)
	}
	*s = Share(value)
	return nil
}

// A Prefix is a range of IP addresses.
type Prefix struct{ netip.Prefix }

// UnmarshalText takes a single address too.
func (p *Prefix) UnmarshalText(text []byte) error {
	if ip, err := netip.ParseAddr(string(text)); err == nil {
		p.Prefix = netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen())
		return nil
	}
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil || prefix.Addr().Is4In6() {
		return fmt.Errorf("%q is no address prefix; write one as in 192.0.2.0/24 or \"2001:db8::/32\"", text)
	}
	p.Prefix = prefix.Masked()
	return nil
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_.-]*$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) error {
	host, port, err := net.SplitHostPort(string(text))
	number, portErr := strconv.ParseUint(port, 10, 16)
	_, ipErr := netip.ParseAddr(host)
	if err != nil || portErr != nil || ipErr != nil && !hostName.MatchString(host) {
		return fmt.Errorf("%q is no address; write a host and a port, as in 127.0.0.1:8080 or \"[::1]:8080\"", text)
	}
	*a = Address(net.JoinHostPort(host, strconv.FormatUint(number, 10)))
	return nil
}

// An Origin is the URL of a folder on an HTTP server. It ends in "/".
type Origin string

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Origin) UnmarshalText(text []byte) error {
	u, err := parseWebURL(string(text))
	if err != nil {
		return err
	}
	host := strings.ReplaceAll(u.Host, "%", "%25") // That of an IPv6 zone.
	*o = Origin(u.Scheme + "://" + host + strings.TrimSuffix(u.EscapedPath(), "/") + "/")
	return nil
}

func parseWebURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err == nil && u.User != nil:
		return nil, fmt.Errorf("%q holds a user name; leave it out", u.Redacted())
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, fmt.Errorf("%q is no HTTP URL; write one as in https://cdn.example.net/video/", text)
	case u.RawQuery != "" || u.Fragment != "":
		return nil, fmt.Errorf("%q has a query or a fragment; end it at its path", text)
	}
	return u, nil
}

// at returns the origin as it is known under another host.
func (o Origin) at(host string) Origin {
	scheme, _, _ := strings.Cut(string(o), "://")
	_, path := splitSite(string(o))
	return Origin(scheme + "://" + host + path)
}

// SiteOf returns a URL's scheme and host, spelled as a browser's Origin field would.
func SiteOf(absolute string) string {
	site, _ := splitSite(absolute)
	return site
}

func (o Origin) below(absolute string) (rest string, ok bool) {
	site, path := splitSite(string(o))
	otherSite, otherPath := splitSite(absolute)
	rest, ok = strings.CutPrefix(otherPath, path)
	return rest, ok && site == otherSite
}

// splitSite cuts a URL before its path, and spells the first part in one way.
func splitSite(absolute string) (site, path string) {
	scheme, rest, _ := strings.Cut(absolute, "://")
	host, path := rest, "/"
	if i := strings.IndexAny(rest, "/?"); i >= 0 {
		host, path = rest[:i], "/"+strings.TrimPrefix(rest[i:], "/")
	}
	scheme = strings.ToLower(scheme)
	return scheme + "://" + strings.TrimSuffix(strings.ToLower(host), map[string]string{"http": ":80", "https": ":443"}[scheme]), path
}
