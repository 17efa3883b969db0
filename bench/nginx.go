//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

var nginxProgram = program{name: "nginx", debian: "nginx", versionFlag: "-v"}

// Every path that Debian compiles in is overridden, so none outside the
// prefix is touched.
const nginxConfig = `%[1]s
daemon off;
worker_processes %[7]d;
pid nginx.pid;
lock_file nginx.lock;
error_log stderr warn;
events { worker_connections 16384; }

http {
  access_log off;
  sendfile on;
  sendfile_max_chunk 0;
  open_file_cache max=400 inactive=1h;
  open_file_cache_valid 1h;
  keepalive_requests 1000000000;
  keepalive_timeout 1h;

  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  proxy_cache_path cache keys_zone=objects:%[6]d max_size=%[3]d inactive=1h
    use_temp_path=off manager_files=10000;

  upstream origin {
    server %[4]s;
    keepalive 128;
    keepalive_requests 1000000000;
  }
  server {
    listen %[5]s;
    %[2]s
    location / {
      proxy_pass http://origin;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_cache objects;
      proxy_buffers 4 1m;
    }
  }
}
`

// Under TLS nginx reads files instead of sending them, so it gets buffers that
// take few reads, and HTTP/2 frames as large as a client allows by default.
const nginxTLS = `ssl_certificate %[1]s;
    ssl_certificate_key %[1]s;
    ssl_protocols TLSv1.3;
    ssl_conf_command Ciphersuites %[2]s;
    ssl_buffer_size %[3]s;
    output_buffers 1 128k;
    http2_chunk_size 16k;`

func plainNginx(name, nopush string) cacheServer {
	return nginx(name, "", "tcp_nopush "+nopush+";")
}

func loggingNginx() cacheServer {
	return nginx("nginx-push", "", "access_log access.log combined buffer=64k flush=100ms;")
}

func httpsNginx(bufferSize string) cacheServer {
	s := nginx("nginx-"+bufferSize, "ssl http2", fmt.Sprintf(nginxTLS, certificateFile, httpsCipher, bufferSize))
	s.https = true
	return s
}

func nginx(name, listenOptions, directives string) cacheServer {
	launch := func(_ context.Context, r *rig, addr string, room capacity) (*process, error) {
		site := nginxSite{home: r.home, listen: addr + " " + listenOptions, upstream: r.origin.addr, storage: room.disk, keys: 16 * mib, directives: directives}
		return site.start(r, r.serverCore)
	}
	return cacheServer{name: name, program: nginxProgram, launch: launch, withinCapacity: nginxWithinCapacity}
}

// An nginxSite is one nginx, with all its files below home.
type nginxSite struct {
	home, listen, upstream string
	storage, keys          byteSize
	directives             string
}

func (s nginxSite) start(r *rig, core int) (*process, error) {
	var user string
	if os.Geteuid() == 0 {
		user = "user root;" // Workers would become nobody, who cannot enter the directory.
	}
	workers := 1
	if core == bothCores {
		workers, s.listen = 2, s.listen+" reuseport"
	}
	config := fmt.Sprintf(nginxConfig, user, s.directives, s.storage, s.upstream, s.listen, s.keys, workers)
	if err := os.WriteFile(filepath.Join(s.home, "nginx.conf"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	return r.start(core, r.paths[nginxProgram], "-p", s.home, "-c", "nginx.conf", "-e", "stderr")
}

// nginx overruns max_size, and evicts when its cache manager next wakes, up
// to ten seconds later.
func nginxWithinCapacity(r *rig, room capacity) error {
	held, err := nginxHolding(r.home)
	if err == nil && byteSize(held.bytes) > room.disk+room.disk/100 { // It can come to rest a little above.
		return fmt.Errorf("it holds %s of %s", byteSize(held.bytes), room.disk)
	}
	return err
}

// nginxHolding counts whole blocks, as max_size does.
func nginxHolding(home string) (held holding, err error) {
	const block = 4 << 10
	files, err := os.ReadDir(filepath.Join(home, "cache"))
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			held.objects++
			held.bytes += float64((info.Size() + block - 1) / block * block)
		}
	}
	return held, err
}
