package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

const (
	// MaxRow limits the bytes of a row.
	MaxRow = 1 << 20
	// MaxColumns limits the cells of a row.
	MaxColumns = 16384
)

var (
	errLongRow  = fmt.Errorf("the row is longer than %d MiB, which is the limit; put each row on its own line, and close each quote", MaxRow>>20)
	errWideRow  = fmt.Errorf("the row has more than %d cells, which is the limit; remove columns", MaxColumns)
	errDamaged  = errors.New("the file cannot be read past here")
	errUnclosed = errors.New("a quote is never closed; close it, or put the cell in quotes and double those inside")
	errAfterEnd = errors.New("text follows a closing quote; put the whole cell in quotes and double those inside")
)

// records cuts text into lines and cells. Unlike encoding/csv it takes separators
// of any length, allocates nothing for a row, and can look ahead.
type records struct {
	source    io.Reader // Nil once it has ended.
	failed    error     // Why it ended.
	buffer    []byte
	rest      []byte // What is unread of the buffer.
	newline   byte
	separator []byte

	line, first int      // The last line read, and the first of its record.
	cells       [][]byte // Valid until the next record.
	unquoted    []byte
}

func newRecords(source io.Reader) records {
	r := records{source: source, buffer: make([]byte, 2*MaxRow), newline: '\n'}
	if r.fill(); bytes.IndexByte(r.rest, '\n') < 0 {
		r.newline = '\r'
	}
	return r
}

func (r *records) fill() {
	n := copy(r.buffer, r.rest)
	for n < len(r.buffer) && r.source != nil {
		more, err := r.source.Read(r.buffer[n:])
		if n += more; err != nil {
			r.source, r.failed = nil, err
		}
	}
	r.rest = r.buffer[:n]
}

// ahead returns a reader of the whole lines in the buffer, which leaves r as it is.
func (r *records) ahead() records {
	rest := r.rest
	if r.source != nil {
		rest = rest[:bytes.LastIndexByte(rest, r.newline)+1]
	}
	return records{failed: io.EOF, rest: rest, newline: r.newline, separator: r.separator, line: r.line}
}

// nextLine keeps any carriage return, which may be inside quotes.
func (r *records) nextLine() (line []byte, err error) {
	end := bytes.IndexByte(r.rest, r.newline)
	if end < 0 && r.source != nil {
		r.fill()
		end = bytes.IndexByte(r.rest, r.newline)
	}
	switch r.line++; {
	case end > MaxRow || end < 0 && len(r.rest) > MaxRow:
		return nil, errLongRow
	case end >= 0:
		line, r.rest = r.rest[:end], r.rest[end+1:]
	case !errors.Is(r.failed, io.EOF):
		return nil, fmt.Errorf("%w: %w; name a whole, undamaged file", errDamaged, r.failed)
	case len(r.rest) == 0:
		r.line--
		return nil, io.EOF
	default:
		line, r.rest = r.rest, nil
	}
	return line, nil
}

// begin returns the next line that says anything: one that is not only spaces,
// separators, empty quotes or a ruled line.
func (r *records) begin() ([]byte, error) {
	for {
		line, err := r.nextLine()
		if r.first = r.line; err != nil {
			return nil, err
		}
		line = bytes.TrimPrefix(line, []byte("\ufeff")) // Of a file that was joined on.
		if !blank(line) {
			return line, nil
		}
	}
}

func blank(line []byte) bool {
	for _, c := range line {
		if strings.IndexByte(" \t\r,;|:\"-+=\x1a", c) < 0 {
			return false
		}
	}
	return bytes.Count(line, []byte{'"'})%2 == 0
}

// spreadsheetError matches a cell whose formula failed.
var spreadsheetError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?]|#+[,;\t|])`)

func comment(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) > 0 && line[0] == '#' && !spreadsheetError.Match(line) || bytes.HasPrefix(line, []byte("// ")) || bytes.HasPrefix(line, []byte("```"))
}

// beginRow is begin without the comments.
func (r *records) beginRow() ([]byte, error) {
	for {
		if line, err := r.begin(); err != nil || !comment(line) {
			return line, err
		}
	}
}

// split reads the cells of the record that starts with a line.
func (r *records) split(line []byte) (err error) {
	r.cells, r.unquoted = r.cells[:0], r.unquoted[:0]
	quotes, spaced := bytes.IndexByte(line, '"') >= 0, r.separator[0] == ' '
	for more := true; more; {
		if len(r.cells) == MaxColumns {
			return errWideRow
		}
		if quotes || spaced {
			line = bytes.TrimLeft(line, " ")
		}
		var cell, after []byte
		if start := len(r.unquoted); quotes && len(line) > 0 && line[0] == '"' {
			if line, err = r.unquote(line[1:]); err != nil {
				return err
			}
			if after, line, more = r.cut(line); len(after) > 0 {
				return errAfterEnd
			}
			cell = r.unquoted[start:]
		} else if cell, line, more = r.cut(line); quotes { // A later cell may go on into the next buffer.
			r.unquoted = append(r.unquoted, cell...)
			cell = r.unquoted[start:]
		}
		r.cells = append(r.cells, cell)
	}
	for len(r.cells) > 0 && len(r.cells[len(r.cells)-1]) == 0 {
		r.cells = r.cells[:len(r.cells)-1]
	}
	return nil
}

func (r *records) cut(line []byte) (cell, rest []byte, more bool) {
	cell, rest, more = bytes.Cut(line, r.separator)
	return bytes.TrimSpace(cell), rest, more
}

// unquote adds a cell to r.unquoted, and returns what follows its closing quote.
func (r *records) unquote(line []byte) (rest []byte, err error) {
	for len(r.unquoted) <= MaxRow {
		text, after, found := bytes.Cut(line, []byte{'"'})
		switch r.unquoted = append(r.unquoted, text...); {
		case !found:
			r.unquoted = append(r.unquoted, r.newline)
			if line, err = r.nextLine(); errors.Is(err, io.EOF) {
				return nil, errUnclosed
			} else if err != nil {
				return nil, err
			}
		case len(after) > 0 && after[0] == '"':
			r.unquoted, line = append(r.unquoted, '"'), after[1:]
		default:
			return after, nil
		}
	}
	return nil, errLongRow
}

// at returns a cell, which is empty if the row has none there.
func at(cells [][]byte, i int) []byte {
	if i < 0 || i >= len(cells) {
		return nil
	}
	return cells[i]
}
