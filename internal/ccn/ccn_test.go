package ccn

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	now     = time.Unix(1e9, 0)
	words   = rapid.StringMatching(`[a-z]{1,8}`)
	lists   = rapid.OneOf(rapid.Just([]string(nil)), rapid.SliceOfN(words, 1, 4))
	opaque  = rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOfN(rapid.Byte(), 1, 20))
	spans   = rapid.Map(rapid.Int64Range(0, int64(MaxLifetime)), func(n int64) time.Duration { return time.Duration(n) })
	headers = rapid.Custom(func(t *rapid.T) (h Header) {
		for range rapid.IntRange(0, 3).Draw(t, "lines") {
			h = h.With("X-"+words.Draw(t, "name"), rapid.String().Draw(t, "value"))
		}
		return h
	})
	heads = rapid.Custom(func(t *rapid.T) *Head {
		return &Head{
			Status: rapid.IntRange(200, 599).Draw(t, "status"), Header: headers.Draw(t, "header"),
			Version: NewVersion([16]byte{1: rapid.Byte().Draw(t, "version")}, rapid.Bool().Draw(t, "resumable")),
			Length:  rapid.Int64Range(-1, MaxObjectSize).Draw(t, "length"), Born: now.Add(-spans.Draw(t, "age")),
			Lifetime: spans.Draw(t, "lifetime"), Vary: lists.Draw(t, "vary"), Variant: headers.Draw(t, "variant"),
			Purge: rapid.Uint64().Draw(t, "purge"),
		}
	})
)

func TestPacketsSurviveTheWireAndFieldsOfLaterVersions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := &Interest{
			Name: Name("/vod/" + words.Draw(t, "path")), Chunk: rapid.Int64Range(0, 99).Draw(t, "chunk"), Until: 100,
			Version: heads.Draw(t, "version").Version, Held: heads.Draw(t, "held"), MaxAge: spans.Draw(t, "max age"),
			Purge: rapid.Uint64().Draw(t, "purge"), Header: headers.Draw(t, "header"), Vary: lists.Draw(t, "vary"),
			Body: opaque.Draw(t, "body"), Leg: LegHome, Route: lists.Draw(t, "route"), Detour: rapid.Bool().Draw(t, "detour"),
			HopLimit: rapid.IntRange(0, 255).Draw(t, "hops"), Lifetime: spans.Draw(t, "lifetime"),
			RequestID: rapid.Uint64().Draw(t, "id"), Field: Field{2: rapid.Float32().Draw(t, "field")},
		}
		later := encoder(appendInterest(nil, in, now))
		later.text(99, "from a later version")
		if got, err := parseInterest(later, now); err != nil || !reflect.DeepEqual(got, in) {
			t.Fatalf("got %+v, %v", got, err)
		}
		data := &Data{
			Head: heads.Draw(t, "head"), Unchanged: rapid.Bool().Draw(t, "unchanged"), RepProb: rapid.Float32Range(0.001, 1).Draw(t, "p"),
			FromOrigin: rapid.Bool().Draw(t, "origin"), Hops: rapid.IntRange(0, 255).Draw(t, "crossed"), Field: in.Field,
		}
		if got, err := parseData(appendData(nil, data, now), now); err != nil || !reflect.DeepEqual(got, data) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func answer() []byte {
	stream := AppendData(nil, &Data{Head: &Head{Status: 200, Version: NewVersion([16]byte{}, true), Length: 5, Born: now}}, now)
	frame := []byte("....hello")
	MarkBytes(frame)
	return AppendEnd(append(stream, frame...))
}

