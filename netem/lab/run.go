package lab

import (
	"context"
	"errors"
)

// Run builds the network, runs the workload on it, and leaves nothing behind.
func Run(context.Context, Config) (*Result, error) {
	return nil, errors.New("the lab is not built yet")
}
