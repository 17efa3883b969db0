package face

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
	"github.com/vipeer-cdn/vipeer/internal/identity"
)

type supplierFunc func(*ccn.Interest) (chunk.Answer, error)

func (f supplierFunc) Express(in *ccn.Interest) (chunk.Answer, error) { return f(in) }

var (
	payload = bytes.Repeat([]byte("0123456789abcdef"), ccn.ChunkSize/16)
	head    = &ccn.Head{Status: 200, Version: ccn.NewVersion([16]byte{}, true), Length: ccn.ChunkSize, Born: time.Now()}
)

func interest(name ccn.Name, leg ccn.Leg) *ccn.Interest {
	return &ccn.Interest{Name: name, Until: 1, Leg: leg, Lifetime: time.Minute}
}

// A link is a node "server" that listens, and the means to be its neighbour.
type link struct {
	t       *testing.T
	state   string
	address string
	tcp     bool
	pool    *chunk.Pool
}

func overBoth(t *testing.T, test func(*testing.T, *link)) {
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	for name, tcp := range map[string]bool{"quic": false, "tls": true} {
		t.Run(name, func(t *testing.T) {
			l := &link{t: t, state: t.TempDir(), tcp: tcp, pool: chunk.NewPool(1 << 30)}
			if _, err := identity.Issue(l.state, []string{"server", "client", "stranger"}); err != nil {
				t.Fatal(err)
			}
			test(t, l)
		})
	}
}

func (l *link) keys(state, name string) *identity.Credentials {
	c, err := identity.Load(state, name)
	if err != nil {
		l.t.Fatal(err)
	}
	return c
}

func (l *link) start(config Config, neighbour Neighbour, supplier supplierFunc) *Set {
	config.Credentials, config.Pool, config.Changed = l.keys(l.state, config.Self), l.pool, func() {}
	config.Log, config.Metrics = slog.New(slog.DiscardHandler), prometheus.NewRegistry()
	config.Talk = func(ctx context.Context, _ io.ReadWriter) error {
		<-ctx.Done()
		return nil
	}
	s := NewSet(config)
	if err := s.Start(supplier); err != nil {
		l.t.Fatal(err)
	}
	s.SetNeighbours([]Neighbour{neighbour})
	l.t.Cleanup(func() {
		s.Close()
		s.Wait()
	})
	return s
}

func (l *link) serve(supplier supplierFunc) *Set {
	config := Config{Self: "server"}
	if l.tcp {
		config.TCP, _ = net.Listen("tcp", "127.0.0.1:0")
		l.address = config.TCP.Addr().String()
	} else {
		config.UDP, _ = net.ListenPacket("udp", "127.0.0.1:0")
		l.address = config.UDP.LocalAddr().String()
	}
	return l.start(config, Neighbour{Name: "client"}, supplier)
}

func up(f *Face) *Face {
	for f.current() == nil {
		time.Sleep(time.Millisecond)
	}
	return f
}

func (l *link) client() *Face {
	return up(l.start(Config{Self: "client"}, Neighbour{"server", l.address, l.tcp}, nil).face("server"))
}

// dial makes a session by hand, to misbehave on.
func (l *link) dial(config *tls.Config) (session, error) {
	ctx, cancel := context.WithTimeout(l.t.Context(), 10*time.Second)
	defer cancel()
	dialler := &Set{config: Config{Pool: chunk.NewPool(64 << 20)}}
	s, err := map[bool]func(context.Context, string, *tls.Config) (session, error){true: dialler.dialTCP, false: dialler.dialQUIC}[l.tcp](ctx, l.address, config)
	if err != nil {
		return nil, err
	}
	l.t.Cleanup(s.close)
	_, err = awaitWelcome(ctx, s)
	return s, err
}

func whole(*ccn.Interest) (chunk.Answer, error) {
	return chunk.Answer{Head: head, Chunk: chunk.Bytes(payload)}, nil
}

