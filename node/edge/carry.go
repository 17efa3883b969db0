package edge

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// Players drop a manifest's query when they resolve the URLs in it, but keep its
// path. So the parameters that a service lists in carry_query travel as
//
//	/.vipeer/_query/<the parameters, in base64url>/<the usual path>
//
// and are put back in the query before the request has a name.
const carryPath = fleet.OwnPath + "query/"

// cutCarried splits a path after its prefix of carried parameters, if it has one.
func cutCarried(target string) (prefix, rest string) {
	encoded, ok := strings.CutPrefix(target, carryPath)
	if !ok {
		return "", target
	}
	end := strings.IndexAny(encoded, "/?")
	if end < 0 {
		end = len(encoded)
	}
	return target[:len(carryPath)+end], encoded[end:]
}

// withoutCarried returns a URL, or a part of one, that is fit for a log.
func withoutCarried(url string) string {
	for {
		start := strings.Index(url, carryPath)
		if start < 0 {
			return url
		}
		_, rest := cutCarried(url[start:])
		url = url[:start] + rest
	}
}

// restore returns a target with the parameters that a prefix carried, but for those
// that it has of its own. It uses buffer for the result, and returns that too.
func (s *service) restore(buffer []byte, prefix, target string) (restored string, _ []byte, err error) {
	buffer = append(buffer[:0], prefix[len(carryPath):]...)
	encoded := len(buffer)
	if buffer, err = base64.RawURLEncoding.AppendDecode(buffer, buffer); err != nil {
		return "", buffer, err
	}
	carried, start := view(buffer[encoded:]), len(buffer)
	buffer = append(buffer, target...)
	_, query, hasQuery := strings.Cut(target, "?")
	for parameter := range strings.SplitSeq(carried, "&") {
		if key := keyOf(parameter); slices.Contains(s.CarryQuery, key) && !hasKey(query, key) {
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

// carry returns the prefix for the parameters of a request that its service carries,
// or "" if it has none of them.
func (x *Exchange) carry() string {
	_, query, _ := strings.Cut(string(x.name), "?")
	carried := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		return !slices.Contains(x.service.CarryQuery, keyOf(parameter))
	})
	if len(carried) == 0 {
		return ""
	}
	return carryPath + base64.RawURLEncoding.EncodeToString([]byte(strings.Join(carried, "&")))
}

// From returns the name of what a player gets by a path that it has from a manifest.
func (n Names) From(manifest ccn.Name, target string) (ccn.Name, error) {
	x := &Exchange{Request: Request{Target: target}}
	if err := n.routes.resolve(x); err != nil {
		return "", err
	}
	x.name = manifest
	return n.Of("", x.carry()+target)
}
