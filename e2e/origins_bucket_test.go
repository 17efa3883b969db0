//go:build players && origins

package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/vipeer-cdn/vipeer/internal/testnet"
	"github.com/vipeer-cdn/vipeer/internal/testnet/ports"
)

// The reader may even list the bucket, so only ViPeeR keeps viewers from it.
const identities = `{"identities": [
  {"name": "owner", "credentials": [{"accessKey": "owner", "secretKey": "owner-secret"}], "actions": ["Admin", "Read", "Write", "List"]},
  {"name": "reader", "credentials": [{"accessKey": "HIDDENKEY", "secretKey": "HIDDEN/secret"}], "actions": ["Read:films", "List:films"]}]}`

const readersKeys = `s3: {region: us-east-1, access_key: "${env:READER_KEY}", secret_key: "${env:READER_SECRET}"}`

// A seaweed is the URL of a SeaweedFS that has the private bucket "films".
type seaweed string

func startSeaweed(t *testing.T) seaweed {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	args := strings.Fields(`server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none
		-master.volumeSizeLimitMB=64 -volume.max=16 -volume.minFreeSpace=100MiB -volume.preStopSeconds=0 -filer.localSocket=filer.sock
		-s3 -s3.config=s3.json -s3.domainName=s3.test -s3.port.iceberg=0 -s3.localSocket=s3.sock`)
	var address string
	for flag := range strings.FieldsSeq("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc s3.port") {
		address = ports.Reserve(t)
		port := strings.TrimPrefix(address, "127.0.0.1:")
		args = append(args, "-"+flag+"="+port)
		if part, isGRPC := strings.CutSuffix(flag, ".port.grpc"); isGRPC { // Each leaves a socket behind.
			t.Cleanup(func() { _ = os.Remove(filepath.Join(os.TempDir(), "seaweedfs-"+part+"-grpc-"+port+".sock")) })
		}
	}
	server := launch(t, dir, exec.Command("weed", args...))
	t.Cleanup(func() { _ = server.Process.Kill() }) // It takes long to stop by itself.
	s := seaweed("http://" + address)
	testnet.Eventually(t, "the bucket is made", func() bool {
		time.Sleep(100 * time.Millisecond)
		return s.put("", nil) == nil
	})
	t.Setenv("READER_KEY", "HIDDENKEY")
	t.Setenv("READER_SECRET", "HIDDEN/secret")
	return s
}

func (s seaweed) put(path string, body []byte) error {
	r, err := http.NewRequest(http.MethodPut, string(s)+"/films"+httpbinding.EscapePath(path, false), bytes.NewReader(body))
	if err != nil {
		return err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(body))
	r.Header.Set("X-Amz-Content-Sha256", sum)
	if err := v4.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: "owner", SecretAccessKey: "owner-secret"}, r, sum, "s3", "us-east-1", time.Now(),
		func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }); err != nil {
		return err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if text, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("PUT %s: %s: %s", path, resp.Status, text)
	}
	return nil
}

func (s seaweed) store(t *testing.T, path string, body []byte) {
	t.Helper()
	if err := s.put(path, body); err != nil {
		t.Fatal(err)
	}
}

// serve runs one node before the bucket, from flags.
func (s seaweed) serve(t *testing.T, folder string, flags ...string) site {
	a := freeAddresses(t, 2)
	node := siteAt(t, a[0], a[1])
	node.process = start(t, t.TempDir(), append([]string{
		"serve", "--origin", string(s) + folder, "--listen", a[0], "--admin", a[1],
		"--s3-region", "us-east-1", "--s3-access-key", "${env:READER_KEY}", "--s3-secret-key", "${env:READER_SECRET}",
	}, flags...)...)
	node.awaitReady(t)
	return node
}

func TestOriginOnSeaweedFS(t *testing.T) {
	s := startSeaweed(t)
	t.Run("ffmpeg plays DASH and encrypted HLS", s.play)
	t.Run("any key is fetched and nothing is listed", s.fetchKeys)
	t.Run("wrong keys show in the log", s.refuseKeys)
}