func receive(answer chunk.Answer, err error) error {
	if err != nil {
		return err
	}
	defer answer.Close()
	got := make([]byte, len(payload))
	if _, _, err := answer.Chunk.Await(ccn.ChunkSize); err != nil {
		return err
	}
	if _ = chunk.Copy(got, answer.Chunk, 0); !bytes.Equal(got, payload) {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func TestOnlyALinkedNodeOfTheFleetGetsASession(t *testing.T) {
	overBoth(t, func(t *testing.T, l *link) {
		l.serve(whole)
		otherFleet := t.TempDir()
		_, _ = identity.Issue(otherFleet, []string{"client"})
		own := func() *tls.Config { return l.keys(l.state, "client").Dialling("server", ccn.Protocol) }
		bare, foreign := own(), own()
		bare.GetClientCertificate = nil
		foreign.GetClientCertificate = l.keys(otherFleet, "client").Dialling("server").GetClientCertificate
		for name, config := range map[string]*tls.Config{
			"no certificate":        bare,
			"another fleet's":       foreign,
			"a node with no link":   l.keys(l.state, "stranger").Dialling("server", ccn.Protocol),
			"another protocol":      l.keys(l.state, "client").Dialling("server", "vipeer/0"),
			"expecting another end": l.keys(l.state, "client").Dialling("stranger", ccn.Protocol),
		} {
			if _, err := l.dial(config); err == nil {
				t.Errorf("%s: accepted", name)
			}
		}
		if _, err := l.dial(own()); err != nil {
			t.Errorf("the neighbour is refused: %v", err)
		}
	})
}

func TestNodesOfTwoProtocolsEachNameBoth(t *testing.T) {
	overBoth(t, func(t *testing.T, l *link) {
		server := l.serve(whole)
		client := l.start(Config{Self: "client", Protocol: "vipeer/99"}, Neighbour{"server", l.address, l.tcp}, nil)
		for server.Fault("client") == "" || client.Fault("server") == "" {
			time.Sleep(time.Millisecond)
		}
		for got, want := range map[string]string{
			server.Fault("client"): "it speaks vipeer/99, and this node " + ccn.Protocol,
			client.Fault("server"): "it speaks " + ccn.Protocol + ", and this node vipeer/99",
		} {
			if !strings.HasPrefix(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		if len(server.Up())+len(client.Up()) > 0 {
			t.Error("they have a link")
		}
	})
}

func TestMalformedInterestsHarmNoOtherTransfer(t *testing.T) {
	overBoth(t, func(t *testing.T, l *link) {
		l.serve(whole)
		s, err := l.dial(l.keys(l.state, "client").Dialling("server", ccn.Protocol))
		if err != nil {
			t.Fatal(err)
		}
		send := func(frame []byte) *ccn.Reader {
			st, err := s.open(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			_, _ = st.Write(frame)
			st.closeWrite()
			return ccn.NewReader(st)
		}
		valid := ccn.AppendInterest(nil, interest("/v/a", ccn.LegHome), time.Now())
		good, random, returned := send(valid), rand.New(rand.NewPCG(1, 1)), 0
		for range 300 {
			bad := bytes.Clone(valid[:1+random.IntN(len(valid)-1)])
			bad[random.IntN(len(bad))] ^= byte(random.Uint32())
			if _, err := send(bad).Data(); ccn.AsReturn(err, ccn.NoReason).At == "server" {
				returned++
			}
		}
		_, err = good.Data()
		if body, _ := io.ReadAll(good); err != nil || !bytes.Equal(body, payload) || returned != 300 {
			t.Errorf("the good transfer got %d bytes (%v), and %d of 300 bad ones a Return", len(body), err, returned)
		}
	})
}

func TestMalformedAnswersAreFailuresAndHarmNoOtherTransfer(t *testing.T) {
	overBoth(t, func(t *testing.T, l *link) {
		asker := l.serve(nil).face("client")
		s, err := l.dial(l.keys(l.state, "client").Dialling("server", ccn.Protocol))
		if err != nil {
			t.Fatal(err)
		}
		answer := func(data ccn.Data, body []byte, end bool) []byte {
			frame := append(make([]byte, ccn.FrameHeaderSize), body...)
			if ccn.MarkBytes(frame); end {
				frame = ccn.AppendEnd(frame)
			}
			return append(ccn.AppendData(nil, &data, time.Now()), frame...)
		}
		other := *head
		other.Version[5]++
		answers := map[ccn.Name][]byte{
			"/v/good":      answer(ccn.Data{Head: head}, payload, true),
			"/v/short":     answer(ccn.Data{Head: head}, payload[1:], true),
			"/v/long":      answer(ccn.Data{Head: head}, append(payload[:len(payload):len(payload)], 0), true),
			"/v/no-end":    answer(ccn.Data{Head: head}, payload, false),
			"/v/version":   answer(ccn.Data{Head: &other}, payload, true),
			"/v/unchanged": answer(ccn.Data{Head: head, Unchanged: true}, nil, false),
			"/v/unshared":  answer(ccn.Data{Head: head, Unshared: true}, payload, true),
			"/v/noise":     payload[:1000],
		}
		go func() {
			for st, err := s.accept(t.Context()); err == nil; st, err = s.accept(t.Context()) {
				in, _ := ccn.NewReader(st).Interest()
				_, _ = st.Write(answers[in.Name])
				st.finish()
			}
		}()
		for name := range answers {
			for _, name := range []ccn.Name{name, "/v/good"} {
				in := interest(name, ccn.LegHome)
				in.Version = head.Version
				if err := receive(up(asker).Express(in)); (err == nil) != (name == "/v/good") {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	})
}

func TestALegPastItsBudgetIsRefusedAtOnceAndOtherLegsGoOn(t *testing.T) {
	overBoth(t, func(t *testing.T, l *link) {
		arrived, release, results := make(chan struct{}), make(chan struct{}), make(chan error)
		l.serve(func(in *ccn.Interest) (chunk.Answer, error) {
			if in.Leg == ccn.LegPoP {
				return whole(in)
			}
			arrived <- struct{}{}
			<-release
			return chunk.Answer{}, &ccn.Return{Reason: ccn.Declined}
		})
		f := l.client()
		for range LegBudget {
			go func() { results <- receive(f.Express(interest("/v/a", ccn.LegHome))) }()
			<-arrived
		}
		if err := receive(f.Express(interest("/v/a", ccn.LegHome))); ccn.ReasonOf(err) != ccn.Congested {
			t.Errorf("past the budget: %v", err)
		}
		if err := receive(f.Express(interest("/v/a", ccn.LegPoP))); err != nil {
			t.Errorf("on another leg: %v", err)
		}
		close(release)
		for range LegBudget {
			if err := <-results; ccn.ReasonOf(err) != ccn.Declined {
				t.Fatal(err)
			}
		}
	})
}

func TestAnInterestExpiresWithItsLifetime(t *testing.T) {
	overBoth(t, func(t *testing.T, l *link) {
		l.serve(func(in *ccn.Interest) (chunk.Answer, error) {
			<-t.Context().Done()
			return whole(in)
		})
		in := interest("/v/a", ccn.LegHome)
		in.Lifetime = 20 * time.Millisecond
		if err := receive(l.client().Express(in)); ccn.ReasonOf(err) != ccn.Expired {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnInterestOnADeadSessionMovesToTheNeighboursNewOne(t *testing.T) {
	overBoth(t, func(t *testing.T, l *link) {
		asker := l.serve(nil).face("client")
		silent, err := l.dial(l.keys(l.state, "client").Dialling("server", ccn.Protocol))
		if err != nil {
			t.Fatal(err)
		}
		result := make(chan error)
		go func() { result <- receive(up(asker).Express(interest("/v/a", ccn.LegPoP))) }()
		_, _ = silent.accept(t.Context())
		asker.mu.Lock()
		asker.attached = asker.attached.Add(-atOnce)
		asker.mu.Unlock()
		l.start(Config{Self: "client"}, Neighbour{"server", l.address, l.tcp}, whole)
		if err := <-result; err != nil {
			t.Error(err)
		}
	})
}
