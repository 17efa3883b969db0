package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/vipeer-cdn/vipeer/internal/identity"
)

const (
	askPrefix, askAll                 = "vipeer.ask.", "vipeer.all"
	toEveryone, toTrackers, anyReport = "vipeer.report.all", "vipeer.report.trackers", "vipeer.report.*"

	// MostMessage is NATS's max_payload, unless an operator has raised it.
	MostMessage = 1 << 20
	// mostQuestions limits those that a node works on at once. Others get no answer.
	mostQuestions = 256
	// mostWaiting limits the bytes of a subscription that wait to be read.
	mostWaiting = 16 << 20
	// A server that misses this many pings is given up on.
	pingInterval, mostPings = 500 * time.Millisecond, 4
)

// Config is what a Client needs.
type Config struct {
	Self     string
	Servers  []string
	Host     string // The name that they must prove: a node's, or identity.Cluster.
	Keys     *identity.Credentials
	Embedded *Server // In place of those three, where this node has the server.
	Listener Listener
	Tracker  bool // Whether it hears every report.
	Log      *slog.Logger
}

// A Client is a Bus on NATS. It connects, and connects again, by itself.
type Client struct {
	conn     *nats.Conn
	streams  jetstream.JetStream
	self     string
	replicas int
	config   Config

	ctx        context.Context
	cancel     context.CancelFunc
	questions  chan struct{} // Holds a token for each that is being answered.
	rechecking sync.WaitGroup
	server     atomic.Pointer[identity.Peer]

	mu    sync.Mutex
	fault error // Of the last attempt to connect.
}

// Connect returns at once, whether or not a server can be reached.
func Connect(config Config) (_ *Client, err error) {
	c := &Client{self: config.Self, config: config, replicas: min(3, max(1, len(config.Servers))), questions: make(chan struct{}, mostQuestions)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if c.conn, err = nats.Connect(strings.Join(config.Servers, ","), append(c.options(config), c.noteServer)...); err != nil {
		return nil, fmt.Errorf("control: %w", err)
	}
	if config.Embedded == nil {
		c.rechecking.Go(c.recheckServer)
	}
	answer := func(m *nats.Msg) {
		select {
		case c.questions <- struct{}{}:
			go func() {
				defer func() { <-c.questions }()
				if c.ctx.Err() == nil {
					_ = m.Respond(config.Listener.Answer(c.ctx, m.Data))
				}
			}()
		default:
		}
	}
	if c.streams, err = jetstream.New(c.conn); config.Listener == nil {
		return c, err
	}
	heard := toEveryone
	if config.Tracker {
		heard = anyReport // One subscription keeps them in order.
	}
	for subject, handle := range map[string]nats.MsgHandler{
		askPrefix + config.Self: answer, askAll: answer, heard: func(m *nats.Msg) { config.Listener.Hear(m.Data) },
	} {
		subscription, failure := c.conn.Subscribe(subject, handle)
		if err = errors.Join(err, failure); failure == nil {
			_ = subscription.SetPendingLimits(-1, mostWaiting)
		}
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("control: %w", err)
	}
	config.Listener.Connected()
	return c, nil
}

func (c *Client) options(config Config) []nats.Option {
	began, seldom := time.Now(), &rate.Sometimes{Interval: time.Minute}
	connected := func(conn *nats.Conn) {
		config.Log.Info("connected to the control plane", "server", conn.ConnectedUrlRedacted())
		config.Listener.Connected()
	}
	failed := func(_ *nats.Conn, err error) {
		switch text := strings.ToLower(fmt.Sprint(err)); {
		case errors.Is(err, identity.ErrRevoked):
		case strings.Contains(text, nats.AUTHORIZATION_ERR):
			err = fmt.Errorf("%w; this node is revoked, or the server needs the newest %s and a SIGHUP", err, usersFile)
		case errors.Is(err, nats.ErrSecureConnWanted) || strings.Contains(text, "certificate"):
			err = fmt.Errorf("%w; the server needs the keys and settings that `vipeer init` writes, and this node keys that are not revoked", err)
		}
		c.mu.Lock()
		c.fault = err
		c.mu.Unlock()
		if err != nil && c.ctx.Err() == nil && time.Since(began) > 2*time.Second { // A fleet starts in any order.
			seldom.Do(func() { config.Log.Warn("no control plane; video flows without it", "error", err) })
		}
	}
	options := []nats.Option{
		nats.Name(config.Self), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.IgnoreDiscoveredServers(),
		nats.ReconnectWait(200 * time.Millisecond), nats.ReconnectJitter(200*time.Millisecond, 200*time.Millisecond),
		nats.ReconnectBufSize(-1), // What was meant for now must not be sent later.
		nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(mostPings), nats.FlusherTimeout(2 * time.Second),
		nats.ConnectHandler(connected), nats.ReconnectHandler(connected), nats.DisconnectErrHandler(failed), nats.ReconnectErrHandler(failed),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { config.Log.Debug("control plane", "error", err) }),
		nats.NoCallbacksAfterClientClose(),
	}
	if config.Listener == nil {
		options = append(options, nats.PingInterval(10*pingInterval), nats.FlusherTimeout(time.Minute), nats.ConnectHandler(nil), nats.ReconnectHandler(nil))
	}
	if config.Embedded != nil {
		return append(options, nats.InProcessServer(config.Embedded))
	}
	return append(options, nats.Secure(config.Keys.Dialling(config.Host)))
}

