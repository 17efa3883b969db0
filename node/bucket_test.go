package node_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/node"
)

const (
	accessKey, secretKey, sessionToken = "AKIAHIDDEN", "secret/HIDDEN", "token+HIDDEN"

	bucketKeys = `region: eu-west-3, access_key: ` + accessKey + `, secret_key: "${file:secret}", session_token: "${env:BUCKET_TOKEN}"`
	objectSize = 2*MiB + 5
)

var credential = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + accessKey + `/(\d{8}/eu-west-3/s3/aws4_request), ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// signedWith checks a request as S3 does, without the SDK.
func signedWith(secret string, r *http.Request) bool {
	parts := credential.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil || r.Header.Get("X-Amz-Security-Token") != sessionToken {
		return false
	}
	for name := range r.Header {
		if name = strings.ToLower(name); strings.HasPrefix(name, "x-amz-") && !strings.Contains(parts[2], name) {
			return false
		}
	}
	lines := []string{r.Method, strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(r.URL.Path)), r.URL.RawQuery}
	for name := range strings.SplitSeq(parts[2], ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+value)
	}
	canonical := sha256.Sum256([]byte(strings.Join(append(lines, "", parts[2], r.Header.Get("X-Amz-Content-Sha256")), "\n")))
	key := []byte("AWS4" + secret)
	for _, text := range append(strings.Split(parts[1], "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), parts[1], canonical)) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == parts[3]
}

// refuse answers with an error that echoes the request's credentials, as S3's do.
func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	w.Header().Set("X-Amz-Request-Id", "HIDDEN")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message><CanonicalRequest>%s</CanonicalRequest></Error>",
		code, accessKey, r.Header.Get("X-Amz-Security-Token"))
}

// A bucketNetwork is a fleet before a bucket in which every key is an object, and its log.
type bucketNetwork struct {
	*Network
	secret atomic.Value
	log    *logRecorder
}

type logRecorder struct {
	testing.TB
	mu   sync.Mutex
	text strings.Builder
}

func (l *logRecorder) Output() io.Writer { return l }

func (l *logRecorder) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logRecorder) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func startBucket(t *testing.T, layout, service string) *bucketNetwork {
	t.Setenv("BUCKET_TOKEN", sessionToken)
	b := &bucketNetwork{log: &logRecorder{TB: t}}
	b.Network = Prepare(b.log, strings.Replace(layout, "SERVICES", "services: [{name: vod, "+service+"}]", 1))
	b.secret.Store(secretKey)
	b.writeSecret(secretKey + "\n")
	b.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
		if !signedWith(b.secret.Load().(string), r) {
			refuse(w, r, 403, "SignatureDoesNotMatch")
			return
		}
		w.Header().Set("X-Amz-Meta-Owner", "HIDDEN")
		Content(r.URL.Path).Serve(w, r, objectSize)
	})
	b.Run(b.Fleet.Names()...)
	b.AwaitLinks()
	t.Cleanup(func() {
		if text, _ := json.Marshal(b.Fleet); strings.Contains(b.log.String()+string(text), "HIDDEN") {
			t.Errorf("a secret shows in\n%s%s", b.log, text)
		}
	})
	return b
}

func (b *bucketNetwork) writeSecret(text string) {
	if err := os.WriteFile(filepath.Join(filepath.Dir(b.File), "secret"), []byte(text), 0o600); err != nil {
		b.log.Fatal(err)
	}
}

// ask makes a request, whose response must show nothing of the bucket's own.
func (b *bucketNetwork) ask(method, path string, status int, fields ...string) *Reply {
	b.log.Helper()
	r := b.Viewer("edge").Open(method, path, nil, fields...).Finish().Want(status, nil)
	if strings.Contains(fmt.Sprint(r.Header, string(r.Bytes)), "HIDDEN") {
		b.log.Errorf("%s: the viewer sees %v %.200q", path, r.Header, r.Bytes)
	}
	return r
}

func TestABucketsObjectsAreFetchedWhateverTheirNames(t *testing.T) {
	for folder, service := range map[string]string{
		"/my bucket/": `origins: [ORIGIN/my%20bucket]`,
		"/":           `origins: [ORIGIN], origin_host: "films.s3.test:80", origin_headers: {X-Amz-Request-Payer: requester}`,
	} {
		b := startBucket(t, Single, service+", s3: {"+bucketKeys+"}")
		for path, key := range map[string]string{
			"/a%20b": "a b", "/a+b": "a+b", "/a%2fb": "a/b", "/a//b": "a//b", "//a": "/a", "/%c3%a9t%C3%A9": "été", "/%7E$(1),=@:*!%25%3F": "~$(1),=@:*!%?",
		} {
			b.ask("GET", path, 206, "Range", "bytes=-9").Want(206, Content(folder+key).Bytes(objectSize-9, objectSize))
		}
		tag := b.ask("GET", "/a+b", 200).Want(200, Content(folder+"a+b").Bytes(0, objectSize)).Header.Get("ETag")
		b.ask("GET", "/a+b", 304, "If-None-Match", tag, "Authorization", "the viewer's")
		b.ask("GET", "/a+b", 416, "Range", "bytes=9999999-", "Authorization", "the viewer's").WantField("Content-Range", fmt.Sprint("*/", objectSize))
		if host := b.Origin.Requests("/")[0].Host; folder == "/" && host != "films.s3.test" {
			t.Errorf("the host was %s", host)
		}
	}
}

func TestViewersCannotCommandABucket(t *testing.T) {
	b := startBucket(t, Tree, `origins: [ORIGIN/b/], s3: {`+bucketKeys+`}, rules: [{path: /keys/, pass: true}],
  access: {forward_query: [versionId], auth_request: ORIGIN/check}`)
	b.Origin.Handle("/check", func(http.ResponseWriter, *http.Request) {})
	b.Origin.Handle("/b/bare", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<ListBucketResult>HIDDEN") })
	for _, query := range []string{"", "?acl", "?versionId=1", "?response-content-type=text/html", "?_HLS_msn=4"} {
		b.ask("GET", "/a"+query, 200)
	}
	b.Origin.WantRequests(t, "/b/", 1)
	for _, path := range []string{"/", "/?list-type=2", "/film/", "/film%2F", "/.", "/%2e"} {
		b.ask("GET", path, 404)
	}
	for _, method := range []string{"PUT", "DELETE", "POST"} {
		b.ask(method, "/keys/1", 405)
	}
	b.Origin.WantRequests(t, "/b/", 1)

	b.ask("GET", "/bare", 404)
	b.ask("GET", "/keys/1?acl&versionId=1", 200, "X-Amz-Copy-Source", "viewer", "Authorization", "viewer", "Cookie", "viewer")
	b.ask("HEAD", "/keys/1", 200)
	b.ask("OPTIONS", "/keys/1", 403)
	for _, r := range b.Origin.Requests("/b/") {
		if r.URL.RawQuery != "" || strings.Contains(fmt.Sprint(r.Header), "viewer") || r.Method == "OPTIONS" && r.Header.Get("Authorization") != "" {
			t.Errorf("the bucket got %s %s %v", r.Method, r.RequestURI, r.Header)
		}
	}
}

func TestOnlyADenialThatCanMeanMissingBecomes404(t *testing.T) {
	for setting, missing := range map[string]int{"false": 403, "true": 404} {
		b := startBucket(t, Single, "origins: [ORIGIN], s3: {"+bucketKeys+", missing_is_404: "+setting+"}")
		for path, code := range map[string]string{"/missing": "AccessDenied", "/archived": "InvalidObjectState"} {
			b.Origin.Handle(path, func(w http.ResponseWriter, r *http.Request) { refuse(w, r, 403, code) })
		}
		b.ask("GET", "/missing", missing)
		b.ask("HEAD", "/missing", missing, "Authorization", "the viewer's")
		b.ask("GET", "/archived", 403)
		if strings.Count(b.log.String(), "denies access") != 1 || b.Metric("edge", "vipeer_origin_healthy") != 1 {
			t.Errorf("the origin counts as failing, or the log is\n%s", b.log)
		}
	}
}

func TestABucketThatRefusesOurKeysIsAFailingOrigin(t *testing.T) {
	for _, c := range []struct {
		status    int
		code, fix string
		skew      time.Duration
	}{
		{403, "InvalidAccessKeyId", "InvalidAccessKeyId; check access_key", 0},
		{403, "RequestTimeTooSkewed", "clock", 0},
		{403, "AccessDenied", "clock, which differs from the bucket's by 2h", 2*time.Hour + 10*time.Minute},
		{400, "ExpiredToken", "renew", 0},
		{301, "PermanentRedirect", "region", 0},
		{404, "NoSuchBucket", "bucket's name", 0},
	} {
		b := startBucket(t, Single, "origins: [ORIGIN], s3: {"+bucketKeys+", missing_is_404: true}")
		b.Origin.Handle("", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Date", time.Now().Add(c.skew).UTC().Format(http.TimeFormat))
			refuse(w, r, c.status, c.code)
		})
		b.ask("GET", "/a", 503, "Authorization", "the viewer's")
		if !strings.Contains(b.log.String(), c.fix) || b.Metric("edge", "vipeer_origin_healthy") != 0 {
			t.Errorf("%s: the origin counts as healthy, or the log is\n%s", c.code, b.log)
		}
	}
}

func TestAReloadRotatesAnOriginsSecrets(t *testing.T) {
	b := startBucket(t, Single, `origins: [ORIGIN], s3: {`+bucketKeys+`}, origin_headers: {X-Gate: "key ${file:secret}"}`)
	b.ask("HEAD", "/1", 200)
	b.secret.Store("next/HIDDEN")
	b.ask("HEAD", "/2", 503, "Authorization", "the viewer's")
	for _, bad := range []string{"", "two\nHIDDEN"} {
		b.writeSecret(bad)
		if _, err := (node.Group{b.Node("edge")}).Reload(); err == nil || !strings.Contains(err.Error(), "X-Gate") {
			t.Errorf("the secret %q: %v", bad, err)
		}
	}
	b.writeSecret("next/HIDDEN")
	if _, err := (node.Group{b.Node("edge")}).Reload(); err != nil {
		t.Fatal(err)
	}
	if b.ask("HEAD", "/3", 200); b.Origin.Requests("/3")[0].Header.Get("X-Gate") != "key next/HIDDEN" {
		t.Error("the origin header has its old value")
	}
}
