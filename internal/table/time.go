package table

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The units that say how to read 01/02/2024.
const dayFirst, monthFirst = "dmy", "mdy"

// serialDays is the unit of a spreadsheet's dates: days, of which 1970 starts at serialEpoch.
const serialDays, serialEpoch = "excel", 25569

// timeUnits gives the nanoseconds of each.
var timeUnits = map[string]float64{
	"ns": 1, "us": 1e3, "ms": 1e6, "millis": 1e6, "milliseconds": 1e6,
	"s": 1e9, "sec": 1e9, "secs": 1e9, "seconds": 1e9, "min": 60e9, "minutes": 60e9, "h": 3600e9, "hours": 3600e9,
}

// firstUnixTime, in 1973, is the least number of seconds that is taken for a date.
const firstUnixTime = 1e8

var (
	dateLike    = regexp.MustCompile(`\d[-/.]\d\d?[-/.]\d|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ,.]+\d+[-/ ,:]\s*\d|\d[-/ ][A-Za-z]{3,9}[-/ ]\d\d|^\d{8}T\d`)
	stopwatch   = regexp.MustCompile(`^(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)$`)
	numericDate = regexp.MustCompile(`^(\d\d?)[-/](\d\d?)[-/]\d\d`)
)

// onCalendar reports whether a cell looks like a date or a Unix time.
func onCalendar(cell []byte) bool {
	value, _, ok := anyNumber(cell)
	return ok && value >= firstUnixTime || !ok && dateLike.Match(cell)
}

func timeLike(cell []byte) bool {
	number, _ := cutUnit(cell)
	_, _, ok := anyNumber(number)
	return ok || dateLike.Match(cell) || stopwatch.Match(cell)
}

// ParseTime reads a time as it would be read in a table.
func ParseTime(text string) (seconds float64, ok bool) {
	r := &Reader{binding: unbound(&Layout{Columns: []Column{TimeColumn()}}), file: &File{}}
	r.places[Time].cell, r.records.cells = 0, [][]byte{[]byte(text)}
	seconds = r.readTime()
	return seconds, r.err == nil
}

func (r *Reader) readTime() float64 {
	cell, p := bytes.TrimSpace(r.cell(Time)), &r.places[Time]
	dateCell := p.cell
	if day := at(r.records.cells, r.date); len(day) > 0 && bytes.IndexByte(cell[:min(len(cell), 3)], ':') > 0 {
		r.scratch = append(append(append(r.scratch[:0], day...), ' '), cell...)
		cell, dateCell = r.scratch, r.date
	}
	if r.clock.last != "" {
		if t, err := time.Parse(r.clock.last, string(cell)); err == nil {
			return unixSeconds(t)
		}
	}
	text, unit := cutUnit(cell)
	if len(unit) == 0 || timeUnits[string(unit)] != 0 {
		if value, ok := r.number(Time, text); ok && len(unit) > 0 {
			return r.seconds(value, text, string(unit))
		} else if ok {
			return r.seconds(value, text, p.unit)
		}
	}
	if match := stopwatch.FindSubmatch(cell); match != nil {
		var seconds float64
		for _, part := range match[1:] {
			value, _, _ := plainNumber(part)
			seconds = 60*seconds + value
		}
		return seconds
	}
	return r.readDate(string(cell), dateCell)
}

// seconds tells a number's unit by its size, if it has none.
func (r *Reader) seconds(value float64, text []byte, unit string) float64 {
	day := namesDay(r.places[Time].heading)
	if len(text) == len("20060102150405") && value >= 19e12 || day && len(text) == len("20060102") {
		if t, err := time.Parse("20060102150405"[:len(text)], string(text)); err == nil {
			return unixSeconds(t)
		}
	}
	if unit == serialDays {
		value = math.Round((value-serialEpoch)*86400e3) / 1e3
	} else if nanoseconds := timeUnits[unit]; nanoseconds >= 1e9 {
		value *= nanoseconds / 1e9
	} else if nanoseconds > 0 {
		value /= 1e9 / nanoseconds
	} else if day && value < firstUnixTime {
		r.Fail("%.40q is no date; write one as in 2024-01-31, or give its unit, as in --columns time:s or time:excel", text)
	} else {
		for i := 0; i < 3 && value >= 1000*firstUnixTime; i++ {
			value /= 1000
		}
	}
	if math.Abs(value) >= 1000*firstUnixTime {
		r.Fail("the time %.40q is out of range; write seconds, or Unix time", text)
	}
	return value
}

