// Package fleet reads and checks the file that describes a network.
package fleet

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// FormatVersion is the version of the file's format that this program reads.
const FormatVersion = 1

// A Fleet is a checked fleet file with its defaults filled in.
type Fleet struct {
	Version  int       `json:"version,omitempty" yaml:"version,omitempty"`
	State    string    `json:"state" yaml:"state"`
	Control  []string  `json:"control,omitempty" yaml:"control,omitempty,flow"`
	Services []Service `json:"services" yaml:"services"`
	Nodes    []Node    `json:"nodes" yaml:"nodes"`
	Links    []Link    `json:"links,omitempty" yaml:"links,omitempty"`
	// TransitCost is what a byte from an origin costs, in average links.
	TransitCost float64 `json:"transit_cost,omitempty" yaml:"transit_cost,omitempty"`
	Strategy    Caching `json:"strategy,omitzero" yaml:"strategy,omitempty"`
	// OriginDelay and OriginRate are those of each PoP's transit link, in the simulator and the lab.
	OriginDelay Duration `json:"origin_delay,omitempty" yaml:"origin_delay,omitempty"`
	OriginRate  Rate     `json:"origin_rate,omitempty" yaml:"origin_rate,omitempty"`
	Planning    Planning `json:"planning,omitzero" yaml:"planning,omitempty"`
	// Scheduler is that of jobs, with its settings. Package schedule knows the names.
	Scheduler string `json:"scheduler,omitempty" yaml:"scheduler,omitempty"`
	// HomeGrace is how long a node that cannot be reached keeps its homes.
	HomeGrace Duration `json:"home_grace,omitempty" yaml:"home_grace,omitempty"`
	// Geofeed is a file, after RFC 8805, that gives the region of each prefix.
	Geofeed string `json:"geofeed,omitempty" yaml:"geofeed,omitempty"`
	// SteeringInterval is how often players ask which edge to use.
	SteeringInterval Duration `json:"steering_interval,omitempty" yaml:"steering_interval,omitempty"`

	file, sum string
	lines     map[string]int // By the path of a value, as in "nodes[2].peer".
}

// A Service is a tree of URLs and the origins that hold it.
type Service struct {
	Name    string   `json:"name" yaml:"name"`
	Path    string   `json:"path" yaml:"path"` // Starts and ends with "/".
	Origins []Origin `json:"origins" yaml:"origins,flow"`
	Methods []string `json:"methods,omitempty" yaml:"methods,omitempty,flow"`
	Headers []string `json:"headers,omitempty" yaml:"headers,omitempty,flow"`
	Hosts   []string `json:"hosts,omitempty" yaml:"hosts,omitempty,flow"`
	// Title is patterns for the folders of titles, as players name them.
	Title []string `json:"title,omitempty" yaml:"title,omitempty,flow"`
	// Fallback is where viewers go when no edge is left.
	Fallback Origin `json:"fallback,omitempty" yaml:"fallback,omitempty"`

	OriginHost     string            `json:"origin_host,omitempty" yaml:"origin_host,omitempty"`
	OriginHeaders  map[string]Secret `json:"-" yaml:"origin_headers,omitempty"`
	OriginCA       string            `json:"origin_ca,omitempty" yaml:"origin_ca,omitempty"`
	ConnectTimeout Duration          `json:"connect_timeout,omitempty" yaml:"connect_timeout,omitempty"`
	Timeout        Duration          `json:"timeout,omitempty" yaml:"timeout,omitempty"`

	S3              *Bucket       `json:"s3,omitempty" yaml:"s3,omitempty"`
	Aliases         []Alias       `json:"aliases,omitempty" yaml:"aliases,omitempty,flow"`
	FollowRedirects []HostPattern `json:"follow_redirects,omitempty" yaml:"follow_redirects,omitempty,flow"`

	IgnoreQuery []string `json:"ignore_query,omitempty" yaml:"ignore_query,omitempty,flow"`
	KeepQuery   []string `json:"keep_query,omitempty" yaml:"keep_query,omitempty,flow"`
	CarryQuery  []string `json:"carry_query,omitempty" yaml:"carry_query,omitempty,flow"`
	CORS        []string `json:"cors,omitempty" yaml:"cors,omitempty,flow"`
	Live        []string `json:"live,omitempty" yaml:"live,omitempty,flow"`
	ReadAhead   *int     `json:"read_ahead,omitempty" yaml:"read_ahead,omitempty"`

	Access    Access  `json:"access,omitzero" yaml:"access,omitempty"`
	Rules     []Rule  `json:"rules,omitempty" yaml:"rules,omitempty"`
	ShareKeys bool    `json:"share_keys,omitempty" yaml:"share_keys,omitempty"` // Those for decryption.
	Cutover   Cutover `json:"cutover,omitzero" yaml:"cutover,omitempty"`

	DefaultTTL           Duration `json:"default_ttl,omitempty" yaml:"default_ttl,omitempty"`
	MinTTL               Duration `json:"min_ttl,omitempty" yaml:"min_ttl,omitempty"`
	MaxTTL               Duration `json:"max_ttl,omitempty" yaml:"max_ttl,omitempty"`
	StaleWhileRevalidate Duration `json:"stale_while_revalidate,omitempty" yaml:"stale_while_revalidate,omitempty"`
	StaleIfError         Duration `json:"stale_if_error,omitempty" yaml:"stale_if_error,omitempty"`
}

