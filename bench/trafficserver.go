//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
)

var trafficServerProgram = program{name: "traffic_server", debian: "trafficserver", versionFlag: "-V"}

// The run root keeps Traffic Server out of /etc, /var and /run.
const trafficServerLayout = `prefix: %[1]s
exec_prefix: %[1]s
bindir: %[1]s
sbindir: %[1]s
sysconfdir: %[1]s
datadir: %[1]s
includedir: %[1]s
libdir: %[1]s
libexecdir: %[1]s
localstatedir: %[1]s
runtimedir: %[1]s
logdir: %[1]s
cachedir: %[1]s
`

const trafficServerRecords = `
CONFIG proxy.config.http.server_ports STRING %[1]s:ip-in=%[2]s
CONFIG proxy.config.admin.user_id STRING #-1
CONFIG proxy.config.crash_log_helper STRING NULL
CONFIG proxy.config.diags.output.error STRING E
CONFIG proxy.config.diags.output.fatal STRING E
CONFIG proxy.config.log.logging_enabled INT 0
CONFIG proxy.config.http.insert_request_via_str INT 0

CONFIG proxy.config.exec_thread.autoconfig INT 0
CONFIG proxy.config.exec_thread.limit INT 1
CONFIG proxy.config.accept_threads INT 0
CONFIG proxy.config.task_threads INT 1

# The origin is given by address, so the machine's name servers are never needed.
CONFIG proxy.config.dns.resolv_conf STRING NULL
CONFIG proxy.config.dns.nameservers STRING %[4]s

# Without this, early requests bypass a cache that is still starting.
CONFIG proxy.config.http.wait_for_cache INT 2

CONFIG proxy.config.cache.ram_cache.size INT %[3]d
CONFIG proxy.config.cache.ram_cache.algorithm INT 1
CONFIG proxy.config.cache.ram_cache.use_seen_filter INT 0
CONFIG proxy.config.cache.ram_cache_cutoff INT 8388608
CONFIG proxy.config.cache.min_average_object_size INT 65536

# Past its default backlog of 5 MiB, it serves misses without storing them.
CONFIG proxy.config.cache.agg_write_backlog INT 1073741824

# Index 13 is a buffer of 1 MiB, as nginx has.
CONFIG proxy.config.http.default_buffer_size INT 13
CONFIG proxy.config.http.default_buffer_water_mark INT 1048576
`

const trafficServerAccess = `ip_allow:
  - {apply: in, ip_addrs: 127.0.0.1, action: allow, methods: ALL}
`

func trafficServer() cacheServer {
	return cacheServer{name: "trafficserver", program: trafficServerProgram, launch: launchTrafficServer}
}

func launchTrafficServer(_ context.Context, r *rig, addr string, room capacity) (*process, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	for name, text := range map[string]string{
		"runroot.yaml":   fmt.Sprintf(trafficServerLayout, r.home),
		"records.config": fmt.Sprintf(trafficServerRecords, port, host, room.ram, r.origin.addr),
		"remap.config":   fmt.Sprintf("map http://%s/ %s\n", addr, r.origin.url()),
		"storage.config": fmt.Sprintf("%s %d\n", r.home, room.disk),
		"ip_allow.yaml":  trafficServerAccess,
	} {
		if err := r.writeFile(name, text); err != nil {
			return nil, err
		}
	}
	return r.start(r.serverCore, r.paths[trafficServerProgram], "--run-root="+r.path("runroot.yaml"))
}
