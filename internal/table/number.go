package table

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// plainNumber reads digits with perhaps a decimal mark, which it also returns.
func plainNumber(text []byte) (value float64, mark byte, ok bool) {
	var digits uint64
	point := -1
	for i, c := range text {
		switch {
		case '0' <= c && c <= '9':
			digits = 10*digits + uint64(c-'0')
		case (c == '.' || c == ',') && point < 0 && len(text) > 1:
			point, mark = i, c
		default:
			return 0, 0, false
		}
	}
	const exactDigits = 15
	switch {
	case len(text) > exactDigits:
		var spelled [32]byte
		if text = append(spelled[:0], text...); point >= 0 {
			text[point] = '.'
		}
		value, err := strconv.ParseFloat(string(text), 64)
		return value, mark, err == nil
	case point < 0:
		return float64(digits), 0, len(text) > 0
	}
	return float64(digits) / math.Pow10(len(text)-point-1), mark, true
}

// twoWays reports whether the one mark of a number could as well group thousands.
func twoWays(text []byte) bool {
	mark := len(text) - len(",000")
	if mark < 1 || mark > 3 || text[0] == '0' || text[mark] != ',' && text[mark] != '.' {
		return false
	}
	_, _, plain := plainNumber(text)
	return plain
}

var (
	grouped    = regexp.MustCompile(`^[1-9]\d{0,2}([,. '’_\x{a0}\x{202f}])\d{3}(?:[,. '’_\x{a0}\x{202f}]\d{3})*?([.,]\d+)?$`)
	scientific = regexp.MustCompile(`^\d+(?:[.,]\d+)?[eE][-+]?\d{1,3}$`)
)

// anyNumber also reads a sign, an exponent and groups of thousands. Its mark is
// the decimal mark that the number implies, if any.
func anyNumber(text []byte) (value float64, mark byte, ok bool) {
	if value, mark, ok = plainNumber(text); ok || len(text) == 0 {
		return value, mark, ok
	}
	sign := 1.0
	switch text[0] {
	case '-':
		sign, text = -1, text[1:]
	case '+':
		text = text[1:]
	}
	if value, mark, ok = plainNumber(text); ok {
		return sign * value, mark, true
	}
	if match := grouped.FindSubmatch(text); match != nil {
		value, mark, ok = plainNumber(bytes.ReplaceAll(text, match[1], nil))
		if other := strings.IndexByte(",.", match[1][0]); other >= 0 {
			mark = ".,"[other]
		}
	} else if scientific.Match(text) {
		parsed, err := strconv.ParseFloat(strings.Replace(string(text), ",", ".", 1), 64)
		value, ok = parsed, err == nil
	}
	return sign * value, mark, ok
}

// number reads the text of a column's cell. Whether 1,234 is above a thousand is
// settled by the other numbers of the column, or else by a semicolon as separator.
func (r *Reader) number(column int, text []byte) (float64, bool) {
	value, mark, ok := anyNumber(text)
	if !ok || mark == 0 {
		return value, ok
	} else if !twoWays(text) {
		r.decimal = mark
		return value, true
	}
	if r.decimal == 0 {
		r.lookAhead(r.places[column].cell, func(cell []byte) bool {
			cell, _ = cutUnit(cell)
			if _, shown, ok := anyNumber(cell); ok && !twoWays(cell) {
				r.decimal = shown
			}
			return r.decimal != 0
		})
	}
	switch {
	case r.decimal != 0:
	case mark == '.' || string(r.records.separator) == ";":
		r.decimal = mark
	default:
		r.halt("the comma of %s may be a decimal mark or group thousands; write %v or %.0f", text, value, 1000*value)
	}
	if mark != r.decimal {
		value = math.Round(1000 * value)
	}
	return value, true
}

// cutUnit cuts the letters off the end of a cell.
func cutUnit(cell []byte) (number, unit []byte) {
	end := len(cell)
	for end > 0 && 'a' <= cell[end-1]|0x20 && cell[end-1]|0x20 <= 'z' {
		end--
	}
	return bytes.TrimSpace(cell[:end]), cell[end:]
}

// SizeColumn returns a column for Reader.Size.
func SizeColumn(names string) Column {
	c := Named(names)
	c.Units = strings.Fields("bytes b kb mb gb kib mib gib")
	return c
}

// Size returns a column that is a number of bytes, or has a unit as in a fleet file.
func (r *Reader) Size(column int) int64 {
	cell := bytes.TrimSpace(r.cell(column))
	text, unit := cutUnit(cell)
	if len(unit) == 0 {
		unit = append(r.scratch[:0], r.places[column].unit...)
		r.scratch = unit
	}
	scale := r.sizeUnit(unit)
	value, _, ok := anyNumber(text)
	if scale != 1 {
		value, ok = r.number(column, text)
		value = math.Round(value * scale)
	} else if twoWays(text) { // Bytes are whole.
		value = math.Round(1000 * value)
	}
	if !ok || scale == 0 || value < 0 || value >= 1<<53 || value != math.Trunc(value) {
		r.Fail("%.40q is no size; write a whole number of bytes, or a number and a unit, as in 1.5MiB", cell)
		return 0
	}
	return int64(value)
}

// sizeUnit returns the bytes of a unit, or 0 if it is none.
func (r *Reader) sizeUnit(unit []byte) float64 {
	if len(unit) == 0 || bytes.EqualFold(unit, []byte("bytes")) {
		return 1
	}
	size, known := r.sizeUnits[string(unit)]
	if !known && size.UnmarshalText(append([]byte("1"), unit...)) == nil {
		if r.sizeUnits == nil {
			r.sizeUnits = map[string]fleet.Size{}
		}
		r.sizeUnits[string(unit)] = size
	}
	return float64(size)
}