// refuseSerialDates fails if all times in sight could be days from 1995 to 2064.
func (r *Reader) refuseSerialDates() {
	other := func(cell []byte) bool {
		days, _, _ := plainNumber(cell)
		return (days < 35000 || days > 60000) && timeLike(cell)
	}
	if r.places[Time].unit == "" && !other(r.cell(Time)) && !r.lookAhead(r.places[Time].cell, other) {
		r.halt("the time %s may be seconds or a spreadsheet's date; say which with --columns time:s or time:excel", r.cell(Time))
	}
}

func unixSeconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// A clock remembers how a file spells dates.
type clock struct {
	order string   // Of day and month, once known.
	last  string   // The layout of the last date, unless that left the order open.
	used  []string // All that have fitted, so that a mix of spellings stays quick.
}

func (r *Reader) readDate(text string, dateCell int) float64 {
	c, before := &r.clock, r.clock.order
	if unit := r.places[Time].unit; unit == dayFirst || unit == monthFirst {
		c.order = unit
	}
	shown, open := orderOf([]byte(text))
	if c.order == "" {
		c.order = shown
	}
	if c.order == "" && open {
		r.lookAhead(dateCell, func(cell []byte) bool {
			c.order, _ = orderOf(cell)
			return c.order != ""
		})
	}
	if c.order == "" && open {
		r.halt("%.40q may have the day or the month first; write dates as in 2024-01-31, or say which with --columns time:dmy or time:mdy", text)
		return 0
	} else if shown != "" && shown != c.order {
		r.Fail("%.40q has day and month in another order than %s; write all dates as in 2024-01-31", text, c.order)
		return 0
	}
	if c.order != before {
		c.used = nil
	}
	t, layout, ok := c.parse(strings.ToUpper(strings.Join(strings.Fields(strings.Trim(text, "[]")), " ")))
	if !ok {
		r.Fail("%.40q is no time; write seconds, Unix time, or a date as in 2024-01-31T20:15:00+01:00", text)
	}
	if c.last = layout; c.order == "" && numericDate.MatchString(text) { // As 01/01/2024, which settles nothing.
		c.last = ""
	}
	return unixSeconds(t)
}

// orderOf returns the order of day and month that a date shows, or that it could be either.
func orderOf(date []byte) (order string, open bool) {
	match := numericDate.FindSubmatch(date)
	if match == nil {
		return "", false
	}
	a, _ := strconv.Atoi(string(match[1]))
	b, _ := strconv.Atoi(string(match[2]))
	switch {
	case a > 12:
		return dayFirst, false
	case b > 12:
		return monthFirst, false
	}
	return "", a != b
}

func (c *clock) parse(text string) (t time.Time, layout string, ok bool) {
	fits := func(candidate string) bool {
		parsed, err := time.Parse(candidate, text)
		t, layout = parsed, candidate
		return err == nil
	}
	if slices.ContainsFunc(c.used, fits) {
		return t, layout, true
	}
	for candidate := range c.layouts {
		if fits(candidate) {
			c.used = append(c.used, layout)
			return t, layout, true
		}
	}
	return t, "", false
}

// layouts yields every spelling of a date. Zones by name are left out, UTC aside,
// as the names stand for several.
func (c *clock) layouts(yield func(string) bool) {
	numeric := "1/2/"
	if c.order == dayFirst {
		numeric = "2/1/"
	}
	dashed := strings.ReplaceAll(numeric, "/", "-")
	for _, date := range []string{
		"2006-01-02", "2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2.1.06", numeric + "2006", numeric + "06", dashed + "2006",
		"2/Jan/2006", "2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "Jan 2 2006", "January 2, 2006",
		"Mon, 2 Jan 2006", "Mon Jan 2 2006", "Monday, January 2, 2006", "Monday, 2 January 2006",
	} {
		if !yield(date) {
			return
		}
		for _, between := range []string{"T", " ", ", ", ":"} {
			for _, hour := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM", "150405"} {
				for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " -0700 UTC"} {
					if !yield(date + between + hour + zone) {
						return
					}
				}
			}
		}
	}
	_ = yield(time.ANSIC) && yield("Mon Jan _2 15:04:05 UTC 2006")
}
