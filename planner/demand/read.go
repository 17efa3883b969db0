package demand

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/table"
)

const (
	mostRows    = 200_000_000
	longestName = 8 << 10
)

// Options say how to read a log.
type Options struct {
	Columns []string     // As the user gave them with --columns.
	Fleet   *fleet.Fleet // If not nil, its services map the paths of an access log to titles.
	// SkipBad goes on past unreadable rows, and tells Note of them.
	SkipBad bool
	// Note, unless nil, is told what was left out or guessed.
	Note func(text string)
	// Names keeps those of a viewing log's users, unless they are addresses.
	Names bool
	// Manifests, unless nil, is told of each view that names the file with which it began.
	Manifests func(title, file []byte)
}

// Read reads a viewing log or an access log, or stdin for "-".
func Read(name string, options Options) (*Log, error) {
	file, err := table.OpenFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadFile(file, options)
}

// ReadFile is Read for a file that is open.
func ReadFile(file *table.File, options Options) (*Log, error) {
	viewing, access := table.ViewingLog(), table.AccessLog()
	if options.Manifests != nil {
		viewing.Columns = append(viewing.Columns, table.Optional("manifest"))
	}
	rows, err := table.NewReader(file, options.Columns, viewing, access)
	if err != nil {
		return nil, err
	}
	var log *Log
	if options.Begin(rows); rows.Layout() == access {
		log = readRequests(rows, options)
	} else {
		log = readViews(rows, options)
	}
	if err := options.End(rows); err != nil {
		return nil, err
	}
	options.count(rows.Skipped().Ignored, "lines left out as no successful GET by a player")
	return log, nil
}

// Begin has a reader treat unreadable rows as the options say.
func (o Options) Begin(rows *table.Reader) {
	if o.SkipBad {
		rows.SkipBad()
	}
}

// End returns what has ended a reading early, or else notes the rows that it skipped.
func (o Options) End(rows *table.Reader) error {
	if err := rows.Err(); err != nil {
		return err
	}
	o.count(rows.Skipped().Bad, "unreadable lines skipped, starting with those below")
	for _, err := range rows.Skipped().First {
		o.note(err.Error())
	}
	return nil
}

func readViews(rows *table.Reader, options Options) *Log {
	const manifestColumn = table.Region + 1
	var b Builder
	names := map[uint64]string{}
	Scan(rows, func(row Row) {
		if addRow(&b, rows, row); options.Names && names[xxh3.Hash(row.User)] == "" {
			names[xxh3.Hash(row.User)] = string(row.User)
		}
		if options.Manifests != nil && len(rows.Text(manifestColumn)) > 0 {
			options.Manifests(row.Title, rows.Text(manifestColumn))
		}
	})
	log := b.Log()
	for user := 0; user < log.Users && options.Names; user++ {
		name := names[log.userKeys[user]]
		if _, err := netip.ParseAddr(name); err == nil {
			name = ""
		}
		log.userNames = append(log.userNames, name)
	}
	return log
}

// A Row is a view as a file has it. Its text is valid until the next.
type Row struct {
	Time                float64
	User, Title, Region []byte
}

// Scan visits the rest of a table.ViewingLog, in the file's order.
func Scan(rows *table.Reader, visit func(Row)) {
	for rows.Next() {
		visit(Row{rows.Time(), rows.Text(table.User), rows.Text(table.Item), rows.Text(table.Region)})
	}
}

func addRow(b *Builder, rows *table.Reader, row Row) {
	if row.User, row.Title, row.Region = tidy(row.User), tidy(row.Title), tidy(row.Region); len(row.User) == 0 || len(row.Title) == 0 {
		rows.Fail("the row's user or item is only spaces; fill it in, or remove the row")
	} else if len(row.Title) > longestName || len(row.Region) > longestName {
		rows.Fail("a title or region has more than %d bytes, which is the limit; shorten it", longestName)
	} else if b.views == mostRows {
		rows.Fail("the log has more than %d rows, which is the limit; take a part of it", mostRows)
	} else {
		b.AddText(int64(math.Floor(row.Time)), row.User, row.Title, row.Region)
	}
}

// tidy drops the spaces around a name, and makes those that do not break plain ones.
func tidy(name []byte) []byte {
	const noBreak = "\u00a0"
	if bytes.IndexByte(name, noBreak[1]) >= 0 {
		name = bytes.ReplaceAll(name, []byte(noBreak), []byte(" "))
	}
	return bytes.TrimSpace(name)
}

func (o Options) note(text string) {
	if o.Note != nil {
		o.Note(text)
	}
}

func (o Options) count(n int, what string) {
	if n > 0 {
		o.note(fmt.Sprintf("%s: %d", what, n))
	}
}
