package pop

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// mostSkew is how far from its own clock S3 lets a signature's time be.
const mostSkew = 15 * time.Minute

// These are the fields that viewers get from a bucket, besides those of CORS. Each
// kind of server has its own for accounts, versions and metadata.
var (
	errorFields  = []string{"Content-Range", "Date", "Retry-After", "Vary"}
	objectFields = append([]string{
		"Accept-Ranges", "Age", "Cache-Control", "CDN-Cache-Control", "Content-Disposition", "Content-Encoding",
		"Content-Language", "Content-Type", "ETag", "Expires", "Last-Modified",
	}, errorFields...)
)

const (
	checkKeys   = "check access_key and secret_key"
	checkToken  = "renew the keys and session_token, and reload"
	checkRegion = "check the region, and that the origin's URL is the bucket's in that region"
	checkClock  = "set this machine's clock"
)

// fixes are for the codes of S3's errors that no request can get past.
var fixes = map[string]string{
	"InvalidAccessKeyId": checkKeys, "SignatureDoesNotMatch": checkKeys, "InvalidSecurity": checkKeys,
	"ExpiredToken": checkToken, "InvalidToken": checkToken, "TokenRefreshRequired": checkToken,
	"AuthorizationHeaderMalformed": checkRegion, "PermanentRedirect": checkRegion, "IllegalLocationConstraintException": checkRegion,
	"TemporaryRedirect": checkRegion, "RequestTimeTooSkewed": checkClock, "NoSuchBucket": "check the bucket's name in the origin's URL",
}

// An s3Error is what is used of an error's body. The rest can echo the access key
// and the signed text.
type s3Error struct{ Code string }

var plainWord = regexp.MustCompile(`^[A-Za-z]{1,48}$`)

// hidesReason reports whether only a response's body tells whose fault it is.
func hidesReason(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusForbidden
}

// ownResponse returns a response that has nothing but a status.
func ownResponse(status int) *response {
	return &response{Response: &http.Response{
		StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)), Header: http.Header{}, Body: http.NoBody,
	}}
}

// screen returns what viewers may see of a bucket's response. A refusal that the
// operator has to mend is an error, so that it counts as a failure of the origin.
func (b *bucket) screen(resp *response, o *origin) (*response, error) {
	status, isPreflight := resp.StatusCode, resp.Request.Method == http.MethodOptions
	switch {
	case isPreflight:
		resp.drain()
	case status == http.StatusNotModified || status < http.StatusMultipleChoices && isObject(resp.Header):
		b.proven.Store(true)
		resp.Header = only(resp.Header, objectFields)
		return resp, nil
	case status < http.StatusMultipleChoices:
		_, status = resp.Body.Close(), http.StatusNotFound
	default:
		var e s3Error
		if _ = xml.Unmarshal(resp.drain(), &e); !plainWord.MatchString(e.Code) {
			e.Code = ""
		}
		if fix := e.fix(resp, time.Now()); fix != "" {
			return nil, fmt.Errorf("%s: the bucket answered %s; %s", resp.Request.URL.Host, strings.TrimSpace(fmt.Sprint(status, " ", e.Code)), fix)
		} else if e.Code == "AccessDenied" {
			status = b.denied(o)
		}
	}
	own := ownResponse(status)
	if own.Header = only(resp.Header, errorFields); status != http.StatusRequestedRangeNotSatisfiable {
		own.Header.Del("Content-Range")
	}
	return own, nil
}

// isObject tells an object from a listing, which a URL that names no bucket could reach.
func isObject(h http.Header) bool {
	return h.Get("ETag") != "" || h.Get("Last-Modified") != ""
}

func only(h http.Header, names []string) http.Header {
	maps.DeleteFunc(h, func(name string, _ []string) bool { return !ccn.HasName(names, name) && !httpcache.IsCORS(name) })
	return h
}

// fix returns what the operator should do, or "" for an error that is about one object.
func (e s3Error) fix(resp *response, now time.Time) string {
	status := resp.StatusCode
	date, err := http.ParseTime(resp.Header.Get("Date"))
	switch skew := now.Sub(date).Abs(); {
	case err == nil && skew > mostSkew && hidesReason(status):
		return fmt.Sprintf("%s, which differs from the bucket's by %v", checkClock, skew.Round(time.Minute))
	case fixes[e.Code] != "":
		return fixes[e.Code]
	case status < http.StatusBadRequest:
		return checkRegion
	case status == http.StatusUnauthorized || status == http.StatusForbidden && e.Code != "AccessDenied" && e.Code != "InvalidObjectState":
		return checkKeys
	}
	return ""
}

// denied returns the status for AccessDenied, which S3 also says of a missing object
// to keys that may not list the bucket. It warns unless that is the likely reason.
func (b *bucket) denied(o *origin) int {
	if !b.MissingIs404 || !b.proven.Load() {
		b.quiet.Do(func() {
			o.log.Warn("the bucket denies access; let the keys read its objects, or if this one is missing, set missing_is_404",
				"missing_is_404", b.MissingIs404, "has_read_others", b.proven.Load())
		})
	}
	if b.MissingIs404 {
		return http.StatusNotFound
	}
	return http.StatusForbidden
}
