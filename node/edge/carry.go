package edge

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// Players drop a manifest's query when they resolve the URLs in it, but keep its
// path. So the parameters that a service lists in carry_query or forward_query travel as
//
//	/.vipeer/_query/<the parameters, in base64url>/<the usual path>
//
// and are put back in the query before the request has a name.
const carryPath = fleet.OwnPath + "query/"

// cutPrefix takes a prefix and the folder that follows it off a target, if it has one.
func cutPrefix(target, prefix string) (value, rest string) {
	value, ok := strings.CutPrefix(target, prefix)
	if end := strings.IndexByte(value, '/'); ok && end >= 0 {
		return value[:end], value[end:]
	}
	return "", target
}

// restore returns a target with the parameters that a prefix carried, but for those
// that it has of its own. It uses buffer for the result, and returns that too.
func (s *service) restore(buffer []byte, parameters, target string) (restored string, _ []byte, err error) {
	buffer = append(buffer[:0], parameters...)
	encoded := len(buffer)
	if buffer, err = base64.RawURLEncoding.AppendDecode(buffer, buffer); err != nil {
		return "", buffer, err
	}
	carried, start := view(buffer[encoded:]), len(buffer)
	buffer = append(buffer, target...)
	_, query, hasQuery := strings.Cut(target, "?")
	for parameter := range strings.SplitSeq(carried, "&") {
		if key := keyOf(parameter); slices.Contains(s.carried, key) && !hasKey(query, key) {
			separator := byte('?')
			if hasQuery {
				separator = '&'
			}
			buffer, hasQuery = append(append(buffer, separator), parameter...), true
		}
	}
	return view(buffer[start:]), buffer, nil
}

func keyOf(parameter string) string {
	key, _, _ := strings.Cut(parameter, "=")
	return key
}

func hasKey(query, key string) bool {
	for parameter := range strings.SplitSeq(query, "&") {
		if keyOf(parameter) == key {
			return true
		}
	}
	return false
}

// appendParameters appends those of the request that are wanted, as a query.
func (x *Exchange) appendParameters(to []byte, wanted func(name string) bool) []byte {
	_, query, _ := strings.Cut(x.Target, "?")
	start := len(to)
	for parameter := range strings.SplitSeq(query, "&") {
		if wanted(keyOf(parameter)) {
			to = append(append(to, "&"[:min(1, len(to)-start)]...), parameter...)
		}
	}
	return to
}

// carry returns the prefixes for a request's token and for the parameters that its
// service carries, or "" if it has none of them. They are valid until the next request.
func (x *Exchange) carry() string {
	b := x.appendParameters(x.carryBuffer[:0], func(name string) bool { return slices.Contains(x.service.carried, name) })
	parameters := len(b)
	if token := x.carriedToken(); token != "" {
		b = append(append(b, TokenPath...), token...)
	}
	if parameters > 0 {
		b = base64.RawURLEncoding.AppendEncode(append(b, carryPath...), b[:parameters])
	}
	x.carryBuffer = b
	return view(b[parameters:])
}

// carryThrough makes a redirect within the service keep the viewer's tokens.
func (x *Exchange) carryThrough(fields ccn.Header) ccn.Header {
	to := fields.Get("Location")
	if carry := x.carry(); carry != "" && strings.HasPrefix(to, x.service.EdgePath()) && !strings.HasPrefix(to, "//") && !strings.HasPrefix(to, carry) {
		return fields.Without("Location").With("Location", carry+to)
	}
	return fields
}

// forwarded returns the parameters that go to the origin besides those of the name.
func (x *Exchange) forwarded() string {
	s, byRule := x.service, x.rule.Pass && !x.isKey
	if len(s.Access.ForwardQuery) == 0 && !byRule {
		return ""
	}
	return string(x.appendParameters(nil, func(name string) bool {
		return slices.Contains(s.Access.ForwardQuery, name) || byRule && !s.NamesBy(name) && name != "CMCD" && name != fleet.KeyMark && name != fleet.TokenParameter
	}))
}

// checkForwarded holds them to what a name may have.
func (x *Exchange) checkForwarded() error {
	if _, query, _ := strings.Cut(x.Target, "?"); query != "" && (len(x.service.Access.ForwardQuery) > 0 || x.rule.Pass) {
		return x.name.WithQuery(x.forwarded()).Check()
	}
	return nil
}

// From returns the name of what a player gets by a path that it has from a manifest.
func (n Names) From(manifest ccn.Name, target string) (ccn.Name, error) {
	x := &Exchange{Target: target}
	if err := n.routes.resolve(x); err != nil {
		return "", err
	}
	x.Target = string(manifest)
	return n.Of("", x.carry()+target)
}
