package main

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/node"
)

type serveFlags struct {
	runFlags
	name string

	origin               fleet.Origin
	service              fleet.Service
	bucket               fleet.Bucket
	headers, certs, keys []string
	aliases, followed    []string
	single               fleet.Node
	state                string
	printConfig          bool
	singleOnly           []string // The names of the flags for these.
}

func serveCommand() *cobra.Command {
	var f serveFlags
	c := &cobra.Command{
		Use:   "serve {--origin URL | FLEET [--node NAME]}",
		Short: "Run one cache in front of an origin, or nodes of a fleet",
		Example: `  vipeer serve --origin https://cdn.example.net/video/ --disk 100GiB
  vipeer serve fleet.yaml --node nice
  vipeer serve fleet.yaml              # every node, in this process`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	c.Flags().SortFlags = false
	addTextFlag(c, &f.origin, "origin", "URL", "", "run one node, with no file, that caches this origin")
	addTextFlag(c, &f.single.HTTP, "listen", "ADDR", "127.0.0.1:8080", "where players connect")
	addTextFlag(c, &f.single.HTTPS, "https", "ADDR", "", "where players connect over HTTPS, with HTTP/2 and HTTP/3")
	c.Flags().StringArrayVar(&f.certs, "cert", nil, "a certificate `FILE` for --https; repeat it for more host names")
	c.Flags().StringArrayVar(&f.keys, "key", nil, "the key `FILE` of each --cert")
	c.Flags().StringArrayVar(&f.headers, "origin-header", nil, "a `\"NAME: VALUE\"` to send with every origin request; may be repeated. A value may hold ${env:NAME} or ${file:PATH}")
	c.Flags().StringVar(&f.service.OriginHost, "origin-host", "", "the `HOST` to name to the origin, if not that of its URL")
	c.Flags().StringVar(&f.service.OriginCA, "origin-ca", "", "a `FILE` of the authorities to trust for the origin")
	c.Flags().StringVar(&f.bucket.Region, "s3-region", "", "sign requests for an S3 bucket in this `REGION`")
	c.Flags().StringVar((*string)(&f.bucket.AccessKey), "s3-access-key", "", "the bucket's access key: a `SECRET` such as '${env:NAME}' or '${file:PATH}'")
	c.Flags().StringVar((*string)(&f.bucket.SecretKey), "s3-secret-key", "", "its secret key, as a `SECRET`")
	c.Flags().StringVar((*string)(&f.bucket.SessionToken), "s3-session-token", "", "the token of temporary keys, as a `SECRET`")
	c.Flags().BoolVar(&f.bucket.MissingIs404, "s3-missing-is-404", false, "take the bucket's 403 for a missing object as 404")
	c.Flags().StringSliceVar(&f.aliases, "alias", nil, "another `HOST` or URL of the origin, as manifests name it; may be repeated")
	c.Flags().StringSliceVar(&f.followed, "follow-redirects", nil, "a `HOST` to which the origin's redirects are followed; may be repeated")
	c.Flags().StringVar(&f.single.AccessLog, "access-log", "", "the `FILE` for a line of JSON about each request; - is stdout")
	addTextFlag(c, &f.single.AccessLogSize, "access-log-size", "SIZE", "", "the most that the access log takes, with its older parts (default "+fleet.DefaultAccessLogSize.String()+")")
	addTextFlag(c, &f.single.Admin, "admin", "ADDR", "127.0.0.1:9101", "/metrics, /healthz, /readyz and the API; any free port if the default is taken")
	addTextFlag(c, &f.single.RAM, "ram", "SIZE", fleet.DefaultRAM.String(), "memory for the cache")
	addTextFlag(c, &f.single.Disk, "disk", "SIZE", "", "disk space for the cache; without it, only memory is used")
	addTextFlag(c, &f.single.Eviction, "eviction", "NAME", "", "value (the default) or lru")
	c.Flags().StringVar(&f.state, "state", "state", "the `DIR` for the node's data")
	c.Flags().BoolVar(&f.printConfig, "print-config", false, "print the fleet file that these flags stand for, and stop")
	c.Flags().VisitAll(func(flag *pflag.Flag) { f.singleOnly = append(f.singleOnly, flag.Name) })
	c.Flags().StringVar(&f.name, "node", "", "run only the fleet's node of this `NAME`")
	f.add(c, "info")
	return c
}

func (f *serveFlags) run(c *cobra.Command, args []string) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	if len(args) == 1 {
		options.Load = func() (*fleet.Fleet, error) { return f.load(c, args[0]) }
	} else if options.Load, err = f.singleNode(c); err != nil || f.printConfig {
		return err
	}
	network, err := options.Load()
	if err != nil {
		return err
	}
	names, err := f.nodesToRun(network)
	if err != nil {
		return err
	}
	for _, note := range node.Notes(network, names) {
		options.Log.Warn(note)
	}

	signals := catchSignals()
	defer node.KeepWithinMemory(network, names)()
	group, err := node.Start(network, names, options)
	if err != nil {
		return err
	}
	ctx, cancel := f.awaitSignal(signals, func() node.Group { return group })
	defer cancel()
	group.Shutdown(ctx)
	options.Log.Info("stopped")
	return nil
}

