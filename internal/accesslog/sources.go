package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"
)

const mostSources = 256

// A source is one of a log's files, open for a search.
type source struct {
	*os.File
	info    os.FileInfo
	gzipped bool
	begins  time.Time // Zero if it does not begin as a log.
	first   uint64    // A hash of the first line. Of files that agree in it, one is a copy of the other, or of its start.
}

// openSources opens a log and the files that are named after it, such as
// access.log.1 and access.log-20270305.gz, and sorts them by their first lines.
// The log is opened first, so that a rotation in between hides nothing.
func openSources(path string, from time.Time) (sources []*source, faults []error) {
	add := func(path string) {
		if s, err := openSource(path); err == nil {
			sources = append(sources, s)
		} else if !errors.Is(err, fs.ErrNotExist) {
			faults = append(faults, err)
		}
	}
	add(path)
	entries, err := os.ReadDir(filepath.Dir(path))
	if err != nil {
		faults = append(faults, err)
	}
	var rotated []os.FileInfo
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(path)); ok && strings.IndexAny(suffix, ".-_") == 0 {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				rotated = append(rotated, info)
			}
		}
	}
	slices.SortFunc(rotated, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	if len(rotated) > mostSources && !rotated[mostSources].ModTime().Before(from) {
		faults = append(faults, fmt.Errorf("only the newest %d rotated files are read", mostSources))
	}
	for _, info := range rotated[:min(len(rotated), mostSources)] {
		if !slices.Contains([]string{".zst", ".xz", ".bz2", ".lz4", ".zip"}, filepath.Ext(info.Name())) {
			add(filepath.Join(filepath.Dir(path), info.Name()))
		} else if !info.ModTime().Before(from) {
			faults = append(faults, fmt.Errorf("%s is not read; compress logs with gzip", info.Name()))
		}
	}
	slices.SortStableFunc(sources, func(a, b *source) int { return a.begins.Compare(b.begins) })
	return sources, faults
}

func openSource(path string) (_ *source, err error) {
	s := &source{gzipped: filepath.Ext(path) == ".gz"}
	if s.File, err = os.Open(path); err != nil {
		return nil, err
	} else if s.info, err = s.Stat(); err != nil {
		_ = s.Close()
		return nil, err
	}
	if r, err := s.from(0); err == nil { // Otherwise the search says so.
		var line []byte
		line, s.begins = firstStamped(bufio.NewReader(io.LimitReader(r, longestLine)))
		s.first = xxh3.Hash(line)
	}
	return s, nil
}

// from reads the text as far as it went when it was opened. A gzipped one can
// only be read from its start.
func (s *source) from(offset int64) (io.Reader, error) {
	r := io.NewSectionReader(s.File, offset, s.info.Size()-offset)
	if s.gzipped {
		return gzip.NewReader(r)
	}
	return r, nil
}

// firstStamped returns the next line that has a time, or nothing.
func firstStamped(r *bufio.Reader) ([]byte, time.Time) {
	for {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return nil, time.Time{}
		} else if t, ok := stampOf(line); ok {
			return line, t
		}
	}
}

// bisect returns the start of the text, or of a line that is before t and close to
// the first that is not. What is no line can only make it err towards the start.
func bisect(text io.ReaderAt, size int64, t time.Time) (start int64) {
	const closeEnough = 4 << 10
	r := bufio.NewReaderSize(nil, closeEnough)
	for low, high := int64(0), size; high-low > closeEnough; {
		middle := low + (high-low)/2
		r.Reset(io.NewSectionReader(text, middle, 2*longestLine))
		stump, _ := r.ReadBytes('\n')
		if line, stamp := firstStamped(r); line != nil && stamp.Before(t) {
			low, start = middle, middle+int64(len(stump))
		} else {
			high = middle
		}
	}
	return start
}

// lastStamp returns the time of the last of some whole lines.
func lastStamp(lines []byte) (time.Time, bool) {
	return stampOf(lines[bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1:])
}
