package edge

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// standIn takes the place of a viewer's prefixes while a manifest is rewritten, so that
// one rewrite serves all who have tokens. No origin can know it.
var standIn = fleet.OwnPath + rand.Text()

// standIns returns them for the prefixes that a request has, and those that it is to hand on.
func (x *Exchange) standIns() (carried, carry string) {
	if x.handsOn = x.carry(); !x.service.Access.Judges() { // They are part of the name, which is the viewer's own anyway.
		return x.carried, x.handsOn
	} else if x.handsOn != "" {
		carry = standIn
	}
	switch x.carried {
	case x.handsOn:
		return carry, carry
	case "":
		return "", carry
	}
	return fleet.OwnPath + "other", carry
}

// sendRewrite answers with a rewritten manifest, and with the fields in x.ownFields.
func (e *Edge) sendRewrite(x *Exchange, s shape, r *rewrite, now time.Time) (sent int, err error) {
	if r.blanks == 0 {
		return e.sendText(x, r.head, r.text, now)
	} else if r.blanks*len(x.handsOn) > 2*httpcache.MaxManifestSize {
		e.refuse(x, http.StatusRequestURITooLong, "the manifest names too many URLs for so long a token", nil)
		return 0, nil
	}
	text, own := encode(bytes.ReplaceAll(r.text, []byte(standIn), []byte(x.handsOn)), s.gzip)
	head := *r.head
	head.Length, head.Header = int64(len(text)), head.Header+own
	return e.sendText(x, &head, text, now)
}
