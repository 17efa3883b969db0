// Package ports finds addresses for the servers of tests.
package ports

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Reserve returns a loopback address that stays free, for TCP and UDP, until the
// test ends, however often a node on it stops and starts.
//
// Its port lies below those that the system hands out. Tests in other processes
// keep off it because this one listens on the next port.
func Reserve(t testing.TB) string {
	t.Helper()
	const lowest, pairs = 10000, 10000
	for range 1000 {
		port := lowest + 2*rand.IntN(pairs)
		marker, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+1))
		if err != nil {
			continue
		}
		if address := fmt.Sprint("127.0.0.1:", port); isFree(address) {
			t.Cleanup(func() { _ = marker.Close() })
			return address
		}
		_ = marker.Close()
	}
	t.Fatal("found no free port")
	return ""
}

func isFree(address string) bool {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return false
	}
	_ = tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	return err == nil && udp.Close() == nil
}
