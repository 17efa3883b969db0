package accesslog

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf16"

	"github.com/valyala/fastjson"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// longestLine is more than a request's head can become, with every byte escaped.
const longestLine = 256 << 10

// ViewerLeft is the Error of a request whose viewer did not wait for its end.
const ViewerLeft = "viewer-left"

var errNoLine = errors.New("that is no line of an access log")

// A Line is a player's request, or a neighbour's Interest. As JSON it is the line
// of the log, with the fields that are not read here too.
type Line struct {
	Time     time.Time // When it ended.
	Node, ID string
	Interest bool
	Hops     []ccn.Hop
	Error    string

	// Path is the name of an Interest, which has a Chunk and a Leg.
	Path, Leg string
	Chunk     int64

	Viewer, Method, Range, Outcome string
	Status                         int
	Bytes                          Bytes
	Header, Took                   time.Duration

	// These are what the player says, in CMCD.
	Session string
	Plays   time.Duration // How long the segment is.
	Stalled bool          // Its buffer has run empty since its last request.

	text []byte
}

// Bytes says where bodies came from.
type Bytes struct {
	Cache  int64 `json:"cache"`
	Peer   int64 `json:"peer"`
	Origin int64 `json:"origin"`
}

// Total returns the bytes from anywhere.
func (b Bytes) Total() int64 { return b.Cache + b.Peer + b.Origin }

// stampOf reads the time, with which every line begins.
func stampOf(line []byte) (t time.Time, ok bool) {
	rest, ok := bytes.CutPrefix(line, []byte(`{"time":"`))
	text, _, _ := bytes.Cut(rest[:min(len(rest), len(time.RFC3339Nano)+1)], []byte{'"'})
	return t, ok && t.UnmarshalText(text) == nil
}

// parse leaves out the text, which few of the lines that are read need.
func parse(parser *fastjson.Parser, text []byte) (Line, error) {
	v, err := parser.ParseBytes(text)
	if err != nil {
		return Line{}, errNoLine
	}
	get := func(keys ...string) string { return string(v.GetStringBytes(keys...)) }
	msg := get("msg")
	l := Line{
		Node: get("node"), ID: get("id"), Interest: msg == "interest", Error: get("error"),
		Path: get("path"), Viewer: get("viewer"), Method: get("method"), Range: get("range"), Outcome: get("outcome"), Status: v.GetInt("status"),
		Bytes:  Bytes{v.GetInt64("bytes_cache"), v.GetInt64("bytes_peer"), v.GetInt64("bytes_origin")},
		Header: time.Duration(v.GetInt64("header_ns")), Took: time.Duration(v.GetInt64("took_ns")),
		Session: get("cmcd", "sid"), Stalled: v.Exists("cmcd", "bs") && get("cmcd", "bs") != "?0",
	}
	if l.Time.UnmarshalText(v.GetStringBytes("time")) != nil || !l.Interest && msg != "request" {
		return Line{}, errNoLine
	}
	if milliseconds, err := strconv.ParseUint(get("cmcd", "d"), 10, 32); err == nil {
		l.Plays = time.Duration(milliseconds) * time.Millisecond
	}
	for _, hop := range v.GetArray("hops") {
		l.Hops = append(l.Hops, ccn.Hop{
			Node: string(hop.GetStringBytes("node")), Outcome: string(hop.GetStringBytes("outcome")), Took: time.Duration(hop.GetInt64("took_ns")),
		})
	}
	if l.Interest {
		if l.Path, l.Leg, l.Chunk = get("name"), get("leg"), v.GetInt64("chunk"); len(l.Hops) > 0 {
			l.Took = l.Hops[len(l.Hops)-1].Took
		}
	}
	return l, nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *Line) UnmarshalJSON(text []byte) (err error) {
	*l, err = parse(new(fastjson.Parser), text)
	l.text = inASCII(text)
	return err
}

// MarshalJSON implements json.Marshaler.
func (l Line) MarshalJSON() ([]byte, error) { return l.text, nil }

// inASCII returns the same JSON with nothing that a terminal would act on, or that
// package json would escape. So its length is that in an answer.
func inASCII(text []byte) []byte {
	plain := make([]byte, 0, len(text))
	for _, r := range string(bytes.TrimSpace(text)) {
		if r < 0x7f && r != '<' && r != '>' && r != '&' {
			plain = append(plain, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			plain = fmt.Appendf(plain, `\u%04x`, unit)
		}
	}
	return plain
}

// Began returns when the request arrived.
func (l *Line) Began() time.Time { return l.Time.Add(-l.Took) }

// Failed reports whether the viewer got an error, or a response that was broken off.
func (l *Line) Failed() bool { return l.Status >= 400 || l.Error != "" && l.Error != ViewerLeft }

// Late reports whether a segment took longer to send than to play. A live one is
// sent as it is made, so a quarter more is allowed.
func (l *Line) Late() bool { return l.Plays > 0 && l.Took > l.Plays+l.Plays/4 }

// Waited returns where most of the time to the header went: the node that added
// most to that of the hop behind it, which includes the link or the origin between.
func (l *Line) Waited() string {
	node, most, behind := l.Node, time.Duration(0), time.Duration(0)
	for _, hop := range l.Hops {
		if own := hop.Took - behind; own > most {
			node, most = hop.Node, own
		}
		behind = hop.Took
	}
	if l.Header-behind > most {
		return l.Node
	}
	return node
}
