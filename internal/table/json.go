package table

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/valyala/fastjson"
)

// objects reads JSON Lines as rows, in which each key has the cell that it was
// given when first seen.
type objects struct {
	parser fastjson.Parser
	keys   [][]byte
	cellOf map[string]int
	wanted binding
}

func (o *objects) split(line []byte, into *records) error {
	value, err := o.parser.ParseBytes(line)
	if err != nil || value.Type() != fastjson.TypeObject {
		return fmt.Errorf("%.80q is not one JSON object; put each whole object on its own line, as `jq -c` does", bytes.TrimSpace(line))
	}
	clear(into.cells)
	into.unquoted = into.unquoted[:0]
	value.GetObject().Visit(func(key []byte, v *fastjson.Value) {
		cell, known := o.cellOf[string(key)]
		if !known {
			if cell = len(o.keys); cell == MaxColumns {
				err = errWideRow
				return
			}
			o.cellOf[string(key)], o.keys = cell, append(o.keys, bytes.Clone(key))
		}
		for len(into.cells) <= cell {
			into.cells = append(into.cells, nil)
		}
		switch start := len(into.unquoted); v.Type() {
		case fastjson.TypeString:
			into.cells[cell] = v.GetStringBytes()
		case fastjson.TypeNull:
		default:
			into.unquoted = v.MarshalTo(into.unquoted)
			into.cells[cell] = into.unquoted[start:]
		}
	})
	return err
}

func startsObject(line []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) }

// requestKeys are those of a player's request in a node's access log, which may have no such line.
const requestKeys = `{"viewer":0,"path":0,"bytes_cache":0,"bytes_peer":0,"bytes_origin":0}`

func (o *objects) isInterest(cells [][]byte) bool {
	cell, known := o.cellOf["msg"]
	return known && string(at(cells, cell)) == "interest"
}

// detectJSON chooses the layout by the keys of the first objects, as many as it takes.
// A line that is none is left to be refused as a row.
func (r *Reader) detectJSON(wanted []binding) error {
	r.objects, r.width = &objects{cellOf: map[string]int{}}, MaxColumns
	bound := func(b binding) binding {
		if b.missing() == nil {
			return b
		}
		return b.under(r.objects.keys)
	}
	var fault error
	for ahead := r.records.ahead(); ; {
		line, err := ahead.beginRow()
		if err != nil {
			return fault
		}
		known := len(r.objects.keys)
		r.records.first = ahead.first
		if err = r.objects.split(line, &ahead); err == nil && r.objects.isInterest(ahead.cells) {
			err = r.objects.split([]byte(requestKeys), &ahead)
		}
		if err == nil && (fault == nil || len(r.objects.keys) > known) {
			r.objects.wanted = slices.MinFunc(wanted, func(a, b binding) int { return len(bound(a).missing()) - len(bound(b).missing()) })
			if r.binding = bound(r.objects.wanted); r.missing() == nil {
				return nil
			}
			fault = r.lacks(r.binding)
		} else if fault == nil {
			fault = r.Errorf("%w", err)
		}
		if len(r.objects.keys) > mostTitles {
			return fault
		}
	}
}

// nextObject also finds the optional columns that earlier objects left out.
func (r *Reader) nextObject() error {
	line, err := r.records.beginRow()
	if err != nil {
		return err
	}
	known := len(r.objects.keys)
	if err = r.objects.split(line, &r.records); len(r.objects.keys) > known && r.objects.wanted.missing() != nil {
		for i, p := range r.objects.wanted.under(r.objects.keys[known:]).places {
			if r.places[i].cell < 0 && p.cell >= 0 {
				p.cell += known
				r.places[i] = p
			}
		}
	}
	return err
}

// fork returns a reader that gives keys the same cells, and leaves o as it is.
func (o *objects) fork() *objects {
	return &objects{keys: slices.Clone(o.keys), cellOf: maps.Clone(o.cellOf), wanted: o.wanted}
}
