//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "bench: Linux is needed, to pin servers to a core and read their CPU time")
	os.Exit(1)
}
