package contentstore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A record is a payload, zeros, and a label in its last 40 bytes. The payload
// comes first so that it starts on a page. Numbers are little-endian.
//
//	+---------+-------+-------+--------+----------+--------+-----+-----------+-------------+
//	| payload | zeros | tag:8 | name:4 | number:4 | size:4 | 0:4 | payload   | label sum:8 |
//	|         |       |       |        |          |        |     | sum:8     |             |
//	+---------+-------+-------+--------+----------+--------+-----+-----------+-------------+
//
// The sums are XXH3. The label's is seeded with the volume's secret, so no
// payload can pass for a record.
//
// The payload of a chunk is its bytes. That of a head, whose number is all ones, is
//
//	+--------------------------+---------------+------+----------------------+
//	| written, in Unix nanos:8 | name length:2 | name | head, as on the wire |
//	+--------------------------+---------------+------+----------------------+
type record struct {
	objectID
	number uint32
	at     place
}

// An objectID is the hashes by which one version of one object is known.
type objectID struct {
	tag  uint64 // Of name and version; never 0.
	name uint32
}

const (
	labelSize  = 40
	headNumber = 1<<32 - 1
)

var (
	le         = binary.LittleEndian
	errDamaged = errors.New("a record fails its checksum")
	// errMissing is damage too, unless the record has been replaced meanwhile.
	errMissing = fmt.Errorf("%w: its label is gone", errDamaged)
)

// appendTo appends what labels and index entries both start with.
func (r record) appendTo(b []byte) []byte {
	return le.AppendUint32(le.AppendUint32(le.AppendUint32(le.AppendUint64(b, r.tag), r.name), r.number), r.at.size)
}

func parseRecord(b []byte) (record, bool) {
	r := record{objectID{le.Uint64(b), le.Uint32(b[8:])}, le.Uint32(b[12:]), place{size: le.Uint32(b[16:])}}
	return r, r.tag != 0 && r.at.size <= ccn.ChunkSize && (r.number < ccn.ToEnd || r.number == headNumber)
}

// trailer returns what follows a payload in its record.
func (r record) trailer(secret, payloadSum uint64) []byte {
	length := r.at.length() - int64(r.at.size)
	b := le.AppendUint64(le.AppendUint32(r.appendTo(make([]byte, length-labelSize, length)), 0), payloadSum)
	return le.AppendUint64(b, xxh3.HashSeed(b[len(b)-(labelSize-8):], secret))
}

// parseLabel reads the label at the end of b. The record has no start.
func parseLabel(secret uint64, b []byte) (r record, payloadSum uint64, ok bool) {
	b = b[len(b)-labelSize:]
	r, ok = parseRecord(b)
	return r, le.Uint64(b[24:]), ok && le.Uint64(b[32:]) == xxh3.HashSeed(b[:32], secret)
}

func encodeHead(name ccn.Name, h *ccn.Head, now time.Time) []byte {
	b := make([]byte, 0, 80+len(name)+len(h.Header))
	b = le.AppendUint16(le.AppendUint64(b, uint64(now.UnixNano())), uint16(len(name)))
	return ccn.AppendHead(append(b, name...), h, now)
}

func decodeHead(b []byte) (ccn.Name, *ccn.Head, error) {
	const fixed = 10
	if len(b) < fixed || len(b) < fixed+int(le.Uint16(b[8:])) {
		return "", nil, errDamaged
	}
	end := fixed + int(le.Uint16(b[8:]))
	h, err := ccn.ParseHead(b[end:], time.Unix(0, int64(le.Uint64(b))))
	if err != nil {
		return "", nil, errDamaged
	}
	return ccn.Name(b[fixed:end]), h, nil
}
