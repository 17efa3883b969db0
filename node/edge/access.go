package edge

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/cmcd"
)

var unescapeDelimiters = strings.NewReplacer("%3F", "?", "%3f", "?", "%2F", "/", "%2f", "/")

// logAccess writes a request's line. Queries are left out, as they may hold tokens.
func (e *Edge) logAccess(x *Exchange) {
	viewer, _ := e.viewer(x)
	path, _, _ := strings.Cut(x.Target, "?")
	attributes := append(make([]slog.Attr, 0, 20),
		slog.String("id", fmt.Sprintf("%016x", x.id)), slog.String("viewer", viewer.String()), slog.String("protocol", x.Protocol),
		slog.String("method", x.Method), slog.String("host", x.Host), slog.String("path", withoutTokens(path)), slog.Int("status", x.status),
		slog.String("outcome", kindNames[x.outcome.kind]),
		slog.Int64("bytes_cache", x.bytes[fromCache]), slog.Int64("bytes_peer", x.bytes[fromPeer]), slog.Int64("bytes_origin", x.bytes[fromOrigin]),
		slog.Duration("header_ns", x.headerTime), slog.Duration("took_ns", time.Since(x.began)),
	)
	service := ""
	if x.service != nil {
		service = x.service.Name
	}
	for _, a := range []slog.Attr{
		slog.String("service", service), slog.String("range", x.query.Range),
		slog.String("not_cached", x.outcome.notCached), slog.String("error", x.failure),
	} {
		if a.Value.String() != "" {
			attributes = append(attributes, a)
		}
	}
	if len(x.trail) > 0 {
		attributes = append(attributes, slog.Any("hops", x.trail))
	}
	if x.cmcd != "" || x.hasCMCD {
		data := cmcd.Parse(x.cmcd, x.Header)
		if next, ok := data["nor"]; ok {
			next, _, _ = strings.Cut(unescapeDelimiters.Replace(next), "?")
			data["nor"] = next
		}
		for key, value := range data {
			if strings.Contains(value, "/") { // Some players name a title by its URL.
				value, _, _ = strings.Cut(value, "?")
			}
			data[key] = withoutTokens(value)
		}
		attributes = append(attributes, slog.Any("cmcd", data))
	}
	e.Access.LogAttrs(context.Background(), slog.LevelInfo, "request", attributes...)
}
