package manifest

import (
	"slices"
	"strings"
)

const (
	byteOrderMark = "\uFEFF"
	space         = " \t\r\n"
)

func isSpace(c byte) bool  { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func skipSpace(s string, i int) int {
	for i < len(s) && isSpace(s[i]) {
		i++
	}
	return i
}

// trimmed returns part of s without the space at its ends.
func trimmed(s string, part span) span {
	part.start = skipSpace(s[:part.end], part.start)
	for part.end > part.start && isSpace(s[part.end-1]) {
		part.end--
	}
	return part
}

func trimSpace(s string) string {
	part := trimmed(s, span{0, len(s)})
	return s[part.start:part.end]
}

// cutBefore splits s so that the second half starts with sep or is empty.
func cutBefore(s string, sep byte) (string, string) {
	if i := strings.IndexByte(s, sep); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func lineAt(src string, offset int) int { return 1 + strings.Count(src[:offset], "\n") }

// distinct drops repeats from list, in place, and keeps its order.
func distinct[T comparable](list []T) []T {
	if len(list) < 2 {
		return list
	}
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(v T) bool {
		repeat := seen[v]
		seen[v] = true
		return repeat
	})
}
