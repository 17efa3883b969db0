package contentstore

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A record is a payload, zeros, and a label in its last 32 bytes. The payload
// comes first so that it starts on a page. Numbers are little-endian.
//
//	+---------+-------+--------+----------+-------+---------------+-------------+
//	| payload | zeros | size:4 | number:4 | tag:8 | payload sum:8 | label sum:8 |
//	+---------+-------+--------+----------+-------+---------------+-------------+
//
// The sums are XXH3. The label's is seeded with the volume's secret, so no
// payload can pass for a record.
//
// The payload of a chunk is its bytes. That of a head, whose number is all ones, is
//
//	+---------------------------+---------------+------+----------------------+
//	| written, in Unix nanos:8  | name length:2 | name | head, as on the wire |
//	+---------------------------+---------------+------+----------------------+
const (
	labelSize  = 32
	headNumber = 1<<32 - 1
)

var (
	le         = binary.LittleEndian
	errDamaged = errors.New("a record fails its checksum")
)

// A label says what a record holds.
type label struct {
	size, number uint32
	tag, sum     uint64
}

// trailer returns what follows a payload in its record.
func trailer(secret, tag uint64, number uint32, payload []byte) []byte {
	at := place{size: uint32(len(payload))}
	b := make([]byte, at.length()-int64(len(payload))-labelSize, at.length()-int64(len(payload)))
	b = le.AppendUint32(le.AppendUint32(b, at.size), number)
	b = le.AppendUint64(le.AppendUint64(b, tag), xxh3.Hash(payload))
	return le.AppendUint64(b, xxh3.HashSeed(b[len(b)-24:], secret))
}

// labelOf reads the label at the end of b.
func labelOf(secret uint64, b []byte) (label, bool) {
	b = b[len(b)-labelSize:]
	l := label{le.Uint32(b), le.Uint32(b[4:]), le.Uint64(b[8:]), le.Uint64(b[16:])}
	return l, l.tag != 0 && l.size <= ccn.ChunkSize && le.Uint64(b[24:]) == xxh3.HashSeed(b[:24], secret)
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
	return ccn.Name(b[fixed:end]), h, err
}
