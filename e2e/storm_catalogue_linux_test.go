package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
	"github.com/vipeer-cdn/vipeer/internal/testnet"
)

const (
	stormFolders, stormObjects = 20, 2000
	// outdatedFor is how long a version with a lifetime of a second may still come. A fetch
	// that a fault has held up can be joined until it ends.
	outdatedFor = 15 * time.Second
)

// How an object's origin treats it, by the last digit of its number. The others are fresh for an hour.
const (
	shortLived = iota
	noValidator
	byLanguage
	private
	setsCookie
)

// A changingOrigin has objects whose every version has other bytes and another length. A
// response says which version it is, and whose request caused it.
type changingOrigin struct {
	versions [stormObjects]atomic.Int64
	// settled is each object's version as of outdatedFor ago, or earlier.
	settled [stormObjects]atomic.Int64
	failing atomic.Bool
}

func stormPath(object int) string { return fmt.Sprintf("/%d/%d.m4s", object%stormFolders, object) }

func kindOf(object int) int { return object / stormFolders % 10 }

func stormSize(object int, version int64) int64 {
	random := rendezvous.Mix(uint64(object)<<32 | uint64(version))
	switch {
	case object%97 == 0:
		return 1<<20 + int64(random%(3<<19))
	case object%7 == 0:
		return 1 + int64(random%300_000)
	}
	return 1 + int64(random%30_000)
}

// audience is what the body depends on, of a request's fields.
func audience(object int, fields http.Header) string {
	switch kindOf(object) {
	case byLanguage:
		return fields.Get("Accept-Language") + fields.Get("Authorization")
	case private, setsCookie:
		return fields.Get("Cookie") + fields.Get("Authorization")
	}
	return fields.Get("Authorization")
}

func stormContent(object int, version int64, fields http.Header) testnet.Content {
	return testnet.Content(fmt.Sprint(object, " ", version, " ", audience(object, fields)))
}

func (o *changingOrigin) change(object int) int64 {
	version := o.versions[object].Add(1)
	time.AfterFunc(outdatedFor, func() { raise(&o.settled[object], version) })
	return version
}

func raise(floor *atomic.Int64, to int64) {
	for was := floor.Load(); was < to && !floor.CompareAndSwap(was, to); {
		was = floor.Load()
	}
}

func (o *changingOrigin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var folder, object int
	if _, err := fmt.Sscanf(r.URL.Path, "/%d/%d.m4s", &folder, &object); err != nil {
		panic("the origin is asked for " + r.URL.Path)
	}
	version, h := o.versions[object].Load(), w.Header()
	content, size := stormContent(object, version, r.Header), stormSize(object, version)
	if o.failing.Load() {
		switch rand.N(4) {
		case 0:
			http.Error(w, "", http.StatusInternalServerError)
			return
		case 1:
			w = &breaking{w, rand.N(size)}
		case 2:
			time.Sleep(rand.N(time.Second))
		}
	}
	h.Set("X-Version", strconv.FormatInt(version, 10))
	h.Set("X-Caused-By", r.Header.Get("Cookie"))
	switch kindOf(object) {
	case shortLived:
		h.Set("Cache-Control", "max-age=1")
	case noValidator:
		h.Set("Cache-Control", "max-age=3600")
		testnet.Send(w, content.Bytes(0, size))
		return
	case byLanguage:
		h.Set("Vary", "Accept-Language")
	case private:
		h.Set("Cache-Control", "private, max-age=3600")
	case setsCookie:
		h.Set("Set-Cookie", "seen-"+r.Header.Get("Cookie"))
	}
	content.Serve(w, r, size)
}

// breaking breaks a response off after some bytes.
type breaking struct {
	http.ResponseWriter
	left int64
}

func (b *breaking) Write(p []byte) (int, error) {
	if b.left -= int64(len(p)); b.left < 0 {
		testnet.Send(b.ResponseWriter, p[:int64(len(p))+b.left])
		panic(http.ErrAbortHandler)
	}
	return b.ResponseWriter.Write(p)
}

// judge says what is wrong with a response that has an object's version, whole or broken off.
func judge(r *testnet.Reply, object int, oldest int64, whole bool) error {
	asked := r.Request.Header
	version, err := strconv.ParseInt(r.Header.Get("X-Version"), 10, 64)
	size := stormSize(object, version)
	start, end := int64(0), size
	if r.StatusCode == http.StatusPartialContent {
		var first, last, total int64
		_, _ = fmt.Sscanf(asked.Get("Range"), "bytes=%d-%d", &start, &end)
		_, _ = fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
		if end = min(end+1, size); first != start || last != end-1 || total != size && !strings.HasSuffix(r.Header.Get("Content-Range"), "*") {
			return fmt.Errorf("that is not the range of %d bytes that was asked for", size)
		}
	}
	switch cause := r.Header.Get("X-Caused-By"); {
	case err != nil:
		return err
	case version < oldest:
		return fmt.Errorf("version %d is purged or outdated; want at least %d", version, oldest)
	case cause != "" && cause != asked.Get("Cookie"):
		return fmt.Errorf("it was meant for %s", cause)
	case r.Request.Method == http.MethodHead:
		return nil
	case whole && int64(len(r.Bytes)) != end-start:
		return fmt.Errorf("%d bytes pass for all of %d", len(r.Bytes), end-start)
	case !bytes.Equal(r.Bytes, stormContent(object, version, asked).Bytes(start, min(end, start+int64(len(r.Bytes))))):
		return fmt.Errorf("its %d bytes are not those of its version and viewer", len(r.Bytes))
	}
	return nil
}
