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

// class gives half a chunk a whole block. On the heap, the halves of one moment would
// be resident beside the blocks of the last, and could take the budget twice.
func class(size int) int {
	if c := max(smallestClass, bits.Len(uint(max(size, 1)-1))); c < largestClass-1 {
		return c
	}
	return largestClass
}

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
