package edge

import (
	"strconv"
	"testing"
	"time"
)

func TestTheLatestKeysAreAllRememberedUntilTheyAreOld(t *testing.T) {
	r := newRecent(time.Hour)
	const added = 5*recentKeys + 17
	for i := range added {
		r.set(strconv.Itoa(i), "", true)
	}
	now := time.Now()
	for i := added - recentKeys; i < added; i++ {
		if !r.has(strconv.Itoa(i), "", now) {
			t.Fatalf("key %d of %d is forgotten", i, added)
		}
	}
	removed, last := strconv.Itoa(added-recentKeys), strconv.Itoa(added-1)
	r.set(removed, "", false)
	if r.has("0", "", now) || r.has(removed, "", now) || r.has(last, "other", now) || r.has(last, "", now.Add(2*time.Hour)) {
		t.Error("a key that was crowded out, removed, never added or too old is remembered")
	}
}
