package edge

import "testing"

func TestACrowdGetsSmallPiecesUntilItLeaves(t *testing.T) {
	var held []piece
	total := 0
	for range 1000 {
		p := claimPiece(1 << 20)
		held, total = append(held, p), total+int(p)
	}
	if total > 24<<20 || held[0] != largePiece || held[999] != smallPiece || !crowded() {
		t.Errorf("1,000 responses hold %d bytes, the first %d and the last %d", total, held[0], held[999])
	}
	for _, p := range held {
		p.release()
	}
	p := claimPiece(20_000)
	defer p.release()
	if p != 20_000 || crowded() {
		t.Errorf("afterwards a response gets %d of 20,000 bytes", p)
	}
}
