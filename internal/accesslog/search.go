package accesslog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/valyala/fastjson"
)

const (
	// disorder is how much older a line may be than one before it. Lines get their
	// time a moment before their place, and clocks are corrected.
	disorder = 10 * time.Second
	// overhang is how long after a span a request of it may end, and still be found.
	overhang = 2 * time.Minute
	// A search rests after each stint for as long as it took, which leaves viewers half its core.
	stint = 5 * time.Millisecond

	mostGaps = 8
)

// Search finds the lines of a node, until ctx ends. The gaps say why there may
// have been more. A process runs one search at a time.
func (l *Log) Search(ctx context.Context, node string, q Query) (found *Found, gaps []string, err error) {
	if l.file.path == Stdout {
		return nil, nil, errors.New("it logs to standard output, which cannot be searched; give access_log a file")
	} else if l.file.stream {
		return nil, nil, fmt.Errorf("it logs to %s, which cannot be searched; give access_log a regular file", l.file.path)
	}
	l.flush(ctx, false)
	select {
	case l.set.turn <- struct{}{}:
		defer func() { <-l.set.turn }()
	case <-ctx.Done():
		return nil, nil, errors.New("other searches took all the time; try again")
	}
	s := newSearch(node, q)
	s.run(ctx, l.file.target())
	if last := time.Unix(0, l.lastDrop.Load()); l.Dropped() > 0 && !last.Before(q.From) {
		s.note("its log has dropped %d lines, the last at %s", l.Dropped(), Stamp(last))
	}
	return &s.found, s.gaps, nil
}

// Stamp writes a time as searches take it.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

type search struct {
	Query
	node   string
	needle []byte
	buffer []byte
	parser fastjson.Parser
	rested time.Time

	found   Found
	size    int // Of the lines in found.
	gaps    []string
	damaged int
	reached time.Time
}

func newSearch(node string, q Query) *search {
	return &search{Query: q, node: node, needle: q.needle(), buffer: make([]byte, longestLine), rested: time.Now()}
}

func (s *search) note(format string, args ...any) {
	if len(s.gaps) < mostGaps {
		s.gaps = append(s.gaps, fmt.Sprintf(format, args...))
	}
}

func (s *search) run(ctx context.Context, path string) {
	sources, faults := openSources(path, s.From)
	var begins time.Time
	for _, source := range sources {
		defer func() { _ = source.Close() }()
		if begins.IsZero() {
			begins = source.begins
		}
	}
	if begins.IsZero() {
		s.note("its log is empty")
	} else if begins.After(s.From) {
		s.note("its log reaches back only to %s", Stamp(begins))
	}
	read := map[uint64]int64{} // How far, by first line. Copies are read from there on.
	for _, source := range sources {
		end, err := s.read(ctx, source, read[source.first])
		if !source.begins.IsZero() {
			read[source.first] = max(end, read[source.first])
		}
		if err != nil && ctx.Err() != nil {
			s.note("the search ran out of time at %s; ask for a shorter span", Stamp(later(s.reached, s.From)))
			break
		} else if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", filepath.Base(source.Name()), err))
		}
	}
	if s.damaged > 0 {
		s.note("damaged lines were passed over: %d", s.damaged)
	}
	for _, fault := range faults {
		s.note("%v", fault)
	}
	s.found.Trim(s.MostLines, s.MostBytes)
}

// read searches a source, but for its first bytes. It returns how far it came.
func (s *search) read(ctx context.Context, source *source, skip int64) (int64, error) {
	earliest, offset := s.From.Add(-disorder), int64(0)
	switch {
	case s.isOver(source.begins):
		return 0, nil
	case !source.gzipped && !source.begins.IsZero():
		offset = max(skip, bisect(source, source.info.Size(), earliest))
	case source.info.ModTime().Before(earliest):
		return 0, nil
	}
	r, err := source.from(min(offset, source.info.Size()))
	if err != nil {
		return 0, err
	}
	for held := 0; ; {
		if err := s.rest(ctx); err != nil {
			return offset, err
		}
		n, err := r.Read(s.buffer[held:])
		held += n
		whole := bytes.LastIndexByte(s.buffer[:held], '\n') + 1
		if whole > 0 {
			s.sift(s.buffer[min(max(skip-offset, 0), int64(whole)):whole])
			if t, ok := lastStamp(s.buffer[:whole]); ok {
				if s.reached = t; s.isOver(t) {
					err = io.EOF
				}
			}
		} else if held == len(s.buffer) { // That is too long for a line of ours.
			whole = held
		}
		offset, held = offset+int64(whole), copy(s.buffer, s.buffer[whole:held])
		if errors.Is(err, io.EOF) { // What is held is still being written.
			return offset, nil
		} else if err != nil {
			return offset, err
		}
	}
}

// isOver reports whether a line is so late that none after it can be wanted.
func (s *search) isOver(t time.Time) bool { return t.After(s.Until.Add(overhang + disorder)) }

func (s *search) rest(ctx context.Context) error {
	if worked := time.Since(s.rested); worked >= stint {
		select {
		case <-ctx.Done():
		case <-time.After(worked):
		}
		s.rested = time.Now()
	}
	return ctx.Err()
}

// sift looks at those of some whole lines that have the needle.
func (s *search) sift(lines []byte) {
	for {
		at := bytes.Index(lines, s.needle)
		if at < 0 {
			return
		}
		start, end := bytes.LastIndexByte(lines[:at], '\n')+1, at+bytes.IndexByte(lines[at:], '\n')
		if text := lines[start:end]; s.mayPick(text) {
			s.take(text)
		}
		lines = lines[end+1:]
	}
}

func (s *search) take(text []byte) {
	l, err := parse(&s.parser, text)
	if err != nil {
		s.damaged++
		return
	} else if l.Node != s.node || !s.picks(&l) {
		return
	}
	if !l.Interest {
		s.found.Summary.add(&l, s.IsSlow(&l))
	}
	if !s.lists(&l) || s.found.isPastCut(&l) {
		return
	}
	if l.text = inASCII(text); len(l.text) > longestLine || !json.Valid(l.text) { // The parser lets some faults pass.
		s.damaged++
		return
	}
	s.found.Lines, s.size = append(s.found.Lines, l), s.size+len(l.text)
	if len(s.found.Lines) > 2*s.MostLines || s.size > 2*s.MostBytes {
		s.size = s.found.Trim(s.MostLines, s.MostBytes)
	}
}
