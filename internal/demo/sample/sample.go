// Package sample is the demo's built-in origin: a short clip, as DASH and as
// HLS over the same segments, and a page that plays it.
package sample

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html"
	"net/http"
	"path"
	"time"
)

// The paths of the clip's manifests.
const (
	DASH = "/clip/manifest.mpd"
	HLS  = "/clip/master.m3u8"
)

var (
	//go:embed player.html
	page []byte
	//go:embed clip
	clip embed.FS
)

// contentTypes does not depend on the host's MIME tables, which often lack these.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".m3u8": "application/vnd.apple.mpegurl",
	".m4s":  "video/iso.segment",
	".mp4":  "video/mp4",
	".mpd":  "application/dash+xml",
}

// Handler serves the player page at / and the clip under /clip/. The page asks
// the tracker at a URL for the manifest, whichever host it came from itself.
func Handler(tracker string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, "player.html", bytes.ReplaceAll(page, []byte("{{tracker}}"), []byte(html.EscapeString(tracker))))
	})
	mux.HandleFunc("GET /clip/{file}", func(w http.ResponseWriter, r *http.Request) {
		if body, err := clip.ReadFile(r.URL.Path[1:]); err == nil {
			serve(w, r, r.URL.Path, body)
		} else {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			http.NotFound(w, r)
		}
	})
	return mux
}

func serve(w http.ResponseWriter, r *http.Request, name string, body []byte) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Cache-Control", "max-age=86400")
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(body)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(body))
}
