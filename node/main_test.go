package node_test

import (
	"sync"
	"testing"

	"go.uber.org/goleak"
)

// nats-server does not stop a stream that is being created as it shuts down. Outside tests, the process ends then.
func TestMain(m *testing.M) {
	const nats = "github.com/nats-io/nats-server/v2/server"
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction(nats+"/ats.Register.func1"), goleak.IgnoreTopFunction(nats+".(*fileStore).flushStreamStateLoop"),
		goleak.IgnoreTopFunction(nats+".(*stream).internalLoop"))
}

const MiB = 1 << 20

func together(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}
