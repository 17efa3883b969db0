package table

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// plainLetters spells the letters that are not a plain one with an accent.
var plainLetters = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "þ", "th", "ı", "i")

// Slug spells a name in one way: its ASCII letters and digits, in lower case and
// without accents, with "-" between the words. "Saint-Étienne (2)" is "saint-etienne-2".
func Slug(name string) string {
	bare := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, plainLetters.Replace(strings.ToLower(norm.NFKD.String(name))))
	return strings.Join(strings.FieldsFunc(bare, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
}

// formula reports whether a spreadsheet would run a cell, once any apostrophes
// before it are gone.
func formula(cell []byte) bool {
	cell = bytes.TrimLeft(cell, "'")
	return len(cell) > 0 && strings.IndexByte("=+-@\t\r", cell[0]) >= 0
}

// Cell returns text as a cell of a CSV file that a spreadsheet does not run, and
// from which a Reader gets the same text back.
func Cell(text string) string {
	if formula([]byte(text)) {
		text = "'" + text
	}
	if strings.ContainsAny(text, "\",;#`\t\r\n\ufeff") || strings.HasPrefix(text, "//") || strings.HasPrefix(text, "{") || strings.TrimSpace(text) != text {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

// AppendRow appends a line of CSV that starts with a time.
func AppendRow(line []byte, time int64, cells ...string) []byte {
	line = strconv.AppendInt(line, time, 10)
	for _, cell := range cells {
		line = append(append(line, ','), Cell(cell)...)
	}
	return append(line, '\n')
}

// unguard takes off the apostrophe that Cell puts on.
func unguard(cell []byte) []byte {
	if len(cell) > 1 && cell[0] == '\'' && formula(cell) {
		return cell[1:]
	}
	return cell
}
