// Bench measures ViPeeR beside nginx, Varnish and Traffic Server, and prints
// medians, ratios and targets as Markdown.
//
//	go run ./bench
//	go run ./bench -suites hits -sizes 4KiB -servers vipeer-ram,nginx -rounds 1
//
// It needs Linux, two cores, and Debian's nginx, varnish, trafficserver, wrk
// and nghttp2-client. A failed run makes it exit with status 1; a missed target
// does not.
//
// # Method
//
// Within every round the servers run in turn, so that a slow spell of the
// machine falls on all of them. Each run starts its server afresh, in its own
// directory and on loopback, and warms it first. The server has one core; the
// load and the origin share another. A wrong status or length fails the run,
// because errors are cheap to serve.
//
// The main figure is the server's CPU time, user and system, over all its
// processes and threads. A GB is 10⁹ bytes of bodies, or for links, of what
// the receiver counted. nginx runs with tcp_nopush on and off, and is judged
// by whichever took less CPU.
//
// # Mix
//
// Adaptive players watch 100 titles of two minutes, chosen by Zipf's law, in real
// time. Each viewing has its own connection, and fetches a manifest and then video
// and audio in segments of 2 s. There are three bitrates, and lines of 3 to
// 100 Mbit/s, which are emulated by waiting. The catalogue is about six times
// the cache, which 240 viewings fill first. The players come within 8 s, each somewhere in a
// title, and the count begins 20 s later. "Viewers per core" is the seconds of
// video delivered for each second of server CPU. As with misses, work that is put
// off is waited for. A player that is refused tries again a second later.
//
// # Hits
//
// 64 connections ask for objects at random out of 200, and the origin must see
// no request. On loopback, TCP's work moves between the two ends: when wrk is
// the bottleneck, it does part of the server's. So the "saturated" case repeats
// 1 MiB with a client that has the kernel discard bodies unread. Of the two
// leads, the smaller is the one to quote.
//
// "bare" is a Go server that answers every read with one header and a body.
//
// # Paths
//
// Hits again, at the smallest and largest sizes, by range, on a new connection
// each, on 10,000 at once, with an access log, and over HTTP/3. With "two cores" the
// server also has the load's, and nginx has two workers.
//
// # HTTPS
//
// Hits of 64 KiB and 1 MiB are repeated over TLS 1.3, with one ECDSA P-256
// certificate and TLS_AES_128_GCM_SHA256; warming fails on any other cipher.
// Connections last the whole run, so its CPU holds only 64 handshakes. nginx
// encrypts in user space, as ViPeeR does. It runs with ssl_buffer_size 16k and
// 64k, and is judged by whichever took less CPU.
//
// wrk makes the HTTP/1.1 load. h2load makes the HTTP/2 load, with one stream at
// a time on each connection, and p99 comes from its log of requests. It cannot
// choose at random: every connection goes through the objects in one order.
//
// # Manifests
//
// A node that is tracker, edge and PoP has a geofeed of 100,000 prefixes, half of
// them IPv6, which leads to eight more edges at four sites. wrk asks it for 200
// titles, as viewers from all the prefixes by X-Forwarded-For. The manifests are
// about 10 KiB as rewritten, for three edges and with steering, and not compressed.
// "vipeer-plain" serves segments of the same size to the same requests. For
// "vipeer-anew" each viewer also has its own Host, which goes into the steering
// URL, so that hardly any rewrite can be used twice; the table says how many were.
//
// # Tokens
//
// The hits of one node, without access control and with signed URLs. Each of 5,000
// viewers has a token of its own in the path, and wrk takes them at random, so the
// run includes verifying each of them.
//
// # Misses
//
// 64 connections ask for new objects of one size, up to a fixed number of bytes. CPU
// is counted until the server has gone quiet and the file system is synced, so
// work put off is still paid for. The kernel's write-back belongs to no
// process and shows only in the whole machine's CPU, which also holds the load
// and the origin. Afterwards recent objects are asked for again, since a
// server that drops writes looks fast.
//
// # Hops
//
// New objects go through three caches in a row, which share the server's core.
//
// Where the disk is slower than the fill, ViPeeR skips writes, and its figure
// means nothing. Then set -miss-rate below the disk's speed.
//
// # Overload
//
// 64 connections find a node's peak rate. Then requests come at twice that rate,
// whatever becomes of them, each on an idle connection or else a new one. Over HTTP/2,
// h2load spreads them over the 64 connections, at up to 100 streams each. 3 s later
// the peak is found again, and goodput is compared with the mean of the two.
//
// # Links
//
// An edge that can keep almost nothing fetches 4 MiB objects from a warm PoP,
// one core a side. The client shares the edge's core, which lowers the rate
// but is not counted in the edge's CPU. The bare transports run in the same
// rounds, as children of this program, and do nothing with what they receive.
//
// # Crowd
//
// 200 viewers at two edges ask at once for one cold object, which the origin
// sends in pieces over 2 s. PoP, core and edges are four processes on one core.
// The figure is the time from the origin's first byte to each viewer's.
//
// # Live
//
// The origin writes a piece of 20 kB every 20 ms into a chunked response, and
// stamps each with the time. One viewer reads it through PoP, core and edge,
// three processes on one core; in the "bare" run it reads from the origin. A
// piece's delay lasts until the viewer has its last byte, on the origin's own
// clock. The delay added per hop is a third of the difference between the two
// medians, or with no bare run, a third of the whole.
//
// # Commands
//
// The time by the clock and the most memory of a command on one core, on generated
// input of a usual size and of ten times that.
//
// # Transit
//
// One Zipf trace is replayed, eight requests at a time, through the reference
// network as 11 ViPeeR processes and as 11 of nginx, and is given to the
// simulator. The figure is what the origin sends in the second half. It counts
// bytes, so there is one round, on both cores. All have room for the same number
// of objects, and what the real ones hold is sampled. ViPeeR is judged a second
// time as if the origin had also sent what the PoP answered from its buffers.
package main
