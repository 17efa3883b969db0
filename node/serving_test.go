package node_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/vipeer-cdn/vipeer/internal/testnet"
)

func TestObjectsOfEverySizeMissOnceAndThenHit(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		v := n.Viewer("edge")
		for _, size := range []int64{0, 1, 4096, 16352, 16353, 65536, MiB - 1, MiB, MiB + 1, 3*MiB + 17, 20 * MiB} {
			path := Object("a", size)
			v.Fetch(path).WantStatus("edge; fwd=uri-miss; stored; detail=origin")
			for range 10 {
				v.Fetch(path).WantStatus("edge; hit; ttl=3").WantField("Content-Type", "video/mp4").WantField("ETag", `"`)
			}
			n.Origin.WantRequests(t, path, 1)
		}
	})
}

func TestAnotherEdgeGetsItFromAPeer(t *testing.T) {
	n := Start(t, Tree)
	for i := range 20 {
		path := Object(fmt.Sprint(i, ".m4s"), 2*MiB+5)
		n.Viewer("edge").Fetch(path)
		n.Viewer("edge2").Fetch(path)
		n.Origin.WantRequests(t, path, 1)
	}
	if got := n.Metric("pop", "vipeer_origin_bytes_total"); got != float64(n.Origin.Sent()) {
		t.Errorf("the PoP counts %v origin bytes; the origin sent %d", got, n.Origin.Sent())
	}
	if n.Metric("edge2", "vipeer_response_bytes_total", "origin") != 0 {
		t.Error("the second edge says that its bytes came from the origin")
	}
}

func TestHeadHasTheHeaderOfGetAndNoBody(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		v, path := n.Viewer("edge"), Object("a", 1<<30)
		for range 2 {
			v.Open("HEAD", path, nil).Finish().Want(200, []byte{}).WantField("Content-Length", "1073741824").WantField("Accept-Ranges", "bytes")
		}
		if n.Origin.Sent() > MiB {
			t.Errorf("a HEAD cost %d origin bytes", n.Origin.Sent())
		}
	})
}

func parts(t interface{ Fatal(...any) }, header http.Header, body []byte) (all []string) {
	kind, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if kind != "multipart/byteranges" {
		return []string{header.Get("Content-Range"), string(body)}
	}
	for r := multipart.NewReader(strings.NewReader(string(body)), parameters["boundary"]); ; {
		part, err := r.NextPart()
		if err == io.EOF {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		text, _ := io.ReadAll(part)
		all = append(all, part.Header.Get("Content-Type"), part.Header.Get("Content-Range"), string(text))
	}
}

func TestRangesOverAnyMixOfStoredChunksAreThoseOfServeContent(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		v, objects := n.Viewer("edge"), 0
		rapid.Check(t, func(t *rapid.T) {
			objects++
			size := rapid.SampledFrom([]int64{1, 1000, MiB, 2*MiB + 300}).Draw(t, "size")
			position := rapid.Custom(func(t *rapid.T) int64 {
				return max(0, rapid.Int64Range(0, 3).Draw(t, "chunk")*MiB+rapid.Int64Range(-2, 1001).Draw(t, "offset"))
			})
			spec := rapid.Custom(func(t *rapid.T) string {
				a, b := position.Draw(t, "a"), position.Draw(t, "b")
				return rapid.SampledFrom([]string{fmt.Sprint(min(a, b), "-", max(a, b)), fmt.Sprint(a, "-"), fmt.Sprint("-", a+1)}).Draw(t, "form")
			})
			path := Object(objects, size)
			for range 2 {
				field := "bytes=" + strings.Join(rapid.SliceOfN(spec, 1, 3).Draw(t, "ranges"), ",")
				request, want := httptest.NewRequest("GET", path, nil), httptest.NewRecorder()
				request.Header.Set("Range", field)
				Content(path).Serve(want, request, size)
				got := v.Get(path, "Range", field)
				if got.Err != nil || got.StatusCode != want.Code {
					t.Fatalf("%s: status %d (%v), want %d", field, got.StatusCode, got.Err, want.Code)
				}
				if want.Code != 416 && fmt.Sprint(parts(t, got.Header, got.Bytes)) != fmt.Sprint(parts(t, want.Header(), want.Body.Bytes())) {
					t.Fatalf("%s: the parts differ", field)
				}
			}
		})
	})
}

