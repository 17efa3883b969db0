//go:build linux

package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A byteSize reads and prints as the fleet file writes sizes.
type byteSize int64

const (
	kib byteSize = 1 << 10
	mib byteSize = 1 << 20
	gib byteSize = 1 << 30
)

var units = []struct {
	name string
	size byteSize
}{{"GiB", gib}, {"MiB", mib}, {"KiB", kib}, {"B", 1}}

func (s byteSize) String() string {
	unit := units[0]
	for _, unit = range units {
		if s%unit.size == 0 {
			break
		}
	}
	return fmt.Sprintf("%d%s", s/unit.size, unit.name)
}

func (s *byteSize) Set(text string) error {
	for _, unit := range units {
		digits, found := strings.CutSuffix(text, unit.name)
		n, err := strconv.ParseInt(digits, 10, 64)
		if found && err == nil && n > 0 && n <= math.MaxInt64/int64(unit.size) {
			*s = byteSize(n) * unit.size
			return nil
		}
	}
	return fmt.Errorf("%q is not a size; write it like 4KiB or 2GiB", text)
}
