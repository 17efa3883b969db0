//go:build linux

package main

import (
	"context"
	"fmt"
)

var varnishProgram = program{name: "varnishd", debian: "varnish", versionFlag: "-V"}

// Varnish's log cannot be turned off, but the records that each request
// writes can be masked.
const varnishLogMask = "-Begin,-End,-Link,-Timestamp,-Hit,-TTL,-Filters,-Storage,-Length," +
	"-VCL_call,-VCL_return,-VCL_use," +
	"-ReqStart,-ReqMethod,-ReqURL,-ReqProtocol,-ReqHeader,-ReqUnset,-ReqAcct," +
	"-RespProtocol,-RespStatus,-RespReason,-RespHeader,-RespUnset," +
	"-BereqMethod,-BereqURL,-BereqProtocol,-BereqHeader,-BereqAcct," +
	"-BerespProtocol,-BerespStatus,-BerespReason,-BerespHeader"

func varnish() cacheServer {
	launch := func(_ context.Context, r *rig, addr string, room capacity) (*process, error) {
		return r.start(r.serverCore, r.paths[varnishProgram],
			"-F", "-j", "none", "-T", "none", "-n", r.path("varnish"),
			"-a", addr, "-b", r.origin.addr,
			"-s", fmt.Sprintf("malloc,%d", max(room.ram, room.disk)),
			"-p", "thread_pools=1",
			// A miss takes two threads, and none should be made during a run.
			"-p", fmt.Sprintf("thread_pool_min=%d", 3*connections),
			"-p", "thread_queue_limit=20000", // Or it drops connections that wait for a thread.
			"-p", "vsl_space=1m",
			"-p", "vsl_mask="+varnishLogMask)
	}
	return cacheServer{name: "varnish", program: varnishProgram, launch: launch, ramOnly: true}
}
