package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/identity"
)

// ServerMemory is what an embedded server adds to its node.
const ServerMemory = 64 << 20

const (
	// A server whose disk has failed it is started again once this much can be written.
	leastRoom = 4 << 20
	// restartPause is the least time between restarts, as each drops every client.
	restartPause = 10 * time.Second
)

// A Server is NATS, embedded.
type Server struct {
	name, host, dir string
	port            int
	keys            *identity.Credentials
	log             *slog.Logger

	running  atomic.Pointer[instance]
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// An instance is a server from one start to its end.
type instance struct {
	*server.Server
	clients *guests
	broken  atomic.Bool // A write has failed.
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
	s := &Server{name: name, host: host, port: port, dir: dir, keys: keys, log: log}
	if err := s.start(); err != nil {
		return nil, err
	}
	s.port = s.running.Load().Addr().(*net.TCPAddr).Port
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.watching.Go(func() {
		_ = identity.Recheck(ctx, func(now time.Time) error {
			in := s.running.Load()
			in.clients.recheck(in.Server, now, log)
			return nil
		})
	})
	s.watching.Go(func() { s.mend(ctx) })
	return s, nil
}

func (s *Server) start() (err error) {
	in := &instance{clients: &guests{keys: s.keys, all: map[uint64]guest{}}}
	in.Server, err = server.NewServer(&server.Options{
		ServerName: s.name, Host: s.host, Port: s.port, NoSigs: true,
		TLSConfig: s.keys.Accepting(nil), TLSVerify: true, TLSTimeout: 5, CustomClientAuthentication: in.clients, AuthTimeout: 10,
		MaxConn: 8192, MaxPending: 16 << 20,
		WriteDeadline: time.Minute, // It is for all that waits, not for each message, and a link may be narrow.
		JetStream:     true, StoreDir: s.dir, DisableJetStreamBanner: true, JetStreamMaxMemory: 16 << 20, JetStreamMaxStore: 8 << 30,
		SyncAlways: true, // Or an acknowledged purge could be lost with the power.
	})
	if err != nil {
		return err
	}
	failures := make(chan string, 1)
	in.SetLoggerV2(serverLog{s.log.With("part", "nats"), failures, &in.broken}, false, false, false)
	in.Start()
	select {
	case failure := <-failures:
		err = errors.New(failure)
	default:
		if !in.ReadyForConnections(10 * time.Second) {
			err = errors.New("it did not start in time")
		}
	}
	if err != nil {
		in.Shutdown()
		return err
	}
	s.running.Store(in)
	return nil
}

// mend starts the server again when its disk works again. After one failed write, NATS
// refuses all others to that stream, or turns JetStream off, for as long as it runs.
func (s *Server) mend(ctx context.Context) {
	seldom := rate.Sometimes{Interval: time.Minute}
	for pause := time.Second; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = time.Second
		in := s.running.Load()
		if !in.broken.Load() && in.JetStreamEnabled() {
			continue
		}
		err := probe(s.dir)
		if err == nil { // Until then it still carries questions and reports.
			in.end()
			err, pause = s.start(), restartPause
		}
		if err == nil {
			s.log.Info("started the control plane again, as its disk works")
		} else {
			seldom.Do(func() { s.log.Error("the control plane cannot record orders; video flows without them", "error", err) })
		}
	}
}

// probe returns why a folder cannot take more, or nil.
func probe(dir string) error {
	f, err := os.Create(filepath.Join(dir, "probe"))
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, rand.Reader, leastRoom) // Zeros might be compressed.
	return errors.Join(err, f.Sync(), f.Close(), os.Remove(f.Name()))
}

func (in *instance) end() {
	in.broken.Store(true)
	in.Shutdown()
	in.WaitForShutdown()
}

// InProcessConn implements nats.InProcessConnProvider.
func (s *Server) InProcessConn() (net.Conn, error) { return s.running.Load().InProcessConn() }

// Port returns the port on which it listens.
func (s *Server) Port() int { return s.port }

// Close stops the server.
func (s *Server) Close() {
	s.stop()
	s.watching.Wait()
	s.running.Load().end()
}

// serverLog keeps the server's chatter to the level debug: it reports every client
// that drops out or is refused as an error.
type serverLog struct {
	log      *slog.Logger
	failures chan<- string
	broken   *atomic.Bool
}

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.failures <- fmt.Sprintf(format, args...):
	default:
	}
}

// Errorf is the only place to learn of all failed writes: Healthz misses those made in the background.
func (l serverLog) Errorf(format string, args ...any) {
	if strings.Contains(strings.ToLower(format), "critical write error") && !l.broken.Swap(true) {
		l.log.Error(fmt.Sprintf(format, args...))
	} else {
		l.Debugf(format, args...)
	}
}

func (l serverLog) Warnf(format string, args ...any)   { l.log.Info(fmt.Sprintf(format, args...)) }
func (l serverLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l serverLog) Debugf(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l serverLog) Tracef(string, ...any)              {}
