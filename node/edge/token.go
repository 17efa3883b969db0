package edge

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// TokenPath starts the path of a signed URL, so that all which a manifest names inherits the token:
//
//	/.vipeer/_token/<the token>/<the usual path>
const TokenPath = fleet.OwnPath + "token/"

// takeToken cuts the token out of a target in which it is a parameter of the path or the
// query, as RFC 9246 has it. That one wins over one in front, and either over a cookie.
func (x *Exchange) takeToken() {
	const name = fleet.TokenParameter + "="
	if strings.Contains(string(x.Header), name) {
		x.takeCookie()
	}
	at := strings.Index(x.Target, name)
	if at < 1 || !strings.Contains("?&;", x.Target[at-1:at]) {
		return
	}
	before, after := x.Target[:at-1], ""
	if x.token = x.Target[at+len(name):]; strings.ContainsAny(x.token, "/?&;") {
		end := strings.IndexAny(x.token, "/?&;")
		x.token, after = x.token[:end], x.token[end:]
	}
	if strings.HasPrefix(after, "&") {
		before, after = x.Target[:at], after[1:]
	}
	x.tokenBuffer = append(append(x.tokenBuffer[:0], before...), after...)
	x.Target = view(x.tokenBuffer)
}

// takeCookie takes the token from its cookie, unless there is one. Where the service has
// shared fetches carry cookies, that one leaves the request now, as it must not select a variant either.
func (x *Exchange) takeCookie() {
	for name, value := range x.Header.All() {
		if x.token != "" {
			break
		} else if !ccn.SameName(name, "Cookie") {
			continue
		}
		for cookie := range strings.SplitSeq(value, ";") {
			if token, ok := tokenIn(cookie); ok && x.token == "" {
				x.token = token
			}
		}
	}
	if len(x.service.extra) > 0 && x.service.extra.Carries("Cookie", nil) {
		x.Header = withoutTokenFields(x.Header)
	}
}

// sharedFields returns the fields for a shared fetch. If those have a URL, its token leaves the request first.
func (x *Exchange) sharedFields(vary []string) ccn.Header {
	if x.service.extra.Carries("Referer", vary) || x.service.extra.Carries("CMCD-Request", vary) {
		x.Header = withoutTokenFields(x.Header)
	}
	return x.service.extra.Shared(x.Header, vary)
}

func tokenIn(cookie string) (token string, ok bool) {
	token, ok = strings.CutPrefix(strings.TrimSpace(cookie), fleet.TokenParameter+"=")
	return strings.Trim(token, `"`), ok
}

// withoutTokenFields returns a request's fields as the origin may see them: without the
// token's cookie, and without tokens in the fields that hold URLs.
func withoutTokenFields(fields ccn.Header) ccn.Header {
	var kept ccn.HeaderBuilder
	for name, value := range fields.All() {
		switch {
		case ccn.SameName(name, "Cookie"):
			others := slices.DeleteFunc(strings.Split(value, ";"), func(cookie string) bool {
				_, ok := tokenIn(cookie)
				return ok
			})
			if value = strings.TrimSpace(strings.Join(others, ";")); value == "" {
				continue
			}
		case ccn.SameName(name, "Referer") || ccn.SameName(name, "CMCD-Request"):
			value = withoutTokens(value)
		}
		kept.Add(name, value)
	}
	return kept.Header()
}

// carriedToken returns the request's token, if it is one that can be written into a URL.
func (x *Exchange) carriedToken() string {
	foreign := func(c rune) bool {
		return c != '.' && c != '-' && c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	}
	if len(x.service.Access.Keys) == 0 || strings.ContainsFunc(x.token, foreign) || strings.Trim(x.token, ".") == "" {
		return ""
	}
	return x.token
}

// secrets finds what follows our prefixes, a token's parameter, and whatever else looks like a JWT.
var secrets = regexp.MustCompile(`(?i:(/|%2F|%252F)\.vipeer(/|%2F|%252F)_(token|query)(/|%2F|%252F))[\w.-]*|;?` + fleet.TokenParameter + `(=|%3[Dd])[\w.-]*|eyJ[\w-]{8,}\.[\w-]{8,}[\w.-]*`)

// Loggable returns a URL or a path without its query, and without any token.
func Loggable(url string) string { return withoutTokens(ccn.Name(url).Path()) }

// withoutTokens returns text that is fit for a log.
func withoutTokens(text string) string {
	if !strings.Contains(text, "vipeer") && !strings.Contains(text, "eyJ") && !strings.Contains(text, fleet.TokenParameter) {
		return text
	}
	return secrets.ReplaceAllString(text, "")
}
