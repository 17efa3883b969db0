//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"sync/atomic"

	"github.com/quic-go/quic-go"
	"golang.org/x/sync/errgroup"
)

// The windows start wide enough that flow control never sets the pace.
func bareQUICConfig() *quic.Config {
	const stream, connection = uint64(2 * bareChunk), uint64(4 * linkConnections * bareChunk)
	return &quic.Config{
		InitialStreamReceiveWindow:     stream,
		MaxStreamReceiveWindow:         stream,
		InitialConnectionReceiveWindow: connection,
		MaxConnectionReceiveWindow:     connection,
	}
}

// sendQUIC answers every stream with one chunk.
func sendQUIC(ctx context.Context, addr string, config *tls.Config, chunk []byte, listening func()) error {
	l, err := quic.ListenAddr(addr, config, bareQUICConfig())
	if err != nil {
		return err
	}
	listening()
	conn, err := l.Accept(ctx)
	if err != nil {
		return err
	}
	return repeatInParallel(ctx, func(ctx context.Context, buffer []byte) error {
		stream, err := conn.AcceptStream(ctx)
		if err != nil {
			return err
		}
		// A stream is released only once both directions have ended.
		if err := drain(stream, buffer, new(atomic.Int64)); err != nil {
			return err
		}
		if _, err := stream.Write(chunk); err != nil {
			return err
		}
		return stream.Close()
	})
}

func receiveQUIC(ctx context.Context, addr string, config *tls.Config, received *atomic.Int64) error {
	conn, err := quic.DialAddr(ctx, addr, config, bareQUICConfig())
	if err != nil {
		return err
	}
	return repeatInParallel(ctx, func(ctx context.Context, buffer []byte) error {
		stream, err := conn.OpenStreamSync(ctx)
		if err != nil {
			return err
		}
		// An empty stream is the request.
		if err := stream.Close(); err != nil {
			return err
		}
		return drain(stream, buffer, received)
	})
}

// repeatInParallel keeps as many transfers going as the fleet's client has
// connections, each with a buffer of its own.
func repeatInParallel(ctx context.Context, transfer func(ctx context.Context, buffer []byte) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for range linkConnections {
		group.Go(func() error {
			buffer := make([]byte, bareBuffer)
			for {
				if err := transfer(ctx, buffer); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}
