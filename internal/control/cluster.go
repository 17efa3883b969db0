package control

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/identity"
)

const clusterSettings = `# For the NATS server, 2.10 or later, at %[1]s. Run "nats-server -c %[2]s.conf" in this folder.
server_name: %[2]s
listen: "%[1]s"
tls { %[3]s }
jetstream { store_dir: "data-%[2]s", sync_interval: always }
`

const routeSettings = `cluster {
  name: vipeer
  listen: "%s"
  routes: [%s]
  tls { %s }
}
`

// routeOffset leads from a server's port to that of its routes, as from 4222 to 6222.
const routeOffset = 2000

// WriteCluster makes the keys for an outside cluster, and a settings file for each
// of its servers that has none with the right addresses. It returns the files.
func WriteCluster(state string, servers []string) (files []string, err error) {
	var addresses, hosts, routes, routeURLs []string
	for _, server := range servers {
		u, _ := url.Parse(server) // The fleet file has been checked.
		port, _ := strconv.Atoi(u.Port())
		route := net.JoinHostPort(u.Hostname(), strconv.Itoa((port+routeOffset)%(1<<16)))
		addresses, hosts, routes = append(addresses, u.Host), append(hosts, u.Hostname()), append(routes, route)
		routeURLs = append(routeURLs, strconv.Quote("tls://"+route))
	}
	if err := identity.IssueCluster(state, hosts); err != nil {
		return nil, err
	}
	const keys = `cert_file: "node.crt", key_file: "node.key", ca_file: "authority.crt", verify: true`
	for i := range servers {
		name := fmt.Sprint("nats", i+1)
		text := fmt.Sprintf(clusterSettings, addresses[i], name, keys)
		if len(servers) > 1 {
			text += fmt.Sprintf(routeSettings, routes[i], strings.Join(routeURLs, ", "), keys)
		}
		files = append(files, filepath.Join(state, identity.Cluster, name+".conf"))
		// The first line says what a file was made for, so that the operator's changes to the rest can stay.
		made := "# Made for " + strings.Join(servers, ", ") + "\n"
		if held, _ := os.ReadFile(files[i]); !strings.HasPrefix(string(held), made) {
			if err := os.WriteFile(files[i], []byte(made+text), 0o600); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}
