package table

import (
	"fmt"
	"slices"
	"strings"
)

// A Layout is a kind of table. Its first column is the time.
type Layout struct {
	Columns []Column
	// Dated says that times are usually dates, so that 45000 may be a spreadsheet's day.
	Dated bool
	// Unnamed, unless nil, returns the columns of a file without a header, as a user would give
	// them, if a row shows that it is of this kind.
	Unnamed func(row [][]byte) []string

	combined bool               // Its first columns may come in the combined format.
	ignores  func(*Reader) bool // Unless nil, it picks out lines that are sound but no rows.
}

// A Column is known by its names, of which the first is its own and the earlier
// win. They are in lower case, with nothing between their words.
type Column struct {
	Names    []string
	Units    []string // What may follow a name, as in "time (ms)".
	Optional bool
}

// The columns of a ViewingLog. Time is the first of every layout.
const (
	Time = iota
	User
	Item
	Region
)

// Named returns a column with names that are separated by spaces.
func Named(names string) Column { return Column{Names: strings.Fields(names)} }

// Optional returns a column that a table need not have.
func Optional(names string) Column { return Column{Names: strings.Fields(names), Optional: true} }

// TimeColumn returns the first column of a layout.
func TimeColumn() Column {
	c := Named("time timestamp ts datetime eventtime requesttime starttime unixtime epoch unix watchedat viewedat playedat startedat createdat start when seconds t date day")
	c.Units = []string{"utc", "gmt", "iso", "unix", "epoch", dayFirst, monthFirst, serialDays}
	for unit := range timeUnits {
		c.Units = append(c.Units, unit)
	}
	slices.Sort(c.Units)
	return c
}

// ViewingLog returns the layout of a log of who watched what, and when.
func ViewingLog() *Layout {
	return &Layout{
		Columns: []Column{
			Time:   TimeColumn(),
			User:   Named("user userid uid viewer viewerid username subscriber subscriberid customer customerid account accountid client clientid"),
			Item:   Named("item itemid titleid movieid videoid contentid assetid programid title movie video content asset film program programme object objectid"),
			Region: Optional("region regionid edge site city location area"),
		},
		Dated: true,
		Unnamed: func(row [][]byte) []string {
			switch {
			case len(row) == 4 && len(row[2]) <= len("4.5") && onCalendar(row[3]): // With a rating, as MovieLens and MovieTweetings.
				return []string{"user", "item", "-", "time"}
			case (len(row) == 3 || len(row) == 4 && !onCalendar(row[3])) && onCalendar(row[2]):
				return []string{"user", "item", "time", "region"}
			}
			return nil
		},
	}
}

func (l *Layout) String() string {
	var names []string
	for _, c := range l.Columns {
		if !c.Optional {
			names = append(names, c.Names[0])
		}
	}
	return strings.Join(names, ",")
}

// rank returns which of a column's names a heading is, or -1, and its unit.
func (c Column) rank(heading string) (rank int, unit string) {
	if rank = slices.Index(c.Names, heading); rank >= 0 {
		return rank, ""
	}
	for _, unit := range c.Units {
		if name, ok := strings.CutSuffix(heading, unit); ok && slices.Contains(c.Names, name) {
			return slices.Index(c.Names, name), unit
		}
	}
	return -1, ""
}

func headingOf(cell string) string {
	const longest = 200
	return strings.ReplaceAll(Slug(strings.ReplaceAll(cell[:min(len(cell), longest)], "µ", "u")), "-", "")
}

// A place is where a file has a column.
type place struct {
	cell    int // Or -1.
	heading string
	unit    string
}

// A binding is a layout and where a file has its columns.
type binding struct {
	layout *Layout
	places []place
	date   int // The cell with the day, if the time has only the clock; or -1.
	twice  string
}

func unbound(l *Layout) binding {
	return binding{layout: l, places: slices.Repeat([]place{{cell: -1}}, len(l.Columns)), date: -1}
}

// missing returns the columns that are needed and were not found.
func (b binding) missing() (names []string) {
	for i, c := range b.layout.Columns {
		if !c.Optional && b.places[i].cell < 0 {
			names = append(names, c.Names[0])
		}
	}
	return names
}

// given reads a user's list of columns, each NAME[:UNIT][=HEADING] or "-". If it
// names all that are needed and no heading, it says where they are. Otherwise it
// adds to what the header says. It is false if the list is not for this layout.
func (l *Layout) given(list []string) (b binding, ok bool) {
	b, headed := unbound(l), false
	for cell, entry := range list {
		if entry = strings.TrimSpace(entry); entry == "-" || entry == "" || entry == "_" {
			continue
		}
		entry, heading, _ := strings.Cut(entry, "=")
		name, unit, _ := strings.Cut(strings.ToLower(entry), ":")
		i := slices.IndexFunc(l.Columns, func(c Column) bool { return slices.Contains(c.Names, headingOf(name)) })
		if i < 0 || b.places[i].cell >= 0 || unit != "" && !slices.Contains(l.Columns[i].Units, unit) {
			return b, false
		}
		b.places[i], headed = place{cell, strings.TrimSpace(heading), unit}, headed || heading != ""
	}
	if headed || b.missing() != nil {
		for i := range b.places {
			b.places[i].cell = -1
		}
	}
	return b, true
}

// under returns the binding with the columns that a header names.
func (b binding) under(header [][]byte) binding {
	headings := make([]string, len(header))
	for i, cell := range header {
		headings[i] = headingOf(string(cell))
	}
	b.places = slices.Clone(b.places)
	for i, c := range b.layout.Columns {
		p, best := &b.places[i], len(c.Names)
		wanted := *p
		for cell, heading := range headings {
			rank, unit := c.rank(heading)
			if wanted.heading != "" {
				if rank = 0; !strings.EqualFold(string(header[cell]), wanted.heading) {
					continue
				}
			}
			if wanted.unit != "" {
				unit = wanted.unit
			}
			if rank >= 0 && rank < best {
				*p, best = place{cell, heading, unit}, rank
			} else if rank == best && heading == p.heading {
				b.twice = fmt.Sprintf("columns %d and %d are both named %.40q", p.cell+1, cell+1, header[cell])
			}
		}
	}
	if date := slices.IndexFunc(headings, namesDay); date != b.places[Time].cell {
		b.date = date
	}
	return b
}

func namesDay(heading string) bool { return heading == "date" || heading == "day" }

// holds reports whether cells could be a row: none that is needed is empty, and
// the time is one.
func (b binding) holds(cells [][]byte) bool {
	for i, c := range b.layout.Columns {
		if !c.Optional && len(at(cells, b.places[i].cell)) == 0 {
			return false
		}
	}
	return timeLike(at(cells, b.places[Time].cell))
}
