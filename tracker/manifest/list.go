package manifest

import "errors"

// A Listing is what a manifest names: absolute URLs, each once, in playing order.
type Listing struct {
	Manifests []string // Child playlists and remote elements, which List can read in turn.
	Media     []string // Initialization, index and media segments; never keys or licences.
	Live      bool     // The manifest will change.
}

// List returns what the manifest that is at url names.
func List(text []byte, url string) (Listing, error) {
	return Listing{}, errors.ErrUnsupported
}
