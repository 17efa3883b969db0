//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

func main() {
	// Children have their own process groups, so signals reach only this
	// process, which must outlive them to clean up, even if its output is closed.
	ctx, stop := signal.NotifyContext(context.Background(),
		os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var err error
	if args := os.Args[1:]; len(args) > 0 && args[0] == bareCommand {
		signal.Reset()
		err = runBare(ctx, args[1:])
	} else if len(args) == 3 && args[0] == bareHTTPCommand {
		signal.Reset()
		err = runBareHTTP(args[1], args[2])
	} else {
		err = runBench(ctx, args)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runBench(ctx context.Context, args []string) (err error) {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	contests, err := plan(opts)
	if err != nil {
		return err
	}
	bench, err := openTestbed(ctx, opts, neededPrograms(contests))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bench.close()) }()

	record := record{Setup: describeSetup(ctx, bench, opts)}
	fmt.Print(formatSetup(record.Setup))
	for _, c := range contests {
		runs := c.hold(ctx, bench, opts.rounds)
		record.Runs = append(record.Runs, runs...)
		if ctx.Err() != nil {
			err = errors.New("interrupted")
			c.about += " Interrupted: these are the runs that had finished."
			c.entrants = slices.DeleteFunc(c.entrants, func(e entrant) bool {
				return !slices.ContainsFunc(runs, func(r run) bool { return r.Server == e.name })
			})
		}
		if len(runs) > 0 {
			fmt.Print(formatContest(c, runs))
		}
		if err != nil {
			break
		}
	}
	if opts.json != "" {
		err = errors.Join(err, record.write(opts.json))
	}
	return errors.Join(err, record.failures())
}
