package jobsim

import (
	"fmt"
	"testing"
)

// BenchmarkHFSP runs a day of heavy-tailed jobs on a wide cluster, and on an overloaded one.
func BenchmarkHFSP(b *testing.B) {
	random, trace := stream(1, forWorkload), &Trace{}
	for i := range 20_000 {
		trace.rows = append(trace.rows, traceRow{arrival: 4 * float64(i), input: logNormal(random, 3), shuffle: logNormal(random, 3) / 10})
	}
	for _, o := range []Options{{Cluster: Cluster{Machines: 400}, Load: 0.7}, {Cluster: Cluster{Machines: 50}, Load: 3}} {
		b.Run(fmt.Sprint("machines=", o.Cluster.Machines), func(b *testing.B) {
			for o.Trace = trace; b.Loop(); {
				if _, err := Simulate(o, func(int, int) {}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
