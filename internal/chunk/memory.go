package chunk

import (
	"math/bits"
	"sync"
)

// Memory is recycled in powers of two.
const (
	smallestClass = 12
	largestClass  = 20
)

var classes [largestClass]sync.Pool

func class(size int) int { return max(smallestClass, bits.Len(uint(max(size, 1)-1))) }

func allocate(size int) *[]byte {
	if class(size) == largestClass {
		return takeBlock()
	}
	if memory, ok := classes[class(size)].Get().(*[]byte); ok {
		return memory
	}
	memory := make([]byte, 1<<class(size))
	return &memory
}

func recycle(memory *[]byte) {
	if c := class(len(*memory)); c < largestClass {
		classes[c].Put(memory)
	} else {
		returnBlock(memory)
	}
}

// Scratch is borrowed memory.
type Scratch struct{ memory *[]byte }

// Borrow lends at least size bytes, up to ChunkSize.
func Borrow(size int) Scratch { return Scratch{allocate(size)} }

// Bytes returns the memory.
func (s Scratch) Bytes() []byte { return *s.memory }

// Return gives it back.
func (s Scratch) Return() { recycle(s.memory) }