func (f *serveFlags) load(c *cobra.Command, file string) (*fleet.Fleet, error) {
	for _, flag := range f.singleOnly {
		if c.Flags().Changed(flag) {
			return nil, fmt.Errorf("--%s is for a node without a fleet file; leave out either it or %s", flag, file)
		}
	}
	return loadFleet(file)
}

// singleNode returns what reads the fleet that the flags stand for.
func (f *serveFlags) singleNode(c *cobra.Command) (func() (*fleet.Fleet, error), error) {
	switch {
	case f.origin == "":
		return nil, errors.New("say what to serve: `vipeer serve --origin URL`, or `vipeer serve FLEET`")
	case f.name != "":
		return nil, errors.New("--node picks a node of a fleet file; leave it out with --origin")
	case !c.Flags().Changed("admin") && f.single.Admin == f.single.HTTP:
		f.single.Admin = "127.0.0.1:0"
	case !c.Flags().Changed("admin") && !f.printConfig:
		f.single.Admin = freeOrAny(f.single.Admin)
	}
	if err := f.gather(); err != nil {
		return nil, err
	}
	text, err := fleet.Single(f.service, f.state, f.single)
	if err != nil {
		return nil, err
	}
	load := func() (*fleet.Fleet, error) { return fleet.Parse("", text) }
	if _, err = load(); err == nil && f.printConfig {
		_, err = c.OutOrStdout().Write(text)
	}
	return load, err
}

// gather puts the flags that come in several parts where they belong.
func (f *serveFlags) gather() error {
	if len(f.certs) != len(f.keys) || (f.single.HTTPS == "") != (len(f.certs) == 0) {
		return errors.New("--https needs a --cert, and each --cert needs --https and a --key")
	}
	for i := range f.certs {
		f.single.Certificates = append(f.single.Certificates, fleet.Certificate{Cert: f.certs[i], Key: f.keys[i]})
	}
	return f.gatherOrigin()
}

func (f *serveFlags) gatherOrigin() error {
	if f.bucket != (fleet.Bucket{}) {
		if f.service.S3 = &f.bucket; f.bucket.Region == "" || f.bucket.AccessKey == "" || f.bucket.SecretKey == "" {
			return errors.New("a bucket needs --s3-region, --s3-access-key and --s3-secret-key; write a key in single quotes, as in '${env:NAME}'")
		}
	}
	for _, alias := range f.aliases {
		f.service.Aliases = append(f.service.Aliases, fleet.Alias(alias))
	}
	for _, host := range f.followed {
		f.service.FollowRedirects = append(f.service.FollowRedirects, fleet.HostPattern(host))
	}
	f.service.Origins, f.service.OriginHeaders = []fleet.Origin{f.origin}, map[string]fleet.Secret{}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return errors.New(`--origin-header needs a colon, as in --origin-header "Authorization: Bearer abc"`)
		}
		f.service.OriginHeaders[strings.TrimSpace(name)] = fleet.Secret(strings.TrimSpace(value))
	}
	return nil
}

// nodesToRun also makes the keys, where all nodes are in this process.
func (f *serveFlags) nodesToRun(network *fleet.Fleet) ([]string, error) {
	names, err := pickNodes(network, f.name)
	if f.name == "" {
		_, err = identity.Issue(network.StateDir(), names)
	}
	if f.name == "" && err != nil && len(network.Links)+len(network.Control) == 0 {
		slog.Warn("without keys, the node takes no purge, drain or prefetch; give it a state folder that it can write to", "error", err)
		return names, nil
	}
	return names, err
}

// pickNodes returns the node that --node names, or all.
func pickNodes(network *fleet.Fleet, name string) ([]string, error) {
	switch {
	case name == "":
		return network.Names(), nil
	case network.Node(name) == nil:
		return nil, fmt.Errorf("the fleet has no node %q; it has %s", name, strings.Join(network.Names(), ", "))
	}
	return []string{name}, nil
}
