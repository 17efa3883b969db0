package demand

import (
	"math"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/table"
)

// Options say how to read a log.
type Options struct {
	Columns []string     // As the user gave them with --columns.
	Fleet   *fleet.Fleet // If not nil, its services map the paths of an access log to titles.
}

// Read reads a viewing log, or stdin for "-".
func Read(file string, options Options) (*Log, error) {
	rows, err := table.Open(file, options.Columns, table.ViewingLog())
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var b Builder
	for rows.Next() {
		b.AddText(int64(math.Floor(rows.Time())), rows.Text(table.User), rows.Text(table.Item), rows.Text(table.Region))
	}
	return b.Log(), rows.Err()
}
