package policy

import (
	"math"
	"testing"
)

func FuzzASavedSketchGivesOnlySaneValues(f *testing.F) {
	f.Add([]byte{0, 0, 0x80, 0x3f, 0, 0, 0xc0, 0x7f, 0, 0, 0x80, 0xff, 1}, uint32(0), uint32(0))
	f.Fuzz(func(t *testing.T, part []byte, before, after uint32) {
		p, total := New(Config{Capacity: 1 << 20, Typical: 1 << 10, MostChunks: 100, SketchBytes: 4 << 10}), int64(before)+int64(len(part))+int64(after)
		p.RestoreSketch(part, int64(before), total)
		for _, bits := range p.absent {
			if value := math.Float32frombits(bits); !(value >= 0 && value < pinned) {
				t.Fatal(value)
			}
		}
	})
}
