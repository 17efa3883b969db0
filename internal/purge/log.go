package purge

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/durable"
	"github.com/vipeer-cdn/vipeer/internal/version"
)

// The file is a line and then records. The first record only gives the floor.
//
//	vipeer-purges 1\n
//	+----------+--------+-------------------------+
//	| length:4 | XXH3:8 | a purge, as on the wire |
//	+----------+--------+-------------------------+
const (
	logName    = "vipeer-purges "
	logStart   = logName + "1\n"
	logFormat  = 1
	recordHead = 12
)

// ErrDamaged says that a log ends in something other than a record, as after a crash.
var ErrDamaged = errors.New("the end of the purge log cannot be read")

// A Log keeps a table in a file.
type Log struct {
	path  string
	table *Table

	mu           sync.Mutex
	sound        bool // The file can be appended to.
	floor, saved uint64
}

// OpenLog fills an empty table from a file. With ErrDamaged, it has what could be read.
func OpenLog(path string, t *Table) (*Log, error) {
	l := &Log{path: path, table: t}
	text, err := os.ReadFile(path)
	records, ours := bytes.CutPrefix(text, []byte(logStart))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err != nil:
		return nil, err
	case !ours && bytes.HasPrefix(text, []byte(logName)):
		var found int
		if _, err := fmt.Sscanf(string(text), logName+"%d\n", &found); err != nil || found == logFormat {
			return l, ErrDamaged
		}
		return nil, version.Check(path, found, logFormat)
	case !ours:
		return l, ErrDamaged
	}
	for len(records) > 0 {
		p, rest, ok := cutRecord(records)
		if !ok {
			return l, ErrDamaged
		}
		if records = rest; len(p.Patterns) == 0 && t.Known() == 0 {
			t.floor = p.Number
			t.known.Store(p.Number)
		}
		t.SkipTo(p)
	}
	l.sound, l.floor, l.saved = true, t.floor, t.Known()
	return l, nil
}

func cutRecord(b []byte) (p ccn.Purge, rest []byte, ok bool) {
	if len(b) < recordHead || uint64(len(b)-recordHead) < uint64(binary.BigEndian.Uint32(b)) {
		return p, nil, false
	}
	end := recordHead + int(binary.BigEndian.Uint32(b))
	p, err := ccn.ParsePurge(b[recordHead:end])
	return p, b[end:], err == nil && xxh3.Hash(b[recordHead:end]) == binary.BigEndian.Uint64(b[4:])
}

func appendRecords(dst []byte, rules ...ccn.Purge) []byte {
	for _, p := range rules {
		payload := ccn.AppendPurge(nil, p)
		dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst, uint32(len(payload))), xxh3.Hash(payload))
		dst = append(dst, payload...)
	}
	return dst
}

// Save makes the table as it is now durable.
func (l *Log) Save() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	rules, floor := l.table.Since(l.saved)
	switch {
	case len(rules) == 0 && floor == l.floor:
		return nil
	case l.sound && floor == l.floor:
		err = durable.Append(l.path, appendRecords(nil, rules...))
	default:
		text := []byte(logStart)
		if rules, floor = l.table.Since(0); floor > 0 {
			text = appendRecords(text, ccn.Purge{Number: floor})
		}
		err = durable.Replace(l.path, appendRecords(text, rules...))
	}
	if l.sound = err == nil; l.sound {
		if l.floor, l.saved = floor, max(l.saved, floor); len(rules) > 0 {
			l.saved = rules[len(rules)-1].Number
		}
	}
	return err
}
