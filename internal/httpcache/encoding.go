package httpcache

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxManifestSize limits a manifest that is read as a whole, after decoding.
const MaxManifestSize = 16 << 20

// ErrManifestSize says that a manifest is past that limit.
var ErrManifestSize = errors.New("the manifest is larger than 16 MiB, which is the most that the tracker rewrites")

// Decode undoes a manifest's Content-Encoding.
func Decode(body []byte, encoding string) ([]byte, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		r, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(io.LimitReader(r, MaxManifestSize+1))
		if len(text) > MaxManifestSize {
			return nil, ErrManifestSize
		}
		return text, err
	}
	return nil, fmt.Errorf("the origin sent the encoding %q unasked", encoding)
}

// AcceptsGzip reports whether an Accept-Encoding field names gzip as welcome.
func AcceptsGzip(field string) bool {
	for _, item := range List(strings.ToLower(strings.ReplaceAll(field, " ", ""))) {
		if name, weight, weighted := strings.Cut(item, ";q="); name == "gzip" {
			return !weighted || number([]byte(weight)) > 0
		}
	}
	return false
}
