package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/signed"
	"github.com/vipeer-cdn/vipeer/node/edge"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

type signFlags struct {
	fleet, key, scope string
	ttl               fleet.Duration
	from, until       unixTime
	inQuery           bool
}

type signedURL struct {
	URL     string    `json:"url"`
	Token   string    `json:"token"`
	Covers  string    `json:"covers"`
	Expires time.Time `json:"expires"`
}

func signCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "sign --fleet FLEET URL", Short: "Make a signed URL for a title",
		Long: "Prints the URL with a token for its title: the folder that the service's title pattern gives, or else\n" +
			"a manifest's folder, or else that one file. It contacts no node.",
		Example: `  vipeer sign --fleet fleet.yaml /vod/film/manifest.mpd --ttl 4h
  vipeer sign --fleet fleet.yaml https://tv.example.net/live/one/index.m3u8 --scope /live/`,
		Args: oneArgument("URL", "/vod/film/manifest.mpd"),
	}
	f, asJSON := &signFlags{}, addJSONFlag(c)
	c.Flags().StringVar(&f.fleet, "fleet", "fleet.yaml", "the fleet's `FILE`")
	addTextFlag(c, &f.ttl, "ttl", "TIME", "6h", "how long it lasts, which must cover all of the viewing")
	addTextFlag(c, &f.from, "from", "TIME", "", "when it starts to be valid (default now)")
	addTextFlag(c, &f.until, "until", "TIME", "", "when it expires, in place of --ttl")
	c.Flags().StringVar(&f.scope, "scope", "", "the `FOLDER` that it covers, in place of the title")
	c.Flags().StringVar(&f.key, "key", "", "the `ID` of the key (default: the service's first)")
	c.Flags().BoolVar(&f.inQuery, "query", false, "put the token in the query, as RFC 9246 does, and not in the path")
	c.MarkFlagsMutuallyExclusive("ttl", "until")
	c.RunE = func(c *cobra.Command, args []string) error {
		result, err := f.sign(args[0])
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(c.OutOrStdout(), result)
		}
		_, err = fmt.Fprintln(c.OutOrStdout(), result.URL)
		return err
	}
	return c
}

func (f *signFlags) sign(url string) (r signedURL, _ error) {
	network, err := loadFleet(f.fleet)
	if err != nil {
		return r, err
	}
	s, rest, err := operate.Locate(network, url)
	if err != nil {
		return r, err
	}
	at := slices.IndexFunc(s.Access.Keys, func(k fleet.SigningKey) bool { return f.key == "" || k.ID == f.key })
	if at < 0 {
		return r, fmt.Errorf("service %s has no such key; list it in access.keys, as in [{id: 2027a, secret: \"${file:2027a.key}\"}]", s.Name)
	}
	key, err := signed.LoadKey(network, s, s.Access.Keys[at])
	if err != nil {
		return r, err
	}
	if r.Covers, err = f.covered(s, ccn.Name(rest).Path()); err != nil {
		return r, err
	}
	from := time.Time{}
	if r.Expires = time.Now(); f.from != 0 {
		from = time.Unix(int64(f.from), 0)
		r.Expires = from
	}
	r.Expires = time.Unix(cmp.Or(int64(f.until), r.Expires.Add(time.Duration(f.ttl)).Unix()), 0).UTC()
	if r.Token, err = key.Sign(s.Name, r.Covers, from, r.Expires); len(r.Token) > signed.MaxToken {
		return r, fmt.Errorf("the token would have more than %d bytes; give a shorter --scope", signed.MaxToken)
	}
	if r.URL = siteFor(network, s, url) + edge.TokenPath + r.Token + s.Path + rest; f.inQuery {
		r.URL = siteFor(network, s, url) + string(ccn.Name(s.Path+rest).WithQuery(fleet.TokenParameter+"="+r.Token))
	}
	return r, err
}

// covered never gives a whole service away unless it is asked to.
func (f *signFlags) covered(s *fleet.Service, path string) (string, error) {
	scope := operate.Escape(strings.TrimSuffix(f.scope, "/") + "/")
	switch title, known := s.TitleOf(path); {
	case f.scope != "" && !strings.HasPrefix(s.Path+path, scope):
		return "", fmt.Errorf("the URL is not in %s; give a folder that it lies in, as in %s", scope, s.Path)
	case f.scope != "":
		return scope, nil
	case path == "" || known && title == "":
		return "", errors.New("the title's folder is the whole service; to cover all of that, add --scope " + s.Path)
	case known:
		return s.Path + title, nil
	}
	return s.Path + path, nil
}

// siteFor keeps the one that the operator gave, unless that is the origin's.
func siteFor(f *fleet.Fleet, s *fleet.Service, url string) string {
	if _, atOrigin := s.Below(url); !strings.HasPrefix(url, "/") && !atOrigin {
		return fleet.SiteOf(url)
	}
	for _, n := range append(f.With(fleet.Tracker), f.With(fleet.Edge)...) {
		if site := n.PlayerURL(true); len(s.Hosts) == 0 {
			return site
		} else if scheme, _, _ := strings.Cut(site, ":"); site != "" {
			return scheme + "://" + s.Hosts[0]
		}
	}
	return ""
}
