package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/vipeer-cdn/vipeer/internal/identity"
)

// ServerMemory is what an embedded server adds to its node.
const ServerMemory = 64 << 20

// A Server is NATS, embedded.
type Server struct {
	server     *server.Server
	stop       context.CancelFunc
	rechecking sync.WaitGroup
}

// Embed starts a server that keeps its streams in a folder. It lets in the fleet's nodes,
// for as long as keys trust them.
func Embed(name, address, dir string, keys *identity.Credentials, log *slog.Logger) (*Server, error) {
	host, portText, err := net.SplitHostPort(address)
	port, _ := strconv.Atoi(portText)
	if err != nil {
		return nil, err
	} else if port == 0 {
		port = server.RANDOM_PORT
	}
	clients := &guests{keys: keys, all: map[uint64]guest{}}
	s, err := server.NewServer(&server.Options{
		ServerName: name, Host: host, Port: port, NoSigs: true,
		TLSConfig: keys.Accepting(nil), TLSVerify: true, TLSTimeout: 5, CustomClientAuthentication: clients, AuthTimeout: 10,
		MaxConn: 8192, MaxPending: 16 << 20,
		JetStream: true, StoreDir: dir, DisableJetStreamBanner: true, JetStreamMaxMemory: 16 << 20, JetStreamMaxStore: 8 << 30,
		SyncAlways: true, // Or an acknowledged purge could be lost with the power.
	})
	if err != nil {
		return nil, err
	}
	failures := make(chan string, 1)
	s.SetLoggerV2(serverLog{log.With("part", "nats"), failures}, false, false, false)
	s.Start()
	select {
	case failure := <-failures:
		err = errors.New(failure)
	default:
		if !s.ReadyForConnections(10 * time.Second) {
			err = errors.New("it did not start in time")
		}
	}
	if err != nil {
		s.Shutdown()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	embedded := &Server{server: s, stop: stop}
	embedded.rechecking.Go(func() {
		_ = identity.Recheck(ctx, func(now time.Time) error {
			clients.recheck(s, now, log)
			return nil
		})
	})
	return embedded, nil
}

// Port returns the port on which it listens.
func (s *Server) Port() int { return s.server.Addr().(*net.TCPAddr).Port }

// Close stops the server.
func (s *Server) Close() {
	s.stop()
	s.rechecking.Wait()
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// serverLog keeps the server's chatter to the level debug: it reports every client
// that drops out or is refused as an error.
type serverLog struct {
	log      *slog.Logger
	failures chan<- string
}

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.failures <- fmt.Sprintf(format, args...):
	default:
	}
}

func (l serverLog) Errorf(format string, args ...any)  { l.Debugf(format, args...) }
func (l serverLog) Warnf(format string, args ...any)   { l.log.Info(fmt.Sprintf(format, args...)) }
func (l serverLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l serverLog) Debugf(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l serverLog) Tracef(string, ...any)              {}