func readAnswer(stream []byte) ([]byte, error) {
	r := NewReader(bytes.NewReader(stream))
	if _, err := r.Data(); err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestABodyEndsOnlyWithItsEndMark(t *testing.T) {
	stream := answer()
	if body, err := readAnswer(stream); string(body) != "hello" || err != nil {
		t.Fatalf("got %q, %v", body, err)
	}
	for cut := range stream {
		if _, err := readAnswer(stream[:cut]); ReasonOf(err) != Broken || errors.Is(err, io.EOF) {
			t.Errorf("cut after %d bytes: %v", cut, err)
		}
	}
	aborted := AppendReturn(stream[:len(stream)-FrameHeaderSize], &Return{Reason: OriginFailed, At: "pop"})
	if _, err := readAnswer(aborted); ReasonOf(err) != OriginFailed {
		t.Errorf("a Return after bytes gave %v", err)
	}
}

func TestAPeerCannotPutLinesOfItsOwnIntoAResponse(t *testing.T) {
	for _, header := range []Header{"A: b\r\n\r\nbody", "A: b\nC: d\r\n", "A: b", "Content-Length: 1\r\n", "transfer-encoding: chunked\r\n", "A b: c\r\n", "A: b\rC: d\r\n"} {
		if _, err := ParseHead(AppendHead(nil, &Head{Status: 200, Header: header, Born: now}, now), now); ReasonOf(err) != Malformed {
			t.Errorf("%q: %v", header, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(answer())
	f.Add(AppendInterest(nil, &Interest{Name: "/a/b", Until: 1, Leg: LegHome, Route: []string{"c"}, Header: "A: b\r\n"}, now))
	f.Add(AppendReturn(nil, &Return{Reason: Declined}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if _, err := readAnswer(stream); err != nil && ReasonOf(err) == NoReason {
			t.Errorf("an error without a reason: %v", err)
		}
		in, err := NewReader(bytes.NewReader(stream)).Interest()
		if err != nil {
			return
		}
		if _, err := parseInterest(appendInterest(nil, in, time.Now()), now); err != nil {
			t.Errorf("an accepted Interest cannot be sent on: %v", err)
		}
	})
}

// FuzzNameCheck compares with decoding the path over and over.
func FuzzNameCheck(f *testing.F) {
	for _, path := range []string{"a/../b", "%2e%2E/", "..%2f", "%252e.", "..a", "a..", "...", `..\`, "..;x", "a?/../", "%%32%65./"} {
		f.Add(path)
	}
	escapes := strings.NewReplacer("%25", "%", "%2e", ".", "%2f", "/", "%5c", "/", `\`, "/", "%3b", ";")
	f.Fuzz(func(t *testing.T, rest string) {
		name := Name("/vod/" + rest)
		path := strings.ToLower(name.Path())
		for before := ""; path != before; {
			before, path = path, escapes.Replace(path)
		}
		if path += "/"; (strings.Contains(path, "/../") || strings.Contains(path, "/..;")) && name.Check() == nil {
			t.Errorf("%q is accepted", name)
		}
	})
}

func TestNamesWithHarmlessDotsAreAccepted(t *testing.T) {
	for _, name := range []Name{"/v/a..b", "/v/..a", "/v/...", "/v/./a", "/v/a?x=/../", "/v/%", "/v/%2"} {
		if err := name.Check(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzNews(f *testing.F) {
	sent := &News{
		States: []LinkState{{"a", 7, []string{"b", "c"}, true}}, Purge: 9, CaughtUp: true, Wants: true,
		Purges: []Purge{{9, 3, true, []Pattern{{1 << 63, 5}, {2, 0}}}},
	}
	if got, err := NewReader(bytes.NewReader(AppendNews(nil, sent))).News(); err != nil || !reflect.DeepEqual(got, sent) {
		f.Fatalf("got %+v, %v", got, err)
	}
	f.Add(appendNews(nil, sent))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if news, err := parseNews(payload); err == nil {
			if _, err := parseNews(appendNews(nil, news)); err != nil {
				t.Errorf("accepted News cannot be sent on: %v", err)
			}
		}
	})
}

func TestLookupFindsWhatAllYields(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, name := Header(rapid.StringMatching(`([aAb]{0,2}[: ]{0,2}[ab :]{0,3}\r?\n?){0,6}`).Draw(t, "header")), rapid.StringMatching(`[ab]{1,2}`).Draw(t, "name")
		var want []string
		for n, value := range h.All() {
			if SameName(n, name) {
				want = append(want, value)
			}
		}
		if got, found := h.Lookup(name); got != strings.Join(want, ", ") || found != (want != nil) {
			t.Fatalf("got %q, %t; want %q", got, found, want)
		}
	})
}
