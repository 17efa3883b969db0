package control

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
)

// threeServers returns what starts each server of a cluster, also for a second time.
func threeServers(t *testing.T) (start func(int) *server.Server) {
	var addresses []netip.AddrPort
	var routes []string
	for range 3 {
		address := netip.MustParseAddrPort(ports.Reserve(t))
		addresses, routes = append(addresses, address), append(routes, "nats://"+address.String())
	}
	dir := t.TempDir()
	return func(i int) *server.Server {
		s, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint("nats", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true,
			JetStream: true, StoreDir: fmt.Sprint(dir, "/", i), SyncAlways: true,
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: int(addresses[i].Port())}, Routes: server.RoutesFromStr(strings.Join(routes, ",")),
		})
		must(t, err)
		s.Start()
		t.Cleanup(func() { stop(s) })
		return s
	}
}

func stop(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

func TestAReplayIsWholeWhileAServerCatchesUp(t *testing.T) {
	t.Parallel()
	const records = 400
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	start, log := threeServers(t), Log{Name: "test", Records: -1, Bytes: -1}
	first, _, third := start(0), start(1), start(2)
	embedded := &Server{}
	embedded.running.Store(&instance{Server: first})
	c, err := Connect(Config{Self: "host", Servers: []string{"a", "b", "c"}, Embedded: embedded, Listener: deaf{}, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer c.Close()
	for i := range records {
		if must(t, c.Add(ctx, log, fmt.Append(nil, i))); i == 10 {
			stop(third)
		}
	}
	start(2)
	for began := time.Now(); time.Since(began) < 2*time.Second; time.Sleep(20 * time.Millisecond) {
		seen := map[string]bool{}
		_, err := c.Last(ctx, log) // It waits for a leader.
		must(t, err)
		must(t, c.Replay(ctx, log, func(record []byte) error {
			seen[string(record)] = true
			return nil
		}))
		if len(seen) != records {
			t.Fatalf("it has %d of %d records", len(seen), records)
		}
	}
}
