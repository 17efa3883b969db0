package gate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

const (
	authTime, mostAsking = 3 * time.Second, 512
	// A refusal is kept no longer than this, so that a viewer who has just paid can watch.
	refusalTTL = time.Second
)

// presented is the viewer's fields that the check is shown. Its answer can depend on no others.
var presented = []string{"Authorization", "Cookie", "User-Agent"}

// auth asks the operator's own service, as nginx's auth_request does.
type auth struct {
	*fleet.Service
	transport *http.Transport // A bare one follows no redirect, and heeds no proxy variable.
	answers   memo[verdict]
	asking    singleflight.Group
	open      atomic.Int64
}

type verdict struct {
	refusal *Refusal
	until   time.Time
}

func newAuth(s *fleet.Service, remembered int) *auth {
	return &auth{Service: s, answers: newMemo[verdict](remembered), transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 16 << 10}}
}

// keyOf hashes all that an answer holds for.
func (a *auth) keyOf(r *Request) [sha256.Size]byte {
	target := asSigned(r.Rest)
	path := ccn.Name(target).Path()
	scope := path
	if title, known := a.TitleOf(path); a.Access.AuthScope == fleet.ByFolder && (known || title != "") {
		scope = title
	}
	var room [1024]byte
	text := r.Viewer.AppendTo(room[:0])
	for _, part := range [...]string{schemeOf(r), r.Method, r.Host, scope, target[len(path):]} {
		text = append(append(text, '\n'), part...)
	}
	for name, value := range r.Header.All() {
		if ccn.HasName(presented, name) {
			text = append(append(append(append(text, '\n'), name...), ':'), value...)
		}
	}
	return sha256.Sum256(text)
}

func (a *auth) check(r *Request) *Refusal {
	sum := a.keyOf(r)
	if kept, ok := a.answers.get(string(sum[:])); ok && r.Now.Before(kept.until) {
		return kept.refusal
	}
	key := string(sum[:])
	answer, _, _ := a.asking.Do(key, func() (any, error) {
		refusal, ttl := a.ask(r)
		a.answers.put(key, verdict{refusal, r.Now.Add(ttl)})
		return refusal, nil
	})
	return answer.(*Refusal)
}

func unavailable(detail any) (*Refusal, time.Duration) {
	return &Refusal{By: AuthRequest, Status: http.StatusServiceUnavailable, Reason: "access cannot be checked now", Detail: fmt.Sprint(detail)}, 0
}

func (a *auth) ask(r *Request) (_ *Refusal, ttl time.Duration) {
	defer a.open.Add(-1)
	if a.open.Add(1) > mostAsking {
		return unavailable("too many checks are under way")
	}
	ctx, cancel := context.WithTimeout(context.Background(), authTime)
	defer cancel()
	out, _ := http.NewRequestWithContext(ctx, http.MethodGet, a.Access.AuthRequest, nil) // The fleet file has been checked.
	for name, value := range map[string]string{
		"X-Original-URI": a.Path + asSigned(r.Rest), "X-Original-Method": r.Method, "X-Forwarded-Host": r.Host, "X-Forwarded-Proto": schemeOf(r), "X-Forwarded-For": r.Viewer.String(),
	} {
		out.Header.Set(name, strings.Clone(value))
	}
	for name, value := range r.Header.All() {
		if ccn.HasName(presented, name) {
			out.Header.Add(strings.Clone(name), strings.Clone(value))
		}
	}
	response, err := a.transport.RoundTrip(out)
	if err != nil {
		return unavailable(err)
	}
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // So that the connection can be used again.
	_ = response.Body.Close()
	if ttl = time.Duration(a.Access.AuthTTL); strings.Contains(strings.ToLower(response.Header.Get("Cache-Control")), "no-store") {
		ttl = 0
	}
	switch status := response.StatusCode; {
	case status/100 == 2:
		return nil, ttl
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		refusal := &Refusal{By: AuthRequest, Status: status, Reason: "access is denied"}
		if challenge := response.Header.Get("WWW-Authenticate"); challenge != "" {
			refusal.Fields = refusal.Fields.With("WWW-Authenticate", challenge)
		}
		return refusal, min(ttl, refusalTTL)
	}
	return unavailable("auth_request answered " + response.Status + ", and not 2xx, 401 or 403")
}
