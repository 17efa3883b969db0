package pop

import (
	"bytes"
	"io"
	"net/http"

	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// readManifest reads a manifest before its head is made, as only its text says
// whether it is live. It also undoes gzip, which not every player can.
func (r *sharedResponse) readManifest(x *httpcache.Exchange) error {
	if x.Status != http.StatusOK || !httpcache.IsManifest(x.Name, x.Response) || httpcache.ForbidsSharing(x.Response) != "" {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(r.Body, httpcache.MaxManifestSize+1))
	if err != nil {
		_ = r.Body.Close()
		return err
	}
	if len(text) <= httpcache.MaxManifestSize {
		if plain, err := httpcache.Decode(text, x.Response.Get("Content-Encoding")); err == nil {
			text, x.Response = plain, x.Response.Without("Content-Encoding")
			r.header, r.ContentLength = x.Response, int64(len(text))
		}
		x.Length = int64(len(text))
	}
	x.Live = httpcache.LiveCap(x.Name, text)
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(text), r.Body), r.Body}
	return nil
}
