// Package admin serves a node's metrics, health, API and console.
package admin

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
)

const maxConnections = 256

// Config is what the admin listener shows.
type Config struct {
	Metrics   prometheus.Gatherer
	Ready     func() error
	API       http.Handler // For /api/.
	Console   http.Handler
	Names     []string // Of this host.
	TLS       *tls.Config
	Profiling bool
	Log       *slog.Logger
}

// Serve serves on a listener until the returned server is closed.
func Serve(listener net.Listener, config Config) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(config.Metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := config.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	})
	mux.Handle("/api/", onlyAs(config.Names, config.API))
	mux.Handle("/", config.Console)
	if config.Profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	server := &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	go func() { _ = server.Serve(eitherListener{netutil.LimitListener(listener, maxConnections), config.TLS}) }()
	return server
}

// onlyAs keeps a site from reading the API in its visitors' browsers, by pointing its own
// name at this address. Names that nobody outside can own are let through.
func onlyAs(names []string, api http.Handler) http.Handler {
	private := []string{"", ".localhost", ".local", ".internal", ".svc", ".arpa"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
		if _, err := netip.ParseAddr(host); err == nil || r.Method != http.MethodGet || slices.Contains(names, host) || slices.Contains(private, path.Ext(host)) {
			api.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusMisdirectedRequest)
		_, _ = io.WriteString(w, `{"error": "the fleet file does not give this node that host name; use its address, or a name that the file has"}`+"\n")
	})
}
