package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/tracker/manifest"
)

type rewriteFlags struct {
	url, steering, tracker string
	origins, edges         []string
}

type rewriteResult struct {
	Changed  bool          `json:"changed"`
	Edges    []rewriteEdge `json:"edges"`
	Manifest string        `json:"manifest"`
}

type rewriteEdge struct {
	ID  string `json:"id"`
	URL string `json:"url"`
}

func rewriteCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "rewrite FILE --url URL --origin URL --edge URL...",
		Short: "Print a DASH or HLS manifest as a player would get it",
		Long: "Prints the manifest in FILE, or on standard input for -, with what lies under\n" +
			"--origin moved under --edge. It contacts nothing.",
		Example: "  vipeer rewrite film.mpd --url https://cdn.example.net/vod/film/film.mpd \\\n" +
			"    --origin https://cdn.example.net/vod/ --edge http://nice.example.net --edge http://lyon.example.net",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one manifest file, or - for standard input, and give each edge its own --edge; see `vipeer rewrite --help`")
			}
			return nil
		},
	}
	var flags rewriteFlags
	c.Flags().StringVar(&flags.url, "url", "", "the manifest's `URL` at the origin, after any redirects")
	c.Flags().StringArrayVar(&flags.origins, "origin", nil, "the `URL` under which media is moved; repeat it for mirrors")
	c.Flags().StringArrayVar(&flags.edges, "edge", nil, "the `URL` that it moves under; repeat it for alternatives, best first")
	c.Flags().StringVar(&flags.steering, "steering", "", "the `URL` of a content steering server")
	c.Flags().StringVar(&flags.tracker, "tracker", "", "the `URL` of the tracker that the player asked, in the form of --edge")
	asJSON := addJSONFlag(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		move, err := flags.move()
		if err != nil {
			return err
		}
		text, err := readManifest(args[0], c.InOrStdin())
		if err != nil {
			return err
		}
		out, err := manifest.Rewrite(text, move)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		changed := !bytes.Equal(out, text)
		if *asJSON {
			result := rewriteResult{Changed: changed, Manifest: string(out)}
			for _, e := range move.Edges {
				result.Edges = append(result.Edges, rewriteEdge(e))
			}
			return printJSON(c.OutOrStdout(), result)
		}
		if _, under := move.Path(move.URL); !changed && !under {
			c.PrintErrln("note: nothing changed, as neither --url nor any media is under --origin")
		}
		_, err = c.OutOrStdout().Write(out)
		return err
	}
	return c
}

// readManifest keeps to the tracker's limit, and takes gzip as the tracker does.
func readManifest(file string, stdin io.Reader) ([]byte, error) {
	if file != "-" {
		f, err := os.Open(file)
		if err != nil && strings.Contains(file, "://") {
			return nil, fmt.Errorf("%s is no file, and rewrite fetches nothing; pipe the manifest to `vipeer rewrite -`", file)
		} else if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		stdin = f
	}
	text, err := io.ReadAll(io.LimitReader(stdin, httpcache.MaxManifestSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > httpcache.MaxManifestSize:
		err = httpcache.ErrManifestSize
	case bytes.HasPrefix(text, []byte("\x1f\x8b")):
		text, err = httpcache.Decode(text, "gzip")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return text, nil
}

func (f rewriteFlags) move() (m manifest.Move, err error) {
	switch {
	case f.url == "":
		return m, errors.New("--url is missing; give the manifest's address at the origin, as in --url https://cdn.example.net/vod/film.mpd")
	case len(f.origins) == 0:
		return m, errors.New("--origin is missing; give the folder to move, as in --origin https://cdn.example.net/vod/")
	case len(f.edges) == 0:
		return m, errors.New("--edge is missing; give where to move it, as in --edge http://edge.example.net")
	}
	var faults []error
	folder := func(flag, text string) (o fleet.Origin) {
		if err := o.UnmarshalText([]byte(text)); err != nil {
			faults = append(faults, fmt.Errorf("--%s: %w", flag, err))
		}
		return o
	}
	withQuery := func(flag, text string) string {
		folder(flag, text[:strings.IndexAny(text+"?", "?#")])
		return text
	}
	prefix := func(flag, text string) string { return strings.TrimSuffix(string(folder(flag, text)), "/") }

	var service fleet.Service
	for _, origin := range f.origins {
		service.Origins = append(service.Origins, folder("origin", origin))
	}
	m.URL, m.Public = withQuery("url", f.url), f.url
	m.Path = func(url string) (string, bool) {
		rest, ok := service.Below(url)
		return "/" + rest, ok
	}
	for _, edge := range f.edges {
		m.Edges = appendEdge(m.Edges, prefix("edge", edge))
	}
	if f.steering != "" {
		m.Steering = withQuery("steering", f.steering)
	}
	// With no tracker the result stands in the manifest's place, and links go to the edge.
	m.Tracker = m.Edges[0].URL
	if f.tracker != "" {
		path, under := m.Path(m.URL)
		if !under {
			path = "/"
		}
		m.Tracker = prefix("tracker", f.tracker)
		m.Public = m.Tracker + path
	}
	return m, errors.Join(faults...)
}

var notInID = regexp.MustCompile(`[^A-Za-z0-9._]+`)

// appendEdge names an edge after its host and port, and numbers any others there.
func appendEdge(edges []manifest.Edge, address string) []manifest.Edge {
	if slices.ContainsFunc(edges, func(e manifest.Edge) bool { return e.URL == address }) {
		return edges
	}
	name := "edge"
	if u, err := url.Parse(address); err == nil {
		name = strings.TrimPrefix(notInID.ReplaceAllString(u.Host, "-"), "-")
	}
	id := name
	for n := 2; slices.ContainsFunc(edges, func(e manifest.Edge) bool { return e.ID == id }); n++ {
		id = fmt.Sprintf("%s_%d", name, n)
	}
	return append(edges, manifest.Edge{ID: id, URL: address})
}
