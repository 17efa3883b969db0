package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// mostTitles limits the lines, comments included, among which the table must start.
const mostTitles = 200

// ErrNoRows is why a file that is empty cannot be opened.
var ErrNoRows = errors.New("has no rows")

var separators = []string{"::", "\t", ";", "|", ",", " "}

// A sampled row is one of the first of a file, as one separator cuts it.
type sampled struct {
	cells   [][]byte
	line    int
	comment bool
}

func (r *Reader) sample(separator string) (rows []sampled) {
	ahead := r.records.ahead()
	ahead.separator = []byte(separator)
	for range mostTitles {
		line, err := ahead.begin()
		if err != nil {
			break
		}
		isComment, after := comment(line), ahead
		if isComment { // It may be the header.
			line = bytes.TrimPrefix(bytes.TrimLeft(line, "# "), []byte("Fields:"))
		}
		if ahead.cells, ahead.unquoted = nil, nil; ahead.split(line) != nil || isComment && ahead.line != after.line {
			ahead, ahead.cells = after, [][]byte{line}
		}
		rows = append(rows, sampled{ahead.cells, ahead.first, isComment})
	}
	return rows
}

// A start is a way to read a file.
type start struct {
	binding
	separator string
	rows      []sampled
	header    int // Among the rows, or -1.
	held      int // The rows that fit.
}

// detect finds the separator, the layout and the first row. Of the ways in which
// the first lines can be read, it takes the one that most of them fit.
func (r *Reader) detect(wanted []binding) error {
	var best *start
	nearest := sampledHeader{binding: wanted[0]}
	for _, separator := range separators {
		rows := r.sample(separator)
		for _, b := range wanted {
			s := start{binding: b, separator: separator, rows: rows, header: -1}
			if b.missing() != nil && !s.findHeader(&nearest) && (r.listed || b.layout.Unnamed == nil || !s.findUnnamed()) {
				continue
			}
			for _, row := range rows {
				if !row.comment && s.holds(row.cells) {
					s.held++
				}
			}
			if best == nil || s.beats(best) {
				best = &s
			}
		}
	}
	if best == nil {
		return r.unrecognised(wanted, nearest)
	}
	return r.begin(best)
}

func (s *start) beats(other *start) bool {
	if (s.header < 0) != (other.header < 0) {
		return s.header >= 0
	} else if s.held+other.held == 0 && len(s.rows) > 0 && len(other.rows) > 0 {
		return len(s.rows[len(s.rows)-1].cells) > len(other.rows[len(other.rows)-1].cells)
	}
	return s.held > other.held
}

// A sampledHeader is the line that came nearest to being a header.
type sampledHeader struct {
	binding
	line, found int
}

func (s *start) findHeader(nearest *sampledHeader) bool {
	wanted := s.binding
	for i, row := range s.rows {
		b := wanted.under(row.cells)
		missing := b.missing()
		if missing == nil {
			if s.binding, s.header = b, i; !row.comment { // A real header wins over one in a comment.
				break
			}
		} else if found := len(unbound(b.layout).missing()) - len(missing); found > nearest.found && !row.comment {
			*nearest = sampledHeader{b, row.line, found}
		}
	}
	if s.header >= 0 && s.rows[s.header].comment && !slices.ContainsFunc(s.rows, func(row sampled) bool { return s.holds(row.cells) }) {
		s.binding, s.header = wanted, -1 // It was prose.
	}
	return s.header >= 0
}

// findUnnamed takes the usual order of columns, unless a line above could name another.
func (s *start) findUnnamed() bool {
	for _, row := range s.rows {
		if row.comment {
			continue
		} else if list := s.layout.Unnamed(row.cells); list != nil {
			s.binding, _ = s.layout.given(list)
			return true
		} else if wordy(row.cells) {
			break
		}
	}
	return false
}

// wordy reports whether cells could be the names of columns.
func wordy(cells [][]byte) bool { return len(cells) > 2 && !slices.ContainsFunc(cells, timeLike) }

// begin moves past the title and the header. Whatever could be a row is left to
// be read, or refused, as one.
func (r *Reader) begin(s *start) error {
	r.binding, r.records.separator = s.binding, []byte(s.separator)
	header := s.header
	first := slices.IndexFunc(s.rows, func(row sampled) bool { return !row.comment && s.holds(row.cells) })
	for i := first - 1; header < 0 && i >= 0; i-- {
		if row := s.rows[i]; !row.comment && wordy(row.cells) && len(at(row.cells, s.places[Time].cell)) > 0 {
			header = i
		}
	}
	if header >= 0 {
		if r.records.first = s.rows[header].line; s.twice != "" {
			return r.Errorf("%s; rename one", s.twice)
		}
		for _, cell := range s.rows[header].cells {
			r.header = append(r.header, bytes.Clone(cell))
		}
	}
	for _, p := range s.places {
		r.width = max(r.width, p.cell+1, len(r.header))
	}
	if header < 0 && first >= 0 {
		r.width = max(r.width, len(s.rows[first].cells))
	}
	for i, row := range s.rows {
		if title := i < header || len(row.cells) < 2 && i < first; i == header || i == first || !title {
			for r.records.line < row.line-1 {
				_, _ = r.records.nextLine() // The sample has read it.
			}
			break
		}
	}
	return nil
}

func (r *Reader) unrecognised(wanted []binding, nearest sampledHeader) error {
	var kinds []string
	for _, b := range wanted {
		kinds = append(kinds, b.layout.String())
	}
	fix := "name the columns " + strings.Join(kinds, " or ") + " in a header, or give their order with --columns, with - for one to skip"
	line, err := r.records.beginRow()
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s %w; %s", r.file.Name, ErrNoRows, fix)
	case bytes.IndexByte(r.records.buffer[:min(len(line), 1024)], 0) >= 0:
		return r.Errorf("this is not text; save it as CSV in UTF-8")
	case err != nil:
		return r.Errorf("%w", err)
	case bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")):
		return r.Errorf("this looks like a JSON array; put one object on each line, as `jq -c '.[]'` does")
	case nearest.found > 0:
		r.records.first = nearest.line
		return r.lacks(nearest.binding)
	}
	return r.Errorf("the columns of %.80q are not known; %s", bytes.TrimSpace(line), fix)
}

func (r *Reader) lacks(b binding) error {
	missing := b.missing()
	return r.Errorf("no column is named %s; the columns %s are needed, so rename one, or say which it is with --columns %s=HEADING",
		strings.Join(missing, " or "), b.layout, missing[0])
}
