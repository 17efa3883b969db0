package control

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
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
include "%[4]s"
jetstream { store_dir: "data-%[2]s", sync_interval: always }
`

const routeSettings = `cluster {
  name: vipeer
  listen: "%s"
  routes: [%s]
  tls { %s }
  authorization { user: %q }
}
`

// The server reads no list of revocations. But it can let in only the certificates that
// name one of its users, and at a reload it closes the connections of those that have gone.
const usersFile = "users.conf"

// WriteUsers writes who may use an outside cluster.
func WriteUsers(state string, authority *identity.Authority) error {
	text := "# vipeer-users 1. Written by vipeer init and vipeer keys; changes are lost.\nauthorization { users: [\n"
	for _, user := range append(authority.Users(), identity.ClusterUser) { // With none, the server would let in all.
		text += fmt.Sprintf("  {user: %q}\n", user)
	}
	return identity.Put(filepath.Join(state, identity.Cluster, usersFile), []byte(text+"] }\n"))
}

// routeOffset leads from a server's port to that of its routes, as from 4222 to 6222.
const routeOffset = 2000

// WriteCluster makes the keys for an outside cluster, and a settings file for each
// of its servers that has none with the right addresses. It returns the files.
func WriteCluster(state string, authority *identity.Authority, servers []string) (files []string, err error) {
	var addresses, hosts, routes, routeURLs []string
	for _, server := range servers {
		u, _ := url.Parse(server) // The fleet file has been checked.
		port, _ := strconv.Atoi(u.Port())
		route := net.JoinHostPort(u.Hostname(), strconv.Itoa((port+routeOffset)%(1<<16)))
		addresses, hosts, routes = append(addresses, u.Host), append(hosts, u.Hostname()), append(routes, route)
		routeURLs = append(routeURLs, strconv.Quote("tls://"+route))
	}
	if err := authority.IssueCluster(hosts); err != nil {
		return nil, err
	} else if err := WriteUsers(state, authority); err != nil {
		return nil, err
	}
	const keys = `cert_file: "node.crt", key_file: "node.key", ca_file: "authority.crt", verify_and_map: true`
	for i := range servers {
		name := fmt.Sprint("nats", i+1)
		text := fmt.Sprintf(clusterSettings, addresses[i], name, keys, usersFile)
		if len(servers) > 1 {
			text += fmt.Sprintf(routeSettings, routes[i], strings.Join(routeURLs, ", "), keys, identity.ClusterUser)
		}
		files = append(files, filepath.Join(state, identity.Cluster, name+".conf"))
		// The first line says what a file was made for, so that the operator's changes to the rest can stay.
		made := "# Made for " + strings.Join(servers, ", ") + "\n"
		if held, _ := os.ReadFile(files[i]); !strings.HasPrefix(string(held), made) {
			if err := identity.Put(files[i], []byte(made+text)); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// ShownBy returns the certificate that a server of an outside cluster shows, unchecked.
func ShownBy(ctx context.Context, server string) (shown *x509.Certificate, _ error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	u, _ := url.Parse(server) // The fleet file has been checked.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", u.Host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() { _ = conn.Close() }()
	// The server says INFO in the clear, and then waits for TLS.
	if _, err := bufio.NewReader(io.LimitReader(conn, 64<<10)).ReadString('\n'); err != nil {
		return nil, err
	}
	err = tls.Client(conn, &tls.Config{
		MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, // Nothing is sent, and the caller compares the certificate.
		VerifyConnection: func(state tls.ConnectionState) error {
			shown = state.PeerCertificates[0]
			return nil
		},
	}).Handshake()
	if shown == nil {
		return nil, err
	}
	return shown, nil
}
