package ccn

import (
	"encoding/binary"
	"slices"
)

const (
	// MaxPatterns limits the names and prefixes of one Purge.
	MaxPatterns = 1 << 16
	// MaxNodes limits the nodes of a fleet.
	MaxNodes = 2000
	// MaxNewsSize limits encoded News.
	MaxNewsSize = 4 << 20
)

// A Purge is a rule that makes what was fetched before it a miss.
type Purge struct {
	// Number orders the purges of a fleet, and After is that of the one before.
	Number, After uint64
	// Stale keeps the bytes, to be confirmed by the origin before they are used.
	Stale    bool
	Patterns []Pattern
}

// A Pattern stands for a name, or for all that start with some bytes.
type Pattern struct {
	Hash   uint64
	Prefix uint16 // The number of those bytes; 0 for a whole name.
}

// A LinkState is what a node says of itself to all others.
type LinkState struct {
	Node     string
	Sequence uint64   // The higher is the newer.
	Up       []string // The neighbours with which it has a session, sorted.
	Avoid    bool     // It is drained or stopping.
}

// News is what neighbours tell each other, whenever any of it changes.
type News struct {
	States []LinkState // Those that are new to this session.

	Purge    uint64 // The last that the sender knows.
	CaughtUp bool   // It has made sure of that since it started.
	Wants    bool   // It asks for those that follow.
	Purges   []Purge

	Revocations []byte // The authority's signed list, if it is new to this session.
}

const patternSize = 10

// AppendPurge encodes a purge.
func AppendPurge(dst []byte, p Purge) []byte {
	patterns := make([]byte, 0, patternSize*len(p.Patterns))
	for _, pattern := range p.Patterns {
		patterns = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(patterns, pattern.Hash), pattern.Prefix)
	}
	e := encoder(dst)
	e.number(1, p.Number)
	e.number(2, p.After)
	e.flag(3, p.Stale)
	e.bytes(4, patterns)
	return e
}

// ParsePurge decodes a purge.
func ParsePurge(b []byte) (p Purge, err error) {
	d := decoder{rest: b}
	for d.next() {
		switch d.field {
		case 1:
			p.Number = d.value
		case 2:
			p.After = d.value
		case 3:
			p.Stale = d.value != 0
		case 4:
			if len(d.data)%patternSize != 0 || len(d.data) > MaxPatterns*patternSize {
				d.fail("a purge has %d bytes of patterns", len(d.data))
				break
			}
			p.Patterns = make([]Pattern, 0, len(d.data)/patternSize)
			for b := range slices.Chunk(d.data, patternSize) {
				p.Patterns = append(p.Patterns, Pattern{binary.BigEndian.Uint64(b), binary.BigEndian.Uint16(b[8:])})
			}
		}
	}
	if p.Number <= p.After {
		d.fail("purge %d cannot follow %d", p.Number, p.After)
	}
	return p, d.err
}

func appendNews(dst []byte, n *News) []byte {
	e := encoder(dst)
	for _, s := range n.States {
		var inner encoder
		inner.text(1, s.Node)
		inner.number(2, s.Sequence)
		inner.texts(3, s.Up)
		inner.flag(4, s.Avoid)
		e.bytes(1, inner)
	}
	e.number(2, n.Purge)
	e.flag(3, n.CaughtUp)
	e.flag(4, n.Wants)
	for _, p := range n.Purges {
		e.bytes(5, AppendPurge(nil, p))
	}
	e.bytes(6, n.Revocations)
	return e
}

func parseNews(b []byte) (*News, error) {
	n := &News{}
	d := decoder{rest: b}
	for d.next() {
		switch d.field {
		case 1:
			n.States = append(n.States, d.linkState())
		case 2:
			n.Purge = d.value
		case 3:
			n.CaughtUp = d.value != 0
		case 4:
			n.Wants = d.value != 0
		case 5:
			var p Purge
			p, d.err = ParsePurge(d.data)
			n.Purges = append(n.Purges, p)
		case 6:
			n.Revocations = slices.Clone(d.data)
		}
	}
	return n, d.err
}

func (d *decoder) linkState() (s LinkState) {
	inner := decoder{rest: d.data}
	for inner.next() {
		switch inner.field {
		case 1:
			s.Node = inner.text(maxDetail)
		case 2:
			s.Sequence = inner.value
		case 3:
			s.Up = inner.listed(s.Up, MaxNodes)
		case 4:
			s.Avoid = inner.value != 0
		}
	}
	if s.Node == "" || !slices.IsSorted(s.Up) {
		inner.fail("a link state has no node, or its neighbours are out of order")
	}
	d.err = inner.err
	return s
}
