package pop

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// emptyPayload is the SHA-256 of no bytes.
const emptyPayload = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

// A bucket signs requests for the objects of an S3 server, and for nothing else.
type bucket struct {
	fleet.Bucket
	keys aws.Credentials
	// The signer remembers what it derives from a secret key under the access key
	// alone, so it must not outlive a reload.
	signer *v4.Signer
	proven atomic.Bool // These keys have read an object.
	quiet  rate.Sometimes
}

func newBucket(f *fleet.Fleet, c fleet.Bucket) (*bucket, error) {
	access, accessErr := revealField(f, "s3: access_key", c.AccessKey)
	secret, secretErr := revealField(f, "s3: secret_key", c.SecretKey)
	token, tokenErr := revealField(f, "s3: session_token", c.SessionToken)
	return &bucket{
		Bucket: c, keys: aws.Credentials{AccessKeyID: access, SecretAccessKey: secret, SessionToken: token},
		signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }), // S3 escapes once.
		quiet:  rate.Sometimes{Interval: time.Minute},
	}, errors.Join(accessErr, secretErr, tokenErr)
}

// refusedStatus returns the answer to a request that is for no object, or else 0.
func refusedStatus(r request) int {
	key, err := url.PathUnescape(pathOf(r.Name))
	switch {
	case r.method != http.MethodGet && r.method != http.MethodHead && r.method != http.MethodOptions:
		return http.StatusMethodNotAllowed
	case err != nil:
		return http.StatusBadRequest
	case key == "" || strings.HasSuffix(key, "/") || slices.Contains(strings.Split(key, "/"), "."):
		return http.StatusNotFound // A server could take it for a folder, and list that.
	}
	return 0
}

// objectURL returns the URL of a name, without its query. The path is escaped in
// the one way in which S3 spells it when it checks the signature.
func objectURL(origin *url.URL, name ccn.Name) *url.URL {
	key, _ := url.PathUnescape(pathOf(name))
	path := origin.Path + key
	return &url.URL{Scheme: origin.Scheme, Host: origin.Host, Path: path, RawPath: httpbinding.EscapePath(path, false)}
}

// sign signs a request that reads. A preflight needs no signature.
func (b *bucket) sign(ctx context.Context, out *http.Request, now time.Time) error {
	if out.Method != http.MethodGet && out.Method != http.MethodHead {
		return nil
	}
	out.Header.Set("X-Amz-Content-Sha256", emptyPayload)
	return b.signer.SignHTTP(ctx, b.keys, out, emptyPayload, "s3", b.Region, now)
}
