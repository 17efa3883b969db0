// Package version says which program this is, and what to do about a file or a
// message of another version.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// Number returns the module's version as the go command stamped it: a tag, or the
// time and hash of a commit, with "+dirty" if the tree had changes.
var Number = sync.OnceValue(func() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(unknown)"
})

// Program names the program, its compiler and its platform.
func Program() string {
	return "vipeer " + Number() + ", " + runtime.Version() + ", " + runtime.GOOS + "/" + runtime.GOARCH
}

// A MismatchError says that something is in a format that this program does not read.
type MismatchError struct {
	What         string
	Found, Reads int
}

func (e *MismatchError) Error() string {
	fix := "upgrade this program"
	if e.Found < e.Reads {
		fix = "upgrade the program that wrote it"
	}
	return fmt.Sprintf("%s has format %d, and vipeer %s reads format %d; %s", e.What, e.Found, Number(), e.Reads, fix)
}

// Check returns a MismatchError unless a format is the one that this program reads.
func Check(what string, found, reads int) error {
	if found == reads {
		return nil
	}
	return &MismatchError{what, found, reads}
}
