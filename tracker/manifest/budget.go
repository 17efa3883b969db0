package manifest

import "errors"

// Sibling BaseURLs multiply from level to level, an inherited reference is
// resolved once for each base, and a variable is copied wherever it is used, so a
// small manifest can name billions of URLs. Work is counted in bytes of URL and
// capped in proportion to the input, which keeps time, memory and output linear.
const (
	workFloor   = 8 << 20
	workPerByte = 128
	workPerURL  = 32 // Short URLs are not free either.
)

var errTooManyURLs = errors.New("the manifest names too many URLs for its size; use fewer sibling BaseURLs or shorter variables")

// A budget is the work that one manifest may still cause.
type budget struct{ left int64 }

func newBudget(size int) *budget { return &budget{workFloor + workPerByte*int64(size)} }

// spend counts n more bytes of work and reports whether they were affordable.
func (b *budget) spend(n int) bool {
	b.left -= int64(n) + workPerURL
	return b.left >= 0
}

func (b *budget) err() error {
	if b.left < 0 {
		return errTooManyURLs
	}
	return nil
}
