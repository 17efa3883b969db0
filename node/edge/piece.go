package edge

import "sync/atomic"

// What is sent over TLS is a copy, which is held for as long as its viewer takes to
// read it. Large pieces save system calls, but only so many responses can have one.
const (
	// With a header and the records' overhead, these fit 128 and 16 KiB.
	largePiece, smallPiece = 112 << 10, 14 << 10
	leastLargePieces       = 96
)

// These are the process's, as its memory is.
var largePieces, extraLargePieces atomic.Int64

// SpareForPieces lets responses over TLS have so many bytes more than the least node gives them.
func SpareForPieces(bytes int64) { extraLargePieces.Store(bytes / (2 * secureRoom)) } // Over HTTP/2, a cork goes with each.

func mostLargePieces() int64 { return leastLargePieces + extraLargePieces.Load() }

// A piece is the number of bytes that a response may copy at once.
type piece int

// claimPiece returns up to n bytes, which must be released.
func claimPiece(n int) piece {
	if n > smallPiece && largePieces.Add(1) > mostLargePieces() {
		largePieces.Add(-1)
		return smallPiece
	}
	return piece(min(n, largePiece))
}

func (p piece) release() {
	if p > smallPiece {
		largePieces.Add(-1)
	}
}

// crowded reports whether all the large pieces are taken.
func crowded() bool { return largePieces.Load() >= mostLargePieces() }
