package fleet

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

const (
	maxGeofeedSize = 32 << 20
	maxGeofeedRows = 1_000_000
)

// A Geofeed says where the viewers of each prefix are (RFC 8805).
type Geofeed struct {
	Sum    string       // It tells texts apart.
	Rows   []GeofeedRow // In the order of their prefixes, each of which comes once.
	Places []Place
}

// A GeofeedRow is a prefix, and the index of its place.
type GeofeedRow struct {
	Prefix      netip.Prefix
	Place, Line int32
}

// A Place is a city, an ISO 3166-2 region and a country: the most specific first.
// Each is folded, and may be empty.
type Place [3]string

// fold spells a name in one way.
func fold(name string) string {
	return norm.NFC.String(strings.ToLower(strings.Join(strings.Fields(name), " ")))
}

// Regions returns the node's regions as a Place spells them.
func (n *Node) Regions() (regions []string) {
	for _, region := range n.Region {
		regions = append(regions, fold(region))
	}
	return regions
}

// LoadGeofeed reads the fleet's geofeed, which is empty if it names none. The
// error is Faults.
func (f *Fleet) LoadGeofeed() (*Geofeed, error) {
	if f.Geofeed == "" {
		return &Geofeed{}, nil
	}
	var text []byte
	file, err := os.Open(f.Resolve(f.Geofeed))
	if err == nil {
		defer func() { _ = file.Close() }()
		text, err = io.ReadAll(io.LimitReader(file, maxGeofeedSize+1))
	}
	if err != nil {
		return nil, Faults{{File: f.file, Line: f.lines["geofeed"], Message: fmt.Sprintf("the geofeed cannot be read: %v; give its path from the folder of this file", err)}}
	}
	g, err := parseGeofeed(file.Name(), text)
	if err == nil {
		g.Sum = sumOf(text)
	}
	return g, err
}

// Notes names the regions of a fleet's edges that no row has.
func (g *Geofeed) Notes(f *Fleet) (notes []string) {
	known := map[string]bool{}
	for _, place := range g.Places {
		for _, name := range place {
			known[name] = true
		}
	}
	for _, n := range f.Nodes {
		for _, region := range n.Region {
			if !known[fold(region)] {
				notes = append(notes, fmt.Sprintf("no row of %s has the region %q, so it brings node %s no viewers", f.Geofeed, region, n.Name))
			}
		}
	}
	return notes
}

// A geofeedReader turns records into rows.
type geofeedReader struct {
	checker
	Geofeed
	// columns says where the prefix, country, region and city are. It is nil until
	// a header or the first row shows that.
	columns []int
	places  map[Place]int32
}

