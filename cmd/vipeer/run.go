package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node"
	"github.com/vipeer-cdn/vipeer/planner"
)

// runFlags are what the commands that run nodes have in common.
type runFlags struct {
	level     slog.Level
	format    string
	grace     time.Duration
	profiling bool
}

func (r *runFlags) add(c *cobra.Command, level string) {
	addTextFlag(c, &r.level, "log-level", "LEVEL", level, "debug, info, warn or error")
	c.Flags().StringVar(&r.format, "log-format", "text", "text (key=value) or json")
	c.Flags().DurationVar(&r.grace, "grace", 30*time.Second, "how long responses may take to finish at shutdown")
	c.Flags().BoolVar(&r.profiling, "pprof", false, "serve /debug/pprof on the admin address")
}

func (r *runFlags) options() (node.Options, error) {
	var handler slog.Handler
	switch settings := (&slog.HandlerOptions{Level: r.level}); r.format {
	case "text":
		handler = slog.NewTextHandler(os.Stderr, settings)
	case "json":
		handler = slog.NewJSONHandler(os.Stderr, settings)
	default:
		return node.Options{}, fmt.Errorf("--log-format %q: use text or json", r.format)
	}
	slog.SetDefault(slog.New(handler)) // For libraries that use package log.
	if !r.profiling {
		runtime.MemProfileRate = 0 // Its tables take memory.
	}
	return node.Options{Log: slog.Default(), Profiling: r.profiling, Analytics: planner.NewAnalytics}, nil
}

// signals are the orders to stop, and to reload.
type signals struct{ stop, reload chan os.Signal }

// catchSignals must come before anything starts, so that an early signal also
// ends in an orderly shutdown.
func catchSignals() signals {
	s := signals{make(chan os.Signal, 2), make(chan os.Signal, 1)}
	signal.Notify(s.stop, os.Interrupt, syscall.SIGTERM)
	signal.Notify(s.reload, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A log's reader may leave, and viewers are still served.
	return s
}

// awaitSignal returns at the first signal to stop. The context ends with the grace
// period, or at a second one.
func (r *runFlags) awaitSignal(s signals, nodes func() node.Group) (context.Context, context.CancelFunc) {
	for stopping := false; !stopping; {
		select {
		case <-s.reload:
			_, _ = nodes().Reload() // It logs what came of it.
		case signal := <-s.stop:
			slog.Info("shutting down", "signal", signal.String(), "grace", r.grace.String())
			stopping = true
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.grace)
	go func() {
		<-s.stop
		cancel()
	}()
	return ctx, cancel
}

// freeOrAny returns a default address if it is free, and else any loopback port.
func freeOrAny(address fleet.Address) fleet.Address {
	listener, err := net.Listen("tcp", string(address))
	if err != nil {
		return "127.0.0.1:0"
	}
	_ = listener.Close()
	return address
}
