package contentstore

import (
	"math/rand/v2"
	"testing"
)

func TestCellsNeverOverlapAndTheirGapsAreReused(t *testing.T) {
	type cell struct {
		first uint32
		n     int
	}
	var c cells
	var live []cell
	owned, random := map[uint32]bool{}, rand.New(rand.NewPCG(1, 2))
	for step := range 60_000 {
		if len(live) > 2000 {
			i := random.IntN(len(live))
			gone := live[i]
			live[i], live = live[len(live)-1], live[:len(live)-1]
			for u := range uint32(gone.n) {
				delete(owned, gone.first+u)
			}
			offset, length := c.alone(gone.first, gone.n)
			for u := offset / unitSize; u < (offset+length)/unitSize; u++ {
				if owned[uint32(u)] {
					t.Fatalf("unit %d would be punched while it is taken", u)
				}
			}
			before := c.blocks
			if c.giveBack(gone.first, gone.n); (before-c.blocks)*blockSize != length {
				t.Fatalf("%d blocks are freed, but %d bytes punched", before-c.blocks, length)
			}
		}
		n := 1 + random.IntN([]int{12, largestCell / unitSize, 30}[step/20_000])
		first, _ := c.take(n)
		for u := first; u < first+uint32(n); u++ {
			if owned[u] {
				t.Fatalf("unit %d is handed out twice", u)
			}
			owned[u] = true
		}
		live = append(live, cell{first, n})
		if used := c.blocks * blockUnits; step%20_000 == 19_999 && (c.units != int64(len(owned)) || used > c.units*14/10) {
			t.Errorf("%d units take the room of %d", len(owned), used)
		}
	}
}
