package testnet

import (
	"context"
	"log"
	"os"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/jobs/cluster"
)

// A worker runs its own program for each task, which here is a test.
func init() {
	if slices.Equal(os.Args[1:], cluster.TaskArguments) {
		if err := cluster.RunTask(context.Background(), os.Stdin, os.Stdout); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // Or each task would take a second more.
}