// Bulk returns a second connection, which takes no questions. On it, blobs hold up no ping or order.
func (c *Client) Bulk() (*Client, error) {
	config := c.config
	config.Listener, config.Log = nil, slog.New(slog.DiscardHandler)
	return Connect(config)
}

// apart gives a large read a connection of its own. The answers to pings would wait behind
// it, and nats.go takes nothing else as a sign of life.
func (c *Client) apart(read func(*Client) error) error {
	if c.config.Listener == nil || c.config.Embedded != nil || c.Err() != nil {
		return read(c)
	}
	bulk, err := c.Bulk()
	if err != nil {
		return err
	}
	defer bulk.Close()
	return read(bulk)
}

// Serve answers the messages of a subject, one at a time, until stop is called.
func (c *Client) Serve(subject string, answer func([]byte) []byte) (stop func(), _ error) {
	subscription, err := c.conn.Subscribe(subject, func(m *nats.Msg) { _ = m.Respond(answer(m.Data)) })
	if err != nil {
		return nil, err
	}
	return func() { _ = subscription.Unsubscribe() }, subscription.SetPendingLimits(-1, mostWaiting)
}

// Request returns the first answer to a message.
func (c *Client) Request(ctx context.Context, subject string, message []byte) ([]byte, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	m, err := c.conn.RequestWithContext(ctx, subject, message)
	if err != nil {
		return nil, err
	}
	return m.Data, nil
}

// Notify sends a message that may be lost.
func (c *Client) Notify(subject string, message []byte) { _ = c.conn.Publish(subject, message) }

// Err implements Bus.
func (c *Client) Err() error {
	if c.conn.IsConnected() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fault == nil {
		return ErrDown
	}
	return fmt.Errorf("%w: %w", ErrDown, c.fault)
}

// Ask implements Bus.
func (c *Client) Ask(ctx context.Context, node string, question []byte) ([]byte, error) {
	answer, err := c.Request(ctx, askPrefix+node, question)
	if err != nil && !errors.Is(err, ErrDown) {
		err = fmt.Errorf("node %s does not answer: %w", node, err)
	}
	return answer, err
}

// AskAll implements Bus.
func (c *Client) AskAll(ctx context.Context, question []byte, each func([]byte) bool) error {
	if err := c.Err(); err != nil {
		return err
	}
	answers, err := c.conn.SubscribeSync(c.conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := c.conn.PublishRequest(askAll, answers.Subject, question); err != nil {
		return err
	}
	for {
		if m, err := answers.NextMsgWithContext(ctx); err != nil || each(m.Data) {
			return nil
		}
	}
}

// Report implements Bus.
func (c *Client) Report(report []byte, toAll bool) {
	if toAll {
		c.Notify(toEveryone, report)
	} else {
		c.Notify(toTrackers, report)
	}
}

// Close implements Bus. It waits for the questions that are being answered.
func (c *Client) Close() {
	c.cancel()
	c.rechecking.Wait()
	c.conn.Close()
	for range mostQuestions {
		c.questions <- struct{}{}
	}
}
