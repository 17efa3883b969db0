package forward

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A StatusError is an answer of the origin other than 200.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("the origin answered %d", int(e)) }

// Walk fetches an object for nobody in particular: the chunks of one version in
// turn, from that of an Interest on. It shows each, once it is whole, for as long
// as visit wants more.
func (f *Forwarder) Walk(in ccn.Interest, visit func(number int64, size int, r Result) (more bool)) error {
	for ; in.Chunk < in.Until; in.Chunk++ {
		r, err := f.Resolve(&in)
		if err != nil {
			return err
		}
		size, more := 0, false
		if r.Unshared && r.Head.Status != http.StatusOK {
			err = StatusError(r.Head.Status)
		} else if r.Unshared {
			err = errors.New("the origin says that it is not for a shared cache")
		} else if size, _, err = r.Chunk.Await(ccn.ChunkSize); err == nil && (size > 0 || in.Chunk == 0) {
			more = visit(in.Chunk, size, r)
		}
		if r.Close(); !more || size < ccn.ChunkSize || r.Head.Status != http.StatusOK || r.Head.EndsBefore(in.Chunk+1) {
			return err
		}
		in.Version = r.Head.Version
	}
	return nil
}
