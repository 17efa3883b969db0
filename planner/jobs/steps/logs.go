package steps

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"

	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// begins returns the first bytes of a file, and leaves them in it. Another engine may
// give a task no rows at all, or only the start of a log.
func begins(file *table.File) (start []byte, empty bool) {
	ahead := bufio.NewReader(file.Reader)
	start, err := ahead.Peek(256)
	file.Reader = ahead
	return start, errors.Is(err, io.EOF) && len(bytes.TrimSpace(start)) == 0
}

// readLog takes a log in any form, and keeps the views that count.
func (c *Call) readLog(file *table.File, err error) (log *demand.Log, _ error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	switch start, empty := begins(file); {
	case empty:
		return &demand.Log{}, nil
	case bytes.HasPrefix(start, []byte(demand.PackedMark)):
		log, err = demand.Unpack(file)
	default:
		log, err = demand.ReadFile(file, c.Reading)
	}
	if err != nil {
		return nil, err
	}
	log = log.Between(cmp.Or(c.From, math.MinInt64), cmp.Or(c.Until, math.MaxInt64))
	c.Counters.Views = len(log.Views)
	return log, nil
}

func (c *Call) stdin() (*table.File, error) { return table.NewFile("stdin", c.In) }

func pack(c *Call) error {
	c.Reading.Names = true
	log, err := c.readLog(c.stdin())
	if err != nil {
		return err
	}
	return log.Pack(c.out)
}
