package demand

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

// PackedMark is the first line of a packed log, with the version of its format. The
// others are base64, so that it passes through whatever carries lines of text.
const PackedMark = "vipeer-log-1"

var errPacked = errors.New("the packed log is damaged or cut short; pack it again")

// Pack writes a log in a form that is several times quicker to read. It keeps the
// names of users, but not their keys.
func (l *Log) Pack(w io.Writer) error {
	var b []byte
	for _, names := range [][]string{l.Titles, l.Regions, l.userNames} {
		b = binary.AppendUvarint(b, uint64(len(names)))
		for _, name := range names {
			b = append(binary.AppendUvarint(b, uint64(len(name))), name...)
		}
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(len(l.Views))), uint64(l.Users))
	var last int64
	for _, v := range l.Views {
		for _, number := range [...]int64{v.Time - last, int64(v.User), int64(v.Title), int64(v.Region)} {
			b = binary.AppendUvarint(b, uint64(number))
		}
		last = v.Time
	}
	_, err := io.WriteString(w, PackedMark+"\n")
	var line []byte
	for part := range slices.Chunk(b, 48<<10) {
		if line = append(base64.StdEncoding.AppendEncode(line[:0], part), '\n'); err == nil {
			_, err = w.Write(line)
		}
	}
	return err
}

// Unpack reads what Pack wrote.
func Unpack(r io.Reader) (_ *Log, err error) {
	lines, u := bufio.NewScanner(r), unpacker{}
	lines.Buffer(nil, 1<<20)
	for lines.Scan(); lines.Scan(); {
		if u.left, err = base64.StdEncoding.AppendDecode(u.left, bytes.TrimSpace(lines.Bytes())); err != nil {
			return nil, errPacked
		}
	}
	l := &Log{Titles: u.names(), Regions: u.names(), userNames: u.names()}
	l.Views = make([]View, u.below(len(u.left)/4+1))
	l.Users = u.below(len(l.Views) + 1)
	var time int64
	for i := range l.Views {
		step := int64(u.number())
		if time += step; i > 0 && step < 0 || time > math.MaxInt64/4 || time < math.MinInt64/4 {
			u.bad = true
		}
		l.Views[i] = View{time, int32(u.below(l.Users)), int32(u.below(len(l.Titles))), int32(u.below(len(l.Regions)))}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	} else if u.bad || len(u.left) > 0 || l.userNames != nil && len(l.userNames) != l.Users {
		return nil, errPacked
	}
	return l, nil
}

// An unpacker gives zeros once it is bad.
type unpacker struct {
	left []byte
	bad  bool
}

func (u *unpacker) number() uint64 {
	number, size := binary.Uvarint(u.left)
	if u.bad = u.bad || size <= 0; u.bad {
		return 0
	}
	u.left = u.left[size:]
	return number
}

func (u *unpacker) below(limit int) int {
	number := u.number()
	if u.bad = u.bad || number >= uint64(limit); u.bad {
		return 0
	}
	return int(number)
}

func (u *unpacker) names() (names []string) {
	for range u.below(len(u.left)) {
		size := u.below(len(u.left))
		if size > len(u.left) {
			u.bad, size = true, 0
		}
		names, u.left = append(names, string(u.left[:size])), u.left[size:]
	}
	return names
}
