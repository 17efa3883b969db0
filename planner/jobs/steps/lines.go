package steps

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// longestLine leaves room for a deme of a large instance.
const longestLine = 1 << 30

// AppendText appends a cell that holds no tab, line end or other control character,
// and that no spreadsheet takes for a formula: such bytes are written as in \x09.
func AppendText(line []byte, text string) []byte {
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == '\\' || r == utf8.RuneError || unicode.IsControl(r) || i == 0 && strings.ContainsRune(`=+-@"`, r) {
			for _, b := range []byte(text[i : i+size]) {
				line = fmt.Appendf(line, `\x%02x`, b)
			}
		} else {
			line = append(line, text[i:i+size]...)
		}
		i += size
	}
	return line
}

// Text returns what AppendText made a cell of.
func Text(cell []byte) string {
	var text []byte
	for {
		before, after, escaped := bytes.Cut(cell, []byte(`\x`))
		if !escaped && text == nil {
			return string(cell)
		} else if !escaped {
			return string(append(text, cell...))
		}
		b, err := strconv.ParseUint(string(after[:min(len(after), 2)]), 16, 8)
		if err != nil || len(after) < 2 {
			text, cell = append(text, cell[:len(before)+2]...), after
		} else {
			text, cell = append(append(text, before...), byte(b)), after[2:]
		}
	}
}

// emit writes a line. Errors wait for the flush.
func (c *Call) emit(cells ...any) {
	line := c.out.AvailableBuffer()
	for _, cell := range cells {
		switch cell := cell.(type) {
		case string:
			line = AppendText(line, cell)
		case []byte:
			line = append(line, cell...)
		case int64:
			line = strconv.AppendInt(line, cell, 10)
		case float64:
			line = strconv.AppendFloat(line, cell, 'f', -1, 64)
		}
		line = append(line, '\t')
	}
	line[len(line)-1] = '\n'
	_, _ = c.out.Write(line)
}

// A row is the cells of a line. They are valid until the next.
type row struct {
	cells [][]byte
	fault error
}

func (r *row) text(i int) string { return Text(r.cells[i]) }

func (r *row) number(i int) int64 {
	number, err := strconv.ParseInt(string(r.cells[i]), 10, 64)
	if err != nil {
		r.fault = fmt.Errorf("%.40q is no whole number", r.cells[i])
	}
	return number
}

// eachRow visits the lines that are not empty. Hadoop's NLineInputFormat puts an offset
// before a line of one cell, and its output a tab behind.
func eachRow(in io.Reader, width int, visit func(*row)) error {
	lines, r := bufio.NewScanner(in), &row{}
	lines.Buffer(make([]byte, 256<<10), longestLine)
	for number := 1; lines.Scan(); number++ {
		line := lines.Bytes()
		if width == 1 {
			line = bytes.TrimSpace(line)
			line = line[bytes.LastIndexByte(line, '\t')+1:]
		}
		if len(line) == 0 {
			continue
		}
		r.cells = r.cells[:0]
		for cell := range bytes.SplitSeq(line, []byte("\t")) {
			r.cells = append(r.cells, cell)
		}
		if len(r.cells) != width {
			r.fault = fmt.Errorf("the line has %d cells between tabs, and this step reads %d", len(r.cells), width)
		} else {
			visit(r)
		}
		if r.fault != nil {
			return fmt.Errorf("stdin:%d: %w; `vipeer jobs step --help` says what each step reads", number, r.fault)
		}
	}
	return lines.Err()
}

// eachOfParts visits, of the numbers below count, those of the parts that the input names.
func (c *Call) eachOfParts(count int, visit func(int32)) error {
	var parts [][2]int
	err := eachRow(c.In, 1, func(r *row) {
		var part, of int
		if _, err := fmt.Sscanf(string(r.cells[0]), "%d/%d", &part, &of); err != nil || part < 1 || part > of || of > 1<<20 {
			r.fault = errors.New("a part is written as in 3/8, from 1/8 to 8/8")
		}
		parts = append(parts, [2]int{part - 1, of})
	})
	for k, part := range parts {
		for i := part[0]; i < count && err == nil; i, err = i+part[1], c.ctx.Err() {
			visit(int32(i))
			c.Progress((float64(k) + float64(i)/float64(count)) / float64(len(parts)))
		}
	}
	return err
}