func TestConditionsAreAnsweredAtTheEdge(t *testing.T) {
	n := Start(t, Single)
	v, path := n.Viewer("edge"), Object("a", 1000)
	tag := v.Fetch(path).Header.Get("ETag")
	v.Get(path, "If-None-Match", tag).Want(304, []byte{}).WantField("ETag", tag)
	v.Get(path, "If-Match", `"other"`).Want(412, []byte{}).WantField("Cache-Control", "")
	v.Get(path, "Range", "bytes=5-9", "If-Range", tag).Want(206, Body(path)[5:10])
	v.Get(path, "Range", "bytes=5-9", "If-Range", `"other"`).Want(200, Body(path))
	v.Get(path, "Range", "bytes=1000-").Want(416, nil).WantField("Content-Range", "bytes */1000")
	n.Origin.WantRequests(t, path, 1)
}

func TestAColdSeekFetchesOnlyNearbyBytes(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		v, path := n.Viewer("edge"), Object("film", 10e9)
		const at = 7_000_000_000
		for _, status := range []string{"fwd=uri-miss", "hit"} {
			v.Get(path, "Range", fmt.Sprint("bytes=", at, "-", at+MiB-1)).Want(206, Content(path).Bytes(at, at+MiB)).WantStatus(status)
		}
		if n.Origin.WantRequests(t, path, 1); n.Origin.Sent() > 2*MiB {
			t.Errorf("the seek cost %d origin bytes", n.Origin.Sent())
		}
	})
}

func TestPlainOriginsAreStillRightAndStillCached(t *testing.T) {
	const size = 2*MiB + 100
	for name, prepare := range map[string]func(http.Header, *http.Request){
		"ignores Range": func(_ http.Header, r *http.Request) { r.Header.Del("Range") },
		"no validator":  func(h http.Header, _ *http.Request) { h["Etag"] = nil },
		"weak ETag":     func(h http.Header, _ *http.Request) { h.Set("ETag", `W/"1"`) },
		"no lifetime":   func(h http.Header, _ *http.Request) { h["Cache-Control"] = nil },
	} {
		t.Run(name, func(t *testing.T) {
			Everywhere(t, func(t *testing.T, n *Network) {
				n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
					prepare(w.Header(), r)
					Content("a").Serve(w, r, size)
				})
				v := n.Viewer("edge")
				v.Get("/a", "Range", "bytes=1048570-1048600").Want(206, Content("a").Bytes(1048570, 1048601))
				v.Get("/a", "Range", "bytes=-5").Want(206, Content("a").Bytes(size-5, size))
				v.Get("/a").Want(200, Content("a").Bytes(0, size))
				before := len(n.Origin.Requests("/a"))
				v.Get("/a").Want(200, Content("a").Bytes(0, size)).WantStatus("hit")
				n.Origin.WantRequests(t, "/a", before)
			})
		})
	}
}

func TestBodiesOfUnknownLengthAreStoredAndGainOne(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		for _, size := range []int64{0, 10, 200_000, MiB, 3*MiB + 1} {
			path, body := fmt.Sprint("/live", size, ".m4s"), Content("a").Bytes(0, size)
			n.Origin.Handle(path, func(w http.ResponseWriter, _ *http.Request) { Send(w, body) })
			n.Viewer("edge").Get(path).Want(200, body)
			n.Viewer("edge").Get(path).Want(200, body).WantStatus("hit").WantField("Content-Length", fmt.Sprint(size))
			n.Origin.WantRequests(t, path, 1)
		}
	})
}

func TestAStaleObjectIsConfirmedWithoutItsBytes(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		content := make(chan Content, 4)
		n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-cache")
			(<-content).Serve(w, r, 2*MiB)
		})
		v := n.Viewer("edge")
		for _, step := range []struct {
			content Content
			status  string
		}{{"one", "uri-miss"}, {"one", "fwd=stale; fwd-status=304"}, {"two", "fwd=stale; stored"}, {"two", "fwd-status=304"}} {
			content <- step.content
			v.Get("/a").Want(200, step.content.Bytes(0, 2*MiB)).WantStatus(step.status)
		}
		if n.Origin.Sent() != 4*MiB {
			t.Errorf("the origin sent %d bytes for two versions of 2 MiB", n.Origin.Sent())
		}
	})
}

