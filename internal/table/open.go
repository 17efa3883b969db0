package table

import (
	"bufio"
	"cmp"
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
func OpenFile(name string) (f *File, err error) {
	f = &File{Name: "stdin"}
	if name != "-" {
		if f.opened, err = os.Open(name); err != nil {
			return nil, err
		}
		f.Name = name
	}
	raw := bufio.NewReaderSize(cmp.Or(f.opened, os.Stdin), 256<<10)
	f.Reader = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		if f.Reader, err = gzip.NewReader(raw); err != nil {
			f.Close()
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