func (s seaweed) play(t *testing.T) {
	dir, source := t.TempDir(), "-f lavfi -i testsrc2=s=640x360:r=25:d=6,noise=alls=30:allf=t -c:v libx264 -preset ultrafast -b:v 6M -g 50 -pix_fmt yuv420p "
	_ = os.WriteFile(dir+"/film.key", []byte("0123456789abcdef"), 0o600)
	_ = os.WriteFile(dir+"/key.txt", []byte("film.key\n"+dir+"/film.key\n"), 0o600)
	ffmpeg(t, source+"-f dash -seg_duration 2 "+dir+"/film.mpd")
	ffmpeg(t, source+"-f hls -hls_playlist_type vod -hls_key_info_file "+dir+"/key.txt "+dir+"/film.m3u8")
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		body, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		s.store(t, "/film/"+file.Name(), body)
	}
	testnet.NewViewer(t, string(s)).Get("/films/film/film.mpd").Want(http.StatusForbidden, nil)

	plain := testnet.NewOrigin(t)
	plain.Handle("", http.FileServer(http.Dir(dir)).ServeHTTP)
	tracker, _ := startChain(t, string(s)+"/films/", readersKeys)
	for _, manifest := range []string{"/film.mpd", "/film.m3u8"} {
		want, cost := frames(t, plain.URL+manifest), [2]float64{}
		for play := range cost {
			before := tracker.metric(t, "vipeer_origin_bytes_total", "")
			if got := frames(t, tracker.players.URL+"/film"+manifest); got != want || strings.Count(got, "\n0,") != 150 {
				t.Errorf("%s, play %d: the frames differ", manifest, play+1)
			}
			cost[play] = tracker.metric(t, "vipeer_origin_bytes_total", "") - before
		}
		if t.Logf("%s: the bucket sent %.0f bytes, then %.0f", manifest, cost[0], cost[1]); cost[1] > 4000 {
			t.Error("the second play did not come from the cache")
		}
	}
}

func (s seaweed) fetchKeys(t *testing.T) {
	const size = 2<<20 + 5
	keys := map[string]string{"/a%20b": "/a b", "/a+b": "/a+b", "/d%2fe": "/d/e", "/f//g": "/f//g", "/%c3%a9t%C3%A9": "/été", "/%7E$(1),=@:*!%25%3F": "/~$(1),=@:*!%?"}
	for _, key := range keys {
		s.store(t, key, testnet.Content(key).Bytes(0, size))
	}
	for _, v := range []*testnet.Viewer{s.serve(t, "/films/").players, s.serve(t, "/", "--origin-host", "films.s3.test").players} {
		for path, key := range keys {
			body := testnet.Content(key).Bytes(0, size)
			v.Get(path, "Range", "bytes=1500000-1500009").Want(206, body[1500000:1500010])
			whole := v.Get(path+"?acl").Want(200, body).WantField("X-Amz-Request-Id", "")
			v.Get(path, "Authorization", "the viewer's", "If-None-Match", whole.Header.Get("ETag")).Want(304, nil)
			v.Open("HEAD", path, nil, "Authorization", "the viewer's").Finish().Want(200, nil)
		}
		for _, path := range []string{"/", "/?list-type=2", "/d/", "/.", "/missing"} {
			v.Get(path).Want(404, []byte{})
		}
		if folder := v.Get("/d"); len(folder.Bytes) > 0 { // SeaweedFS has an empty object for it.
			t.Errorf("a folder shows %.200q", folder.Bytes)
		}
	}
	noBucket := s.serve(t, "/").players
	noBucket.Get("/films/a+b").Want(200, nil)
	noBucket.Get("/films").Want(404, []byte{})
}

func (s seaweed) refuseKeys(t *testing.T) {
	for flag, code := range map[string]string{"--s3-access-key": "InvalidAccessKeyId", "--s3-secret-key": "SignatureDoesNotMatch"} {
		node := s.serve(t, "/films/", "--s3-missing-is-404", flag, "HIDDEN-wrong")
		seen := node.players.Get("/a").Want(503, nil).Bytes
		testnet.Eventually(t, "the log names "+code, func() bool { return strings.Contains(node.stderr.String(), code) })
		if text := node.stderr.String() + string(seen); strings.Contains(text, "HIDDEN") {
			t.Errorf("a key shows in\n%s", text)
		}
	}
}
