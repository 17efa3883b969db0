// Package table reads logs as people, programs and spreadsheets save them.
//
// A Reader streams, in a few MiB however long the file is, and allocates nothing
// for a row in the usual spellings. It skips only what cannot be a row: empty
// lines, comments, titles and headers. Anything else that it cannot read ends
// the reading with an error that names the file, the line and the fix.
//
//	rows, err := table.Open(file, columns, table.ViewingLog())
//	...
//	defer rows.Close()
//	for rows.Next() {
//		count(rows.Text(table.Item), rows.Time())
//	}
//	return rows.Err()
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A Reader gives the rows of one file.
type Reader struct {
	binding
	file      *File
	records   records
	objects   *objects // Nil unless the file is JSON Lines.
	combined  bool     // The file is in the combined format.
	listed    bool     // The user gave columns.
	header    [][]byte
	rows      int
	width     int
	time      float64
	clock     clock
	decimal   byte // The file's decimal mark, once a number has shown it.
	scratch   []byte
	sizeUnits map[string]fleet.Size
	skipBad   bool
	skipped   Skipped
	err       error
}

// Open opens a file, or stdin for "-", that has one of the layouts. Columns is
// what the user gave as --columns, if anything.
func Open(name string, columns []string, layouts ...*Layout) (*Reader, error) {
	file, err := OpenFile(name)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(file, columns, layouts...)
	if err != nil {
		file.Close()
		return nil, err
	}
	return r, nil
}

// NewReader is Open for a file that is open.
func NewReader(file *File, columns []string, layouts ...*Layout) (*Reader, error) {
	var wanted []binding
	var kinds []string
	list := strings.Join(columns, ",")
	for _, l := range layouts {
		if b, ok := l.given(strings.Split(list, ",")); ok {
			wanted = append(wanted, b)
		}
		kinds = append(kinds, l.String())
	}
	if wanted == nil {
		return nil, fmt.Errorf("%s: --columns cannot be %q; list %s in the file's order, each once, with - for one to skip, or write NAME=HEADING",
			file.Name, list, strings.Join(kinds, " or "))
	}
	r := &Reader{file: file, records: newRecords(file), listed: list != ""}
	ahead := r.records.ahead()
	if line, _ := ahead.beginRow(); startsObject(line) || r.mostly(startsObject) {
		return r, r.detectJSON(wanted)
	} else if r.detectCombined(wanted) {
		return r, nil
	}
	return r, r.detect(wanted)
}

// Close closes the file.
func (r *Reader) Close() { r.file.Close() }

// Name returns what messages call the file.
func (r *Reader) Name() string { return r.file.Name }

// Layout returns the one that the file has.
func (r *Reader) Layout() *Layout { return r.layout }

// Next moves to the next row, which has a time and every column that is not
// optional. It is false at the end, and after any error that is not skipped.
func (r *Reader) Next() bool {
	for r.goesOn() {
		switch err := r.nextCells(); {
		case errors.Is(err, io.EOF):
			return false
		case errors.Is(err, errLongRow) || errors.Is(err, errDamaged):
			r.halt("%w", err)
		case err != nil:
			r.Fail("%w", err)
		case r.header != nil && slices.EqualFunc(r.records.cells, r.header, bytes.Equal): // Joined files repeat it.
		case r.layout.ignores != nil && len(r.records.cells) <= r.width && r.layout.ignores(r):
			r.skipped.Ignored++
		default:
			if r.check(); r.err == nil {
				return true
			}
		}
	}
	return false
}

func (r *Reader) nextCells() error {
	if r.objects != nil {
		return r.nextObject()
	} else if r.combined {
		return r.nextCombined()
	}
	for {
		line, err := r.records.begin()
		if err != nil {
			return err
		} else if !comment(line) {
			return r.records.split(line)
		} else if r.rowLike(line) {
			return errors.New("the line may be a comment or a row; put a space after the #, or quotes around the first cell")
		}
	}
}

// rowLike reports whether a comment may be a row that starts with a name such as "#1 Hit".
func (r *Reader) rowLike(line []byte) bool {
	alone := records{failed: io.EOF, separator: r.records.separator}
	return len(line) > 1 && line[0] == '#' && line[1] != ' ' && alone.split(line) == nil && r.holds(alone.cells)
}

func (r *Reader) check() {
	if cells := len(r.records.cells); cells > r.width {
		r.Fail("the row has %d cells, and the table %d columns; put quotes around a cell that holds %q", cells, r.width, r.records.separator)
	}
	for i := range r.places {
		if c := &r.layout.Columns[i]; !c.Optional && len(r.cell(i)) == 0 {
			r.Fail("the row has no %s; fill it in, remove the row, or start it with \"# \"", c.Names[0])
		}
	}
	if r.err == nil {
		r.time = r.readTime()
	}
	if r.err != nil {
		return
	} else if r.rows++; r.rows == 1 && r.layout.Dated {
		r.refuseSerialDates()
	}
}

func (r *Reader) cell(column int) []byte { return at(r.records.cells, r.places[column].cell) }

// Has reports whether the file has a column, which may be optional.
func (r *Reader) Has(column int) bool { return r.places[column].cell >= 0 }

// Text returns a column of the row. It is valid until Next.
func (r *Reader) Text(column int) []byte { return unguard(r.cell(column)) }

// Time returns the time of the row in seconds: since 1970, if it is a date.
func (r *Reader) Time() float64 { return r.time }

// Flag returns a column that says yes or no. Nothing is no.
func (r *Reader) Flag(column int) bool {
	cell := bytes.TrimSpace(r.cell(column))
	for i, word := range [...]string{"", "1", "0", "true", "false", "yes", "no", "y", "n", "t", "f", "1.0", "0.0"} {
		if bytes.EqualFold(cell, []byte(word)) {
			return i%2 == 1
		}
	}
	r.Fail("%s cannot be %.40q; write 1 or 0, true or false, or yes or no", r.layout.Columns[column].Names[0], cell)
	return false
}

// Errorf returns an error that names the file and the row's line.
func (r *Reader) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", r.file.Name, r.records.first, fmt.Errorf(format, args...))
}

// Fail ends the reading with an error about the row, unless there is one already.
func (r *Reader) Fail(format string, args ...any) {
	if r.err == nil {
		r.err = r.Errorf(format, args...)
	}
}

// Err returns what ended the reading before the end of the file.
func (r *Reader) Err() error { return r.err }

// lookAhead shows a cell of the coming rows, as far as the buffer holds them, to
// settles, and reports whether that was true of any.
func (r *Reader) lookAhead(cell int, settles func([]byte) bool) bool {
	ahead := &Reader{binding: unbound(r.layout), records: r.records.ahead(), combined: r.combined}
	if r.objects != nil {
		ahead.objects = r.objects.fork()
	}
	for {
		if err := ahead.nextCells(); errors.Is(err, io.EOF) || errors.Is(err, errLongRow) {
			return false
		} else if err == nil && settles(bytes.TrimSpace(at(ahead.records.cells, cell))) {
			return true
		}
	}
}