func TestAgeIncludesTheOriginsOwn(t *testing.T) {
	Everywhere(t, func(t *testing.T, n *Network) {
		n.Origin.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Age", "1000")
			Content("a").Serve(w, r, 10)
		})
		n.Viewer("edge").Get("/a").WantField("Age", "100")
		n.Viewer("edge").Get("/a").WantField("Age", "100").WantStatus("ttl=25")
	})
}

func TestPipelinedAndOldRequestsAreAnsweredInOrder(t *testing.T) {
	n := Start(t, Single)
	v, a, b := n.Viewer("edge"), Object("a", 300_000), Object("b", 10)
	conn := v.Dial("GET " + a + " HTTP/1.1\r\nHost: x\r\n\r\nGET " + b + " HTTP/1.1\r\nHost: x\r\n\r\nGET " + a + " HTTP/1.0\r\n\r\n")
	r := bufio.NewReader(conn)
	for _, path := range []string{a, b, a} {
		response, err := http.ReadResponse(r, nil)
		if err != nil {
			t.Fatal(err)
		}
		if body, _ := io.ReadAll(response.Body); string(body) != string(Body(path)) {
			t.Errorf("%s: wrong body", path)
		}
	}
	if _, err := r.ReadByte(); err != io.EOF {
		t.Errorf("after HTTP/1.0: %v, want the connection closed", err)
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector allocates")
	}
	for _, layout := range []string{Single, strings.Replace(Single, "ram:", "disk: 64MiB, ram:", 1)} {
		n := Start(t, layout)
		for _, size := range []int64{4096, 65536, MiB, 2*MiB + 100} {
			for _, fields := range []string{"", "Range: bytes=10-\r\nOrigin: http://a.test\r\n"} {
				path := Object("a", size)
				n.Viewer("edge").Fetch(path)
				conn, buffer := n.Viewer("edge").Dial(""), make([]byte, 4*MiB)
				request, end := []byte("GET "+path+"?CMCD=br%3D1 HTTP/1.1\r\nHost: x\r\n"+fields+"\r\n"), Body(path)[size-16:]
				hit := func() {
					_, _ = conn.Write(request)
					for got := 0; got < 16 || string(buffer[got-16:got]) != string(end); {
						more, err := conn.Read(buffer[got:])
						if got += more; err != nil {
							t.Fatal(err)
						}
					}
				}
				// A run is many hits, so that a rare allocation shows too. The whole process
				// is counted, so a run can be spoilt by what the store does now and then.
				many := func() {
					for range min(200, 1+8*MiB/size) {
						hit()
					}
				}
				allocations := testing.AllocsPerRun(2, many)
				for tries := 0; allocations > 0 && tries < 30; tries++ {
					allocations = testing.AllocsPerRun(2, many)
				}
				if allocations > 0 {
					t.Errorf("%d bytes %q: %v allocations", size, fields, allocations)
				}
			}
		}
	}
}

func TestOriginsThatAreClosedOrUntrustedAreSkipped(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	n := Start(t, strings.Replace(Single, "SERVICES", fmt.Sprintf("services: [{name: vod, origins: [%s, %s, ORIGIN]}]", closed.URL, secure.URL), 1))
	n.Viewer("edge").Fetch(Object("a", 10))
	if got := n.Metric("edge", "vipeer_origin_requests_total", "error"); got != 2 {
		t.Errorf("%v origins failed, want the closed one and the one with an unknown certificate", got)
	}
}

func TestTheDiskStoreServesTheSameBytes(t *testing.T) {
	n := Start(t, strings.Replace(Single, "ram:", "disk: 32MiB, ram:", 1))
	path := Object("a", 5*MiB+7)
	n.Viewer("edge").Fetch(path)
	Eventually(t, "it is written", func() bool { return n.Metric("edge", "vipeer_store_written_bytes_total") > 5*MiB+7 })
	n.Viewer("edge").Fetch(path).WantStatus("hit")
	if files, _ := os.ReadDir(n.Fleet.StateDir() + "/edge/store"); len(files) == 0 {
		t.Error("nothing is on disk")
	}
}
