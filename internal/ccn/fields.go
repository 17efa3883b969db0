package ccn

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// A packet is a list of numbered fields in the encoding of Protocol Buffers.
// Zero values are left out and unknown fields are skipped, so a packet can gain
// fields without a new protocol version.

type encoder []byte

func (e *encoder) number(field protowire.Number, v uint64) {
	if v != 0 {
		*e = protowire.AppendVarint(protowire.AppendTag(*e, field, protowire.VarintType), v)
	}
}

func (e *encoder) flag(field protowire.Number, v bool) { e.number(field, protowire.EncodeBool(v)) }

func (e *encoder) text(field protowire.Number, v string) {
	if v != "" {
		*e = protowire.AppendString(protowire.AppendTag(*e, field, protowire.BytesType), v)
	}
}

func (e *encoder) texts(field protowire.Number, list []string) {
	for _, v := range list {
		e.text(field, v)
	}
}

func (e *encoder) bytes(field protowire.Number, v []byte) {
	if len(v) > 0 {
		*e = protowire.AppendBytes(protowire.AppendTag(*e, field, protowire.BytesType), v)
	}
}

func (e *encoder) version(field protowire.Number, v Version) {
	if !v.IsZero() {
		e.bytes(field, v[:])
	}
}

func (e *encoder) floats(field protowire.Number, v Field) {
	if v != (Field{}) {
		b, _ := binary.Append(nil, binary.LittleEndian, v[:]) // Fails only for a type of no fixed size.
		e.bytes(field, b)
	}
}

// A decoder walks the fields of a packet and keeps the first fault it meets.
type decoder struct {
	rest  []byte
	field protowire.Number
	value uint64 // Of a numeric field.
	data  []byte // Of any other.
	err   error
}

func (d *decoder) next() bool {
	if d.err != nil || len(d.rest) == 0 {
		return false
	}
	field, kind, n := protowire.ConsumeTag(d.rest)
	if n < 0 {
		return d.fail("bad field tag")
	}
	d.field, d.value, d.data, d.rest = field, 0, nil, d.rest[n:]
	switch kind {
	case protowire.VarintType:
		d.value, n = protowire.ConsumeVarint(d.rest)
	case protowire.BytesType:
		d.data, n = protowire.ConsumeBytes(d.rest)
	default:
		n = -1
	}
	if n < 0 {
		return d.fail("field %d is cut short or of an unknown type", field)
	}
	d.rest = d.rest[n:]
	return true
}

func (d *decoder) fail(format string, args ...any) bool {
	if d.err == nil {
		d.err = &Return{Reason: Malformed, Detail: fmt.Sprintf(format, args...)}
	}
	return false
}

func (d *decoder) atMost(limit int64) int64 {
	if d.value > uint64(limit) {
		d.fail("field %d is %d; the most is %d", d.field, d.value, limit)
		return 0
	}
	return int64(d.value)
}

func (d *decoder) text(limit int) string {
	if len(d.data) > limit {
		d.fail("field %d has %d bytes; the most is %d", d.field, len(d.data), limit)
		return ""
	}
	return string(d.data)
}

// listed appends a short text to a list of bounded length.
func (d *decoder) listed(list []string, limit int) []string {
	const longest = 256
	if len(list) == limit || len(d.data) == 0 {
		d.fail("field %d is empty or has more than %d values", d.field, limit)
		return list
	}
	return append(list, d.text(longest))
}

func (d *decoder) header() Header {
	h := Header(d.data)
	if !h.wellFormed() {
		d.fail("field %d is no valid header", d.field)
	}
	return h
}

func (d *decoder) version() (v Version) {
	if len(d.data) != len(v) {
		d.fail("field %d is no version", d.field)
	}
	copy(v[:], d.data)
	return v
}

func (d *decoder) floats() (v Field) {
	if _, err := binary.Decode(d.data, binary.LittleEndian, v[:]); err != nil {
		d.fail("field %d is not %d numbers", d.field, len(v))
	}
	return v
}