func parseGeofeed(file string, text []byte) (*Geofeed, error) {
	r := geofeedReader{Fleet: &Fleet{file: file}, places: map[Place]int32{}}
	if len(text) > maxGeofeedSize {
		r.faultAt(0, "the geofeed is larger than %s, which is the limit; merge neighbouring prefixes", Size(maxGeofeedSize))
		return nil, r.err()
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text) // It replaces what it cannot read.
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	records := csv.NewReader(bytes.NewReader(text))
	records.Comma, records.Comment, records.FieldsPerRecord = separatorOf(text), '#', -1
	records.LazyQuotes, records.ReuseRecord, records.TrimLeadingSpace = true, true, records.Comma != '\t'
	for len(r.faults) <= mostFaultsShown {
		fields, err := records.Read()
		if err != nil { // With lazy quotes and any number of fields, that is the end.
			break
		}
		line, _ := records.FieldPos(0)
		if r.read(line, fields); len(r.Rows) > maxGeofeedRows {
			r.faultAt(line, "the geofeed has more than %d rows, which is the limit; merge neighbouring prefixes", maxGeofeedRows)
			break
		}
	}
	if r.dropRepeats(); len(r.Rows)+len(r.faults) == 0 {
		r.faultAt(1, "the geofeed has no rows; write one for each prefix, as in %s", exampleRow)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return &r.Geofeed, nil
}

const exampleRow = "192.0.2.0/24,FR,FR-ARA,Lyon"

var (
	// addressLike matches what was meant as a prefix, even if it is none.
	addressLike = regexp.MustCompile(`\d+\.\d+\.\d+[./]\d|[[:xdigit:]]::|[[:xdigit:]]{4}:[[:xdigit:]]+:`)
	countryCode = regexp.MustCompile(`^[a-z]{2}$`)
	regionCode  = regexp.MustCompile(`^[a-z]{2}-[a-z0-9]{1,3}$`)

	columnNames = []*regexp.Regexp{
		regexp.MustCompile(`^(ip.?)?(prefix|range|address)$|^(ip|cidr|network|subnet)$`),
		regexp.MustCompile(`^(country|alpha.?2)(.?code)?$|^cc$`),
		regexp.MustCompile(`^(region|subdivision|state)(.?code)?$`),
		regexp.MustCompile(`^(city|town)(.?name)?$`),
	}
)

// separatorOf returns the separator that the first row has most of.
func separatorOf(text []byte) rune {
	for line := range bytes.Lines(text) {
		if line, _, _ = bytes.Cut(line, []byte("#")); addressLike.Match(line) && bytes.ContainsAny(line, ",;\t|") {
			count := func(separator rune) int { return bytes.Count(line, []byte{byte(separator)}) }
			return slices.MaxFunc([]rune(",;\t|"), func(a, b rune) int { return cmp.Compare(count(a), count(b)) })
		}
	}
	return ','
}

// read takes in a record, which may be a row, a header, a title or nothing.
func (r *geofeedReader) read(line int, fields []string) {
	commented, empty := false, true
	for i, field := range fields {
		if strings.Contains(field, "\n") {
			r.faultAt(line, "a quote is not closed on its line; close or remove it")
			return
		}
		if commented {
			field = ""
		} else {
			field, _, commented = strings.Cut(field, "#")
		}
		fields[i] = strings.TrimSpace(field)
		empty = empty && fields[i] == ""
	}
	if empty {
		return
	}
	if r.columns == nil {
		if first := slices.IndexFunc(fields, addressLike.MatchString); first >= 0 {
			if r.columns = []int{first, first + 1, first + 2, first + 3}; strings.Join(fields[:first], "") != "" {
				r.faultAt(line, "the prefix is not in the first column; move it there, or add a header that names the columns prefix, country, region and city")
			}
		}
	}
	var prefix Prefix
	err := prefix.UnmarshalText([]byte(r.column(fields, 0)))
	switch {
	case err == nil:
		r.add(line, prefix.Prefix, fields)
	case r.readHeader(fields):
	case len(r.Rows) > 0 || addressLike.MatchString(r.column(fields, 0)) || countryCode.MatchString(fold(r.column(fields, 1))):
		r.faultAt(line, "%.60q is no address prefix; write rows as in %s, and start other lines with #", r.column(fields, 0), exampleRow)
	}
}

func (r *geofeedReader) column(fields []string, which int) string {
	if r.columns != nil {
		which = r.columns[which]
	}
	if which < 0 || which >= len(fields) {
		return ""
	}
	return fields[which]
}

// readHeader reports whether the fields name the columns. A column whose name is
// not known is taken to be where the RFC has it, unless a known one is there.
func (r *geofeedReader) readHeader(fields []string) bool {
	columns := make([]int, len(columnNames))
	for i, name := range columnNames {
		columns[i] = slices.IndexFunc(fields, func(field string) bool { return name.MatchString(fold(field)) })
	}
	if columns[0] < 0 || slices.Max(columns[1:]) < 0 {
		return false
	}
	for i, at := range columns {
		if usual := columns[0] + i; at < 0 && !slices.Contains(columns, usual) {
			columns[i] = usual
		}
	}
	r.columns = columns
	return true
}

func (r *geofeedReader) add(line int, prefix netip.Prefix, fields []string) {
	country, region, city := fold(r.column(fields, 1)), fold(r.column(fields, 2)), fold(r.column(fields, 3))
	if region != "" && !strings.Contains(region, "-") {
		region = country + "-" + region
	} else if country == "" {
		country, _, _ = strings.Cut(region, "-")
	}
	place := Place{city, region, country}
	index, known := r.places[place]
	switch {
	case known:
	case country != "" && !countryCode.MatchString(country):
		r.faultAt(line, "%.60q is no country code; write two letters, as in %s", country, exampleRow)
	case region != "" && !regionCode.MatchString(region):
		r.faultAt(line, "%.60q is no ISO 3166-2 region; write one as in %s, or leave it empty", r.column(fields, 2), exampleRow)
	case strings.ContainsRune(city, utf8.RuneError):
		r.faultAt(line, "the city %.60q is not in UTF-8; save the file in that encoding", r.column(fields, 3))
	default:
		index = int32(len(r.Places))
		r.places[place], r.Places = index, append(r.Places, place)
	}
	r.Rows = append(r.Rows, GeofeedRow{prefix, index, int32(line)})
}

// dropRepeats keeps the first row of each prefix. The others must agree with it.
func (r *geofeedReader) dropRepeats() {
	if len(r.faults) > 0 {
		return
	}
	slices.SortFunc(r.Rows, func(a, b GeofeedRow) int { return cmp.Or(a.Prefix.Compare(b.Prefix), cmp.Compare(a.Line, b.Line)) })
	r.Rows = slices.CompactFunc(r.Rows, func(a, b GeofeedRow) bool {
		if a.Prefix == b.Prefix && a.Place != b.Place && len(r.faults) <= mostFaultsShown {
			r.faultAt(int(max(a.Line, b.Line)), "%s has another place on line %d; remove one of the rows", a.Prefix, min(a.Line, b.Line))
		}
		return a.Prefix == b.Prefix
	})
}
