package main

import (
	"slices"
	"strings"
	"testing"
)

func FuzzAListOfPathsReadsTheSameAsSavedOnWindows(f *testing.F) {
	f.Add("# Films\n\n/a b/c.mpd\n  \"/d/*\"\nhttp://tv.test/e?f")
	f.Fuzz(func(t *testing.T, list string) {
		if list = "\n" + strings.ToValidUTF8(list, ""); len(list) > 60_000 {
			return
		}
		plain, err := readPaths("-", strings.NewReader(list))
		saved, savedErr := readPaths("-", strings.NewReader("\ufeff"+strings.ReplaceAll(list, "\n", "\r\n")))
		if !slices.Equal(plain, saved) || (err == nil) != (savedErr == nil) || slices.Contains(plain, "") {
			t.Errorf("%q, %v; and %q, %v", plain, err, saved, savedErr)
		}
	})
}
