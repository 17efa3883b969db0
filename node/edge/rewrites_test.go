package edge

import (
	"fmt"
	"testing"
)

func TestRewritesStayWithinTheirBytesAndTakeEveryNewKey(t *testing.T) {
	const limit = 100 << 10
	c, hot := newRewrites(limit), []byte("hot")
	c.put(hot, &rewrite{text: make([]byte, 10<<10)})
	for i := range 1000 {
		key := fmt.Append(nil, i%300)
		if c.put(key, &rewrite{text: make([]byte, i*20)}); c.get(hot) == nil || c.byKey[string(key)] == nil {
			t.Fatalf("after %d rewrites, the new one or the one in use is gone", i)
		}
		held := 0
		for _, kept := range c.byKey {
			held += kept.size()
		}
		if held != c.bytes || held > limit {
			t.Fatalf("%d bytes are held, and %d counted", held, c.bytes)
		}
	}
	if c.put(hot, &rewrite{text: make([]byte, limit)}); c.get(hot) != nil {
		t.Error("a rewrite that is too large was kept, or left its forerunner")
	}
}
