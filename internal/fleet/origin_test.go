package fleet

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

func withService(keys string) (*Fleet, error) {
	return Parse("f.yaml", []byte(strings.Replace(good, "    origins", "    "+keys+"\n    origins", 1)))
}

func TestFaultsOfTheOriginSideNameTheFixAndNoSecret(t *testing.T) {
	const bucket = "\n    s3: {region: a, access_key: HIDDEN, secret_key: HIDDEN}"
	for keys, want := range map[string]string{
		"s3: {access_key: HIDDEN, secret_key: HIDDEN}":                 "region: eu-west-3",
		"s3: {region: a, access_key: HIDDEN}":                          "needs access_key and secret_key",
		`s3: {region: a, access_key: HIDDEN, secret_key: "${HIDDEN}"}`: "${env:NAME}",
		`origin_headers: {A: "Bearer ${HIDDEN}"}`:                      "${env:NAME}",
		"origin_headers: {authorization: HIDDEN}" + bucket:             "part of the signature",
		"methods: [PUT]" + bucket:                                      "only read",
		"headers: [Cookie]" + bucket:                                   "remove headers",
		"keep_query: [acl]" + bucket:                                   "remove keep_query",
		"carry_query: [token]" + bucket:                                "add auth_request",
		"aliases: [a.test/video]":                                      "neither host nor URL",
		"follow_redirects: [https://a.test]":                           "without scheme",
		`follow_redirects: ["*"]`:                                      "is no host",
		`follow_redirects: ["*.net"]`:                                  "is no host",
		`follow_redirects: ["*.0.1"]`:                                  "is no host",
	} {
		_, err := withService(keys)
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:3: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HIDDEN") {
			t.Errorf("%s:\n got %v\nwant %q", keys, err, want)
		}
	}
}

func TestOnlyPoPsNeedTheFilesOfAnOriginsSecrets(t *testing.T) {
	f, err := withService(`origin_headers: {A: "${file:a}"}` + "\n    " + `s3: {region: a, access_key: "${file:a}", secret_key: "${file:b}"}`)
	if err != nil {
		t.Fatal(err)
	}
	if pop, edge := f.FilesOf(f.Node("paris")), f.FilesOf(f.Node("nice")); !slices.Equal(pop, []string{"a", "b"}) || len(edge) > 0 {
		t.Errorf("the PoP needs %q, and the edge %q", pop, edge)
	}
}

func TestAnAliasIsAHostWithTheOriginsPathOrAFolder(t *testing.T) {
	f, err := withService("aliases: [A.test, https://b.test/deep]")
	if err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		"http://a.test/media/1?x": "/1?x", "HTTPS://A.test:443/media/1": "/1", "https://b.test/deep/1": "/1",
		"https://a.test/1": "", "skd://a.test/media/1": "", "https://a.test:81/media/1": "", "http://b.test/deep/1": "", "https://b.test/deeper": "",
	} {
		if got, _ := f.PublicPath(url); got != want {
			t.Errorf("%s: %q, want %q", url, got, want)
		}
	}
}

func TestRedirectsAreFollowedOnlyToListedHostsAndPorts(t *testing.T) {
	f, err := withService(`follow_redirects: [a.test, "b.test:8443", "*.cdn.test", "[2001:db8::1]"]`)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"http://a.test/": true, "https://A.test:443/": true, "https://b.test:8443/": true, "https://x.y.cdn.test/": true, "http://[2001:db8::1]/": true,
		"http://a.test:81/": false, "https://b.test/": false, "https://x.a.test/": false, "https://cdn.test/": false, "https://xcdn.test/": false,
		"https://x.cdn.test:81/": false, "ftp://a.test/": false, "https://a.test@c.test/": false, "https://[::1%25.cdn.test]/": false,
	} {
		to, err := url.Parse(text)
		if got := err == nil && f.Services[0].Follows(&url.URL{Scheme: "http"}, to); got != want {
			t.Errorf("%s: %v", text, got)
		}
	}
}