// A Node is one process of the fleet.
type Node struct {
	Name         string        `json:"name" yaml:"name"`
	Roles        []Role        `json:"roles" yaml:"roles,flow"`
	HTTP         Address       `json:"http,omitempty" yaml:"http,omitempty"`
	HTTPS        Address       `json:"https,omitempty" yaml:"https,omitempty"`
	Certificates []Certificate `json:"certificates,omitempty" yaml:"certificates,omitempty"`
	Proxies      []Prefix      `json:"proxies,omitempty" yaml:"proxies,omitempty,flow"`
	AccessLog    string        `json:"access_log,omitempty" yaml:"access_log,omitempty"`
	URL          string        `json:"url,omitempty" yaml:"url,omitempty"`
	Peer         Address       `json:"peer,omitempty" yaml:"peer,omitempty"`
	Advertise    Address       `json:"advertise,omitempty" yaml:"advertise,omitempty"`
	Admin        Address       `json:"admin,omitempty" yaml:"admin,omitempty"`
	Clients      []Prefix      `json:"clients,omitempty" yaml:"clients,omitempty,flow"`
	Region       []string      `json:"region,omitempty" yaml:"region,omitempty,flow"`
	Site         string        `json:"site,omitempty" yaml:"site,omitempty"`
	Bandwidth    Rate          `json:"bandwidth,omitempty" yaml:"bandwidth,omitempty"`
	RAM          Size          `json:"ram,omitempty" yaml:"ram,omitempty"`
	Disk         Size          `json:"disk,omitempty" yaml:"disk,omitempty"`
	Disks        []Disk        `json:"disks,omitempty" yaml:"disks,omitempty"`
	Eviction     Eviction      `json:"eviction,omitempty" yaml:"eviction,omitempty"`
	Pin          []string      `json:"pin,omitempty" yaml:"pin,omitempty,flow"` // Public paths that end in "/".
	PinRoom      Size          `json:"pin_room,omitempty" yaml:"pin_room,omitempty"`
	// A worker runs tasks in Slots. Those of one Machine type are alike, and cost Price for each slot and hour.
	Slots   int     `json:"slots,omitempty" yaml:"slots,omitempty"`
	Machine string  `json:"machine,omitempty" yaml:"machine,omitempty"`
	Price   float64 `json:"price,omitempty" yaml:"price,omitempty"`

	AccessLogSize Size `json:"access_log_size,omitempty" yaml:"access_log_size,omitempty"`
}

// DefaultAccessLogSize is the most that an access log takes with its older parts, unless its node says.
const DefaultAccessLogSize Size = 1 << 30

// A Certificate is the files, in PEM, by which players know a node.
type Certificate struct {
	Cert string `json:"cert" yaml:"cert"`
	Key  string `json:"key" yaml:"key"`
}

