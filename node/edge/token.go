package edge

import (
	"net/http"
	"regexp"
	"strings"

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
	at := strings.Index(x.Target, name)
	if at < 1 || !strings.Contains("?&;", x.Target[at-1:at]) {
		if cookies := x.Header.Get("Cookie"); x.token == "" && strings.Contains(cookies, name) {
			if cookie, err := (&http.Request{Header: http.Header{"Cookie": {cookies}}}).Cookie(fleet.TokenParameter); err == nil {
				x.token = cookie.Value
			}
		}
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

// withoutTokens returns text that is fit for a log.
func withoutTokens(text string) string {
	if !strings.Contains(text, "vipeer") && !strings.Contains(text, "eyJ") && !strings.Contains(text, fleet.TokenParameter) {
		return text
	}
	return secrets.ReplaceAllString(text, "")
}
