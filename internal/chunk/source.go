// Package chunk holds the bytes of chunks while they move through a node.
//
// No reader holds on to memory or disk space while it waits for a socket. It
// pins a chunk for one copy or one non-blocking system call at a time; between
// pins the chunk can be taken away, and the reader then asks for it again. So a
// stalled reader costs nothing, and can never be handed another chunk's bytes.
package chunk

import (
	"errors"
	"io"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// ErrTaken says that a chunk's room was needed for another.
var ErrTaken = errors.New("the reader fell behind, and the chunk was dropped")

// A Source is one reader's hold on a chunk, which may still be arriving.
type Source interface {
	// Progress returns how many bytes are there, and whether that is all.
	Progress() (n int, complete bool)
	// Await is Progress, once there are more than have bytes or no more to come.
	Await(have int) (n int, complete bool, err error)
	// Pin keeps the bytes in place until Unpin, unless they are already gone.
	// The caller must not wait for anything in between.
	Pin() (View, bool)
	Unpin()
	// Rest says that the reader now waits for something else, or does so no more.
	// If memory is short, the chunks of resting readers are the first to be taken.
	Rest(resting bool)
	// Release ends the hold, which must not be resting.
	Release()
}

// A View says where a pinned chunk is: in Bytes, or else in File at Offset, in
// the page cache.
type View struct {
	Bytes  []byte
	File   File
	Offset int64
}

// A File holds chunks that the kernel can send without copying them.
type File interface {
	io.ReaderAt
	// Descriptor returns the file's descriptor, or -1 if it has none.
	Descriptor() int
}

// Copy fills p from a chunk, whose bytes there must have arrived.
func Copy(p []byte, src Source, offset int) error {
	view, ok := src.Pin()
	if !ok {
		return ErrTaken
	}
	defer src.Unpin()
	if view.File == nil {
		copy(p, view.Bytes[offset:])
		return nil
	}
	if _, err := view.File.ReadAt(p, view.Offset+int64(offset)); err != nil {
		return ErrTaken
	}
	return nil
}

// An Answer is Data with its bytes. The receiver must Close it.
type Answer struct {
	ccn.Data
	Chunk  Source        // For shared Data that is not Unchanged.
	Stream io.ReadCloser // For Unshared Data.
}

// Close lets go of the bytes.
func (a *Answer) Close() {
	if a.Chunk != nil {
		a.Chunk.Release()
	}
	if a.Stream != nil {
		_ = a.Stream.Close()
	}
}

// A Supplier answers Interests: a face, a PoP's origins, or a whole node. Its
// errors are Returns. Express ends within the Interest's lifetime, and a chunk
// that is arriving goes on to its end whether or not anybody reads it.
type Supplier interface {
	Express(in *ccn.Interest) (Answer, error)
}

// Empty is the chunk that lies past the end of a body.
var Empty Source = Bytes(nil)

// Bytes is a whole chunk in memory that the garbage collector looks after.
type Bytes []byte

// Progress implements Source.
func (b Bytes) Progress() (int, bool) { return len(b), true }

// Await implements Source.
func (b Bytes) Await(int) (int, bool, error) { return len(b), true, nil }

// Pin implements Source.
func (b Bytes) Pin() (View, bool) { return View{Bytes: b}, true }

// Unpin implements Source.
func (Bytes) Unpin() {}

// Rest implements Source.
func (Bytes) Rest(bool) {}

// Release implements Source.
func (Bytes) Release() {}
