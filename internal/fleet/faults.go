package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const mostFaultsShown = 20

// A Fault is one thing that is wrong with a file.
type Fault struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"` // With the fix.
	cause   error
}

func (f Fault) String() string {
	switch {
	case f.File == "":
		return f.Message
	case f.Line == 0:
		return f.File + ": " + f.Message
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message)
}

// Faults is the error for a bad file.
type Faults []Fault

func (fs Faults) Error() string {
	var lines []string
	for _, f := range fs[:min(len(fs), mostFaultsShown)] {
		lines = append(lines, f.String())
	}
	if more := len(fs) - mostFaultsShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns the errors that faults stand for.
func (fs Faults) Unwrap() (causes []error) {
	for _, f := range fs {
		if f.cause != nil {
			causes = append(causes, f.cause)
		}
	}
	return causes
}

// A checker gathers the faults of one file.
type checker struct {
	*Fleet
	faults Faults
}

func (c *checker) faultAt(line int, format string, args ...any) {
	c.faults = append(c.faults, Fault{File: c.file, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) fault(path, format string, args ...any) { c.faultAt(c.line(path), format, args...) }

// line returns the line of a value, or of the nearest thing around it.
func (c *checker) line(path string) int {
	for ; path != ""; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
		if line, ok := c.lines[path]; ok {
			return line
		}
	}
	return 1
}

func (c *checker) given(path string) bool { return c.lines[path] != 0 }

func (c *checker) err() error {
	if len(c.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(c.faults, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(c.faults)
}

// A Document is a file that Decode has read. It gathers the faults that its values turn out to have.
type Document struct{ c checker }

// Fault notes what is wrong with the value at a path such as "failures[2].link".
func (d *Document) Fault(path, format string, args ...any) { d.c.fault(path, format, args...) }

// Given reports whether the file has a value at a path.
func (d *Document) Given(path string) bool { return d.c.given(path) }

// Resolve returns a path that the file gives.
func (d *Document) Resolve(path string) string { return d.c.Resolve(path) }

// Err returns Faults, or nil.
func (d *Document) Err() error { return d.c.err() }

// suggest names the choice that a word is probably a slip for, or lists them.
func suggest(word string, choices []string) string {
	const longest, mostListed = 64, 16
	if len(choices) == 0 {
		return "there is none"
	}
	word = strings.ToLower(word[:min(len(word), longest)])
	distance := func(choice string) int { return levenshtein.ComputeDistance(word, strings.ToLower(choice)) }
	best := slices.MinFunc(choices, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	if distance(best) <= min(2, (len(best)+1)/2) || len(choices) > mostListed {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of " + strings.Join(choices, ", ")
}
