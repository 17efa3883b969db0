package table

import (
	"bytes"
	"fmt"
	"slices"
)

// The columns that an AccessLog has besides those of a ViewingLog. Its Item is a path, a
// URL or a request line.
const (
	Status = Region + 1 + iota
	Method
	Host
	message
)

// AccessLog returns the layout of a web server's log of requests, ViPeeR's own included.
func AccessLog() *Layout {
	when := TimeColumn()
	// To nginx, request_time is how long a request took.
	when.Names = slices.DeleteFunc(when.Names, func(name string) bool { return name == "requesttime" })
	when.Names = slices.Insert(when.Names, 1, "timeiso8601", "timelocal", "msec")
	viewing := ViewingLog().Columns
	return &Layout{
		Columns: []Column{
			Time:    when,
			User:    {Names: append(viewing[User].Names, "remoteaddr", "clientip", "cip", "remoteip", "ip", "address")},
			Item:    Named("path requesturi uri url requesturl requestpath csuristem request"),
			Region:  {Names: append(viewing[Region].Names, "node"), Optional: true},
			Status:  Optional("status statuscode scstatus httpstatus"),
			Method:  Optional("method requestmethod csmethod httpmethod"),
			Host:    Optional("host httphost cshost"),
			message: Optional("msg"),
		},
		Dated:    true,
		combined: true,
		ignores:  unwatched,
	}
}

// unwatched reports whether a line is about anything but a successful GET by a player.
func unwatched(r *Reader) bool {
	if string(r.cell(message)) == "interest" {
		return true
	}
	if cell := r.cell(Status); len(cell) > 0 {
		status, _, ok := plainNumber(cell)
		if !ok || status > 999 {
			r.Fail("%.40q is no HTTP status; write a number, as in 200", cell)
			return false
		} else if status != 304 && (status < 200 || status > 299) {
			return true
		}
	}
	method, _ := cutRequest(r.cell(Item))
	if method == nil {
		method = r.cell(Method)
	}
	return len(method) > 0 && !bytes.EqualFold(method, []byte("GET"))
}

// cutRequest takes "GET /a HTTP/1.1" apart. Any other text is all target.
func cutRequest(text []byte) (method, target []byte) {
	method, target, ok := bytes.Cut(text, []byte(" "))
	if !ok || bytes.IndexByte(method, '/') >= 0 {
		return nil, text
	} else if version := bytes.LastIndex(target, []byte(" HTTP/")); version >= 0 {
		target = target[:version]
	}
	return method, target
}

// Target returns the host, if it is known, and the path and query that a row of an
// AccessLog asks for. They are valid until Next.
func (r *Reader) Target() (host, target []byte) {
	_, target = cutRequest(r.Text(Item))
	if scheme, rest, ok := bytes.Cut(target, []byte("://")); ok && bytes.IndexByte(scheme, '/') < 0 {
		if slash := bytes.IndexByte(rest, '/'); slash >= 0 {
			return rest[:slash], rest[slash:]
		}
	}
	return r.Text(Host), target
}

// splitCombined reads a line in the combined format of nginx and Apache, or in the common
// one, as the cells of an AccessLog. The user is the address, unless one has logged in.
//
//	ADDRESS - USER [TIME] "REQUEST" STATUS BYTES "REFERER" "AGENT"
func splitCombined(line []byte, cells [][]byte) ([][]byte, error) {
	who, rest, _ := bytes.Cut(line, []byte(" ["))
	when, rest, _ := bytes.Cut(rest, []byte(`] "`))
	address, who, _ := bytes.Cut(bytes.TrimSpace(who), []byte(" "))
	_, user, ok := bytes.Cut(who, []byte(" "))
	end := 0
	for ; end < len(rest) && rest[end] != '"'; end++ {
		if rest[end] == '\\' {
			end++
		}
	}
	request, rest := rest[:min(end, len(rest))], rest[min(end+len(`" `), len(rest)):]
	status, _, whole := bytes.Cut(rest, []byte(" "))
	if !ok || !whole || len(status) != len("200") {
		return cells, fmt.Errorf(`%.80q is not in the combined format; write ADDRESS - USER [TIME] "REQUEST" STATUS BYTES`, bytes.TrimSpace(line))
	} else if string(user) == "-" || string(user) == `""` {
		user = address
	}
	return append(cells[:0], when, user, request, nil, status), nil
}

// detectCombined takes the combined format if a layout allows it, and most of the first lines are in it.
func (r *Reader) detectCombined(wanted []binding) bool {
	i := slices.IndexFunc(wanted, func(b binding) bool { return b.layout.combined && b.missing() != nil })
	if i < 0 || !r.mostly(func(line []byte) bool { _, err := splitCombined(line, nil); return err == nil }) {
		return false
	}
	r.binding, r.combined, r.width = unbound(wanted[i].layout), true, Status+1
	for column := range r.width {
		r.places[column].cell = column
	}
	return true
}

// mostly reports whether half of the first lines are of a kind. The very first may be
// the stump of one, after a log was rotated.
func (r *Reader) mostly(kind func(line []byte) bool) bool {
	ahead, lines, found := r.records.ahead(), 0, 0
	for ; lines < mostTitles; lines++ {
		line, err := ahead.beginRow()
		if err != nil {
			break
		} else if kind(line) {
			found++
		}
	}
	return found > 0 && 2*found >= lines
}

func (r *Reader) nextCombined() error {
	line, err := r.records.beginRow()
	if err == nil {
		r.records.cells, err = splitCombined(line, r.records.cells)
	}
	return err
}