// A Disk is a folder for a part of a node's store.
type Disk struct {
	Dir  string `json:"dir" yaml:"dir"`
	Size Size   `json:"size" yaml:"size"`
}

// A Link joins two nodes.
type Link struct {
	Between   []string  `json:"between" yaml:"between,flow"`
	Cost      float64   `json:"cost,omitempty" yaml:"cost,omitempty"`
	Delay     Duration  `json:"delay,omitempty" yaml:"delay,omitempty"`
	Rate      Rate      `json:"rate,omitempty" yaml:"rate,omitempty"`
	Jitter    Duration  `json:"jitter,omitempty" yaml:"jitter,omitempty"`
	Loss      Share     `json:"loss,omitempty" yaml:"loss,omitempty"`
	Transport Transport `json:"transport,omitempty" yaml:"transport,omitempty"`
}

// StateDir returns the folder for keys and the nodes' data.
func (f *Fleet) StateDir() string { return f.Resolve(f.State) }

// Resolve returns a path that the file gives.
func (f *Fleet) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(f.file), path)
}

// FilesOf returns the files that a node reads besides this one and its keys.
func (f *Fleet) FilesOf(n *Node) (files []string) {
	for _, c := range n.Certificates {
		files = append(files, c.Cert, c.Key)
	}
	if n.Is(Tracker) && f.Geofeed != "" {
		files = append(files, f.Geofeed)
	}
	for _, s := range f.Services {
		if n.Is(Edge, Tracker) {
			files = append(files, s.Access.files()...)
		}
		for _, file := range s.originFiles() {
			if n.Is(PoP) && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// StoreFolder is the name of a store's folder, in that of its node.
const StoreFolder = "store"

// Stores returns the folders of a node's store, which has none if it is in memory.
func (f *Fleet) Stores(n *Node) (stores []Disk) {
	disks := n.Disks
	if n.Disk > 0 {
		disks = []Disk{{f.State, n.Disk}}
	}
	for _, d := range disks {
		stores = append(stores, Disk{filepath.Join(f.Resolve(d.Dir), n.Name, StoreFolder), d.Size})
	}
	return stores
}

// ServiceOf returns the service that has a path on any host, and the rest of the
// path, or nil. The longest match wins.
func (f *Fleet) ServiceOf(path string) (found *Service, rest string) {
	for i, s := range f.Services {
		if below, ok := strings.CutPrefix(path, s.EdgePath()); ok && (found == nil || len(below) < len(rest)) {
			found, rest = &f.Services[i], below
		}
	}
	return found, rest
}

// Node returns the node with a name, or nil.
func (f *Fleet) Node(name string) *Node {
	if i := slices.IndexFunc(f.Nodes, func(n Node) bool { return n.Name == name }); i >= 0 {
		return &f.Nodes[i]
	}
	return nil
}

// Names returns the names of all nodes.
func (f *Fleet) Names() []string {
	names := make([]string, len(f.Nodes))
	for i, n := range f.Nodes {
		names[i] = n.Name
	}
	return names
}

// With returns the nodes that have a role.
func (f *Fleet) With(role Role) []*Node {
	var nodes []*Node
	for i := range f.Nodes {
		if f.Nodes[i].Is(role) {
			nodes = append(nodes, &f.Nodes[i])
		}
	}
	return nodes
}

// NamedInManifests reports whether a tracker sends players to a node by its URL.
func (f *Fleet) NamedInManifests(n *Node) bool {
	trackers := len(f.With(Tracker))
	return n.Is(Edge) && trackers > 0 && (len(f.With(Edge)) > 1 || trackers > 1 || !n.Is(Tracker))
}

// PublicPath returns the path and query under which the fleet serves an absolute
// URL, or false if that lies under no origin. The longest origin wins. The URL
// may hold templates, so it is never unescaped.
func (f *Fleet) PublicPath(absolute string) (path string, ok bool) {
	shortest := len(absolute)
	for _, s := range f.Services {
		if rest, under := s.Below(absolute); under && len(rest) < shortest {
			path, ok, shortest = s.EdgePath()+rest, true, len(rest)
		}
	}
	return path, ok
}

// EdgePath returns the path under which the service is found on any host. For one
// that has hosts of its own, that is a path kept for the purpose.
func (s *Service) EdgePath() string {
	if len(s.Hosts) > 0 {
		return "/.vipeer/" + s.Name + "/"
	}
	return s.Path
}

// Allows reports whether the service takes a method.
func (s *Service) Allows(method string) bool {
	return slices.Contains(s.Methods, method) || slices.Contains(s.Methods, "*")
}

// Is reports whether the node has any of the roles.
func (n *Node) Is(roles ...Role) bool {
	return slices.ContainsFunc(n.Roles, func(r Role) bool { return slices.Contains(roles, r) })
}

// Caches reports whether the node is a home, and forwards for others.
func (n *Node) Caches() bool { return n.Is(Edge, Core, PoP) }

// Fetches reports whether the node takes part in the data plane.
func (n *Node) Fetches() bool { return n.Caches() || n.Is(Tracker) }

// Capacity returns the bytes that the node stores.
func (n *Node) Capacity() int64 {
	total := n.Disk
	for _, d := range n.Disks {
		total += d.Size
	}
	return int64(cmp.Or(total, n.RAM))
}

// HasDisk reports whether the node's store outlives the process.
func (n *Node) HasDisk() bool { return n.Disk > 0 || len(n.Disks) > 0 }

// PlayerURL returns what manifests say to reach the node, without a final slash.
// Where it listens for both, secure chooses between HTTP and HTTPS.
func (n *Node) PlayerURL(secure bool) string {
	wanted, other := url.URL{Scheme: "http", Host: string(n.HTTP)}, url.URL{Scheme: "https", Host: string(n.HTTPS)}
	if n.HTTPS != "" && (secure || n.HTTP == "") {
		wanted, other = other, wanted
	}
	if n.URL == "" {
		return wanted.String()
	}
	// Its url names the other listener too, unless a proxy or a port forward may lie between.
	u, err := url.Parse(n.URL)
	if err == nil && other.Host != "" && other.Hostname() == wanted.Hostname() && SiteOf(other.Scheme+"://"+net.JoinHostPort(u.Hostname(), other.Port())) == SiteOf(n.URL) {
		return SiteOf(wanted.Scheme+"://"+net.JoinHostPort(u.Hostname(), wanted.Port())) + strings.TrimSuffix(u.EscapedPath(), "/")
	}
	return strings.TrimSuffix(n.URL, "/")
}

// TrackerSites returns the schemes and hosts at which players find the trackers.
func (f *Fleet) TrackerSites() (sites []string) {
	for _, n := range f.With(Tracker) {
		sites = append(sites, SiteOf(n.PlayerURL(false)), SiteOf(n.PlayerURL(true)))
	}
	return slices.Compact(sites)
}

// HostNames returns the hosts of the node's addresses.
func (n *Node) HostNames() (names []string) {
	u, _ := url.Parse(n.URL) // The fleet file has been checked.
	for _, a := range []Address{n.Admin, n.Advertise, n.Peer, n.HTTP, n.HTTPS} {
		host, _ := a.split()
		names = append(names, host)
	}
	return append(names, strings.ToLower(u.Hostname()))
}

// DialAddress returns where other nodes reach this one, or "" if they cannot.
func (n *Node) DialAddress() Address {
	if n.Advertise != "" || n.Peer.everywhere() {
		return n.Advertise
	}
	return n.Peer
}

// An Address is "host:port".
type Address string

func (a Address) split() (host, port string) {
	host, port, _ = net.SplitHostPort(string(a))
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String(), port
	}
	if strings.EqualFold(host, "localhost") {
		return "127.0.0.1", port
	}
	return strings.ToLower(host), port
}

// everywhere reports whether listening on the address means all interfaces.
func (a Address) everywhere() bool {
	host, _ := a.split()
	return a != "" && (host == "" || host == "0.0.0.0" || host == "::")
}

func (a Address) loopback() bool {
	host, _ := a.split()
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}

// AnyPort reports whether the system is left to choose the port.
func (a Address) AnyPort() bool {
	_, port := a.split()
	return port == "0"
}
