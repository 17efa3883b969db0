//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
)

const (
	bareName = "bare"
	// bareCommand, as the first argument, makes this program one end of a link:
	//
	//	bench bare-link TRANSPORT send|receive LINK-ADDRESS ADMIN-ADDRESS
	bareCommand = "bare-link"
	bareChunk   = mib
	bareBuffer  = 256 * kib
)

// A bareTransport moves bytes one way, as fast as it can, until it fails.
type bareTransport struct {
	// send calls listening once the receiver can connect.
	send    func(ctx context.Context, addr string, config *tls.Config, chunk []byte, listening func()) error
	receive func(ctx context.Context, addr string, config *tls.Config, received *atomic.Int64) error
}

func startBare(ctx context.Context, r *rig, transport string) (k link, err error) {
	self, err := os.Executable()
	if err != nil {
		return k, err
	}
	var addr, senderAdmin string
	if err := errors.Join(pickAddresses(&addr, &senderAdmin, &k.receiverAdmin), writeCertificate(r)); err != nil {
		return k, err
	}
	startEnd := func(core int, role, admin string) (*process, error) {
		p, err := r.start(core, self, bareCommand, transport, role, addr, admin)
		if err != nil {
			return nil, err
		}
		return p, awaitReady(ctx, p, admin)
	}
	if k.sender, err = startEnd(r.serverCore, "send", senderAdmin); err != nil {
		return k, err
	}
	k.receiver, err = startEnd(r.loadCore, "receive", k.receiverAdmin)
	return k, err
}

// runBare answers on its admin address as a node does, so that one piece of
// code measures both. Its goroutines end with the process.
func runBare(ctx context.Context, args []string) error {
	transports := map[string]bareTransport{"quic": {sendQUIC, receiveQUIC}, "tls": {sendTLS, receiveTLS}}
	if len(args) != 4 || transports[args[0]].send == nil {
		return fmt.Errorf("%s is for the benchmark's own use; try -suites links -servers %s", bareCommand, bareName)
	}
	transport, role, addr, admin := transports[args[0]], args[1], args[2], args[3]
	config, err := loadCertificate(".")
	if err != nil {
		return err
	}

	var received atomic.Int64
	failed := make(chan error, 2)
	serveAdmin := func() {
		go func() {
			failed <- http.ListenAndServe(admin, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = fmt.Fprintln(w, receivedCounter, received.Load())
			}))
		}()
	}
	if role == "send" {
		chunk := make([]byte, bareChunk)
		_, _ = rand.Read(chunk) // Never fails.
		go func() { failed <- transport.send(ctx, addr, config, chunk, serveAdmin) }()
	} else {
		serveAdmin()
		go func() { failed <- transport.receive(ctx, addr, config, &received) }()
	}
	return <-failed
}

// drain reads to the end, counting as it goes.
func drain(r io.Reader, buffer []byte, received *atomic.Int64) error {
	for {
		n, err := r.Read(buffer)
		received.Add(int64(n))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
