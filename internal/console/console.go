// Package console is the web page by which operators watch and operate a fleet. It
// loads nothing from elsewhere, and knows only what the API tells it.
package console

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"path"
)

//go:embed web
var web embed.FS

// Handler serves it. In the demo, player is the page that it shows in a frame.
func Handler(player string) http.Handler {
	files, _ := fs.Sub(web, "web")
	policy := "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	if player != "" {
		policy += "; frame-src " + player + " http://127.0.0.1:*" // The tracker redirects to an edge.
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "Cache-Control": "no-cache",
		} {
			w.Header().Set(name, value)
		}
		// A host's own tables may lack these, or have them wrong.
		if kind, known := map[string]string{".js": "text/javascript", ".css": "text/css", ".json": "application/json"}[path.Ext(r.URL.Path)]; known {
			w.Header().Set("Content-Type", kind+"; charset=utf-8")
		}
		if r.URL.Path == "/demo.json" {
			_ = json.NewEncoder(w).Encode(map[string]string{"player": player})
		} else {
			http.FileServerFS(files).ServeHTTP(w, r)
		}
	})
}
