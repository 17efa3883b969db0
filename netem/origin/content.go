package origin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"

	"github.com/zeebo/xxh3"
)

// Every object is a stretch of one ring of random bytes, from a place that its path
// gives. The ring's size is a prime, so that no chunk equals another of its object.
const ringSize = 4_194_301

var ring = sync.OnceValue(func() []byte {
	random := make([]byte, ringSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return random
})

// content is the bytes of an object, without an end.
type content int64

func contentOf(path string) content { return content(xxh3.HashString(path) % ringSize) }

// from returns some of the bytes at an offset.
func (c content) from(offset int64) []byte { return ring()[(int64(c)+offset)%ringSize:] }

func (c content) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) {
		n += copy(p[n:], c.from(offset+int64(n)))
	}
	return n, nil
}

// ErrWrongBytes is the error for a body that the origin did not send.
var ErrWrongBytes = errors.New("the body is not the origin's")

// Check reads a body, which must be the first so many bytes of the object at a path.
// An error in reading is returned as it is.
func Check(path string, size int64, body io.Reader) error {
	c := &checker{content: contentOf(path)}
	if _, err := io.Copy(c, body); err != nil {
		return err
	} else if c.offset != size {
		return fmt.Errorf("%w: it has %d bytes, not %d", ErrWrongBytes, c.offset, size)
	}
	return nil
}

type checker struct {
	content
	offset int64
}

func (c *checker) Write(p []byte) (n int, _ error) {
	for n < len(p) {
		want := c.from(c.offset)
		want = want[:min(len(want), len(p)-n)]
		if !bytes.HasPrefix(p[n:], want) {
			return n, fmt.Errorf("%w: it differs after byte %d", ErrWrongBytes, c.offset)
		}
		n, c.offset = n+len(want), c.offset+int64(len(want))
	}
	return n, nil
}
