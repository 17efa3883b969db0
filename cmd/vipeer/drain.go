package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/node/operate"
)

func drainCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "drain {--fleet FLEET NODE | --state DIR}",
		Short: "Take a node out of service, or put it back",
		Long: "Trackers send a drained edge no viewers and steer those that it has away. Routes avoid a\n" +
			"drained node wherever there is another way, and its /readyz fails. It still answers what\n" +
			"it is asked, and stays drained across restarts until --undo.",
		Example: `  vipeer drain --fleet fleet.yaml nice --wait
  vipeer drain --fleet fleet.yaml nice --undo`,
	}
	flags := addOperateFlags(c, true)
	var request operate.DrainRequest
	c.Flags().BoolVar(&request.Wait, "wait", false, "return once the node has served nothing for a steering interval")
	c.Flags().BoolVar(&request.Undo, "undo", false, "put the node back in service")
	timeout := c.Flags().Duration("timeout", 10*time.Minute, "how long to --wait")
	c.RunE = func(c *cobra.Command, args []string) error {
		if flags.fleet == "" && len(args) == 0 {
			args = []string{fleet.SingleName}
		}
		if err := oneArgument("node", "nice")(c, args); err != nil {
			return err
		}
		request.Node = args[0]
		client, err := flags.dial(c, request.Node)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(c.Context(), *timeout)
		defer cancel()
		busy := ""
		result, err := client.Drain(ctx, request, func(r *operate.DrainResult) {
			if busy = "it does not answer"; r.Load != nil {
				busy = fmt.Sprintf("it serves %.0f requests a second, %s, and has been idle for %.0f s", r.Load.Requests, bitRate(r.Load.Egress), r.Load.Idle)
			}
			showProgress(r.Node + " is drained; " + busy)
		})
		if showProgress(""); errors.Is(err, context.DeadlineExceeded) && busy != "" {
			return fmt.Errorf("%s is drained, but still in use after %v: %s; some players cannot be steered, and some routes may have no other way", request.Node, *timeout, busy)
		} else if err != nil {
			return err
		}
		return errors.Join(flags.show(c, result, func(p printer) {
			switch {
			case result.Idle:
				p.line("%s is drained and idle, and can be stopped. Told:", result.Node)
			case result.Drained:
				p.line("%s is drained. Told:", result.Node)
			default:
				p.line("%s is back in service. Told:", result.Node)
			}
			p.outcomes(result.Nodes, "no answer; it catches up when it is back")
		}), failures(result.Nodes, operate.Failed))
	}
	return c
}
