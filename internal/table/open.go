package table

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A File is the text of a user's file: unpacked if it is gzip, and in UTF-8 if it
// has a byte-order mark.
type File struct {
	io.Reader
	Name   string // For messages.
	opened *os.File
}

// OpenFile opens a file, or stdin for "-".
func OpenFile(name string) (*File, error) {
	if name == "-" {
		return NewFile("stdin", os.Stdin)
	}
	opened, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	f, err := NewFile(name, opened)
	if err != nil {
		_ = opened.Close()
		return nil, err
	}
	f.opened = opened
	return f, nil
}

// NewFile is OpenFile for a stream, which stays the caller's to close.
func NewFile(name string, stream io.Reader) (f *File, err error) {
	raw := bufio.NewReaderSize(stream, 256<<10)
	f = &File{Reader: raw, Name: name}
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		if f.Reader, err = gzip.NewReader(raw); err != nil {
			return nil, fmt.Errorf("%s: %w; pack it again", f.Name, err)
		}
	}
	f.Reader = transform.NewReader(f.Reader, unicode.BOMOverride(transform.Nop))
	return f, nil
}

// Close leaves stdin open.
func (f *File) Close() {
	if f.opened != nil {
		_ = f.opened.Close()
	}
}
