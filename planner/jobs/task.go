package jobs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
)

// A Task is one run of a step on some blobs.
type Task struct {
	Step     steps.Name     `json:"step"`
	Settings steps.Settings `json:"settings"`
	Input    []Blob         `json:"input,omitempty"`
	Part     string         `json:"part,omitempty"` // In place of Input.
	Side     []Blob         `json:"side,omitempty"`
	Outputs  int            `json:"outputs"` // Among which its lines are dealt by their keys.
}

// A Folder holds blobs as files.
type Folder string

// Path returns that of a blob, which lies in the folder whatever its name.
func (f Folder) Path(name string) string {
	return filepath.Join(string(f), url.QueryEscape(name)+".s2")
}

// An Opener returns a blob as it is stored.
type Opener func(Blob) (io.ReadCloser, error)

// Open is an Opener.
func (f Folder) Open(b Blob) (io.ReadCloser, error) { return os.Open(f.Path(b.Name)) }

// A StorageError says that blobs could not be read or written. Another try may work.
type StorageError struct{ error }

// Run runs a task whose blobs are in a folder, and leaves its own there under a name.
func (t *Task) Run(ctx context.Context, dir Folder, name string, progress func(share float64)) (_ *Outcome, err error) {
	step, err := steps.Named(t.Step)
	if err != nil {
		return nil, err
	} else if t.Outputs < 1 || t.Outputs > mostReduces {
		return nil, fmt.Errorf("a task cannot have %d outputs", t.Outputs)
	}
	in, side := Read(t.Input, dir.Open), Read(t.Side, dir.Open)
	defer func() {
		if fault := cmp.Or(in.Close(), side.Close()); fault != nil {
			err = StorageError{fault}
		}
	}()
	call := &steps.Call{Settings: t.Settings, In: in, Progress: progress, Side: func() (*table.File, error) { return table.NewFile("the input", side) }}
	if t.Part != "" {
		call.In = strings.NewReader(t.Part)
	} else if size := Size(t.Input); t.Step != steps.Place {
		in.progress = func(read int64) { progress(0.7 * float64(read) / float64(size)) } // Steps write when they have read.
	}
	outcome, out := &Outcome{Name: name, Bytes: make([]int64, t.Outputs), Stored: make([]int64, t.Outputs)}, &dealer{}
	for i := range t.Outputs {
		out.parts = append(out.parts, &part{path: dir.Path(outcome.Blob(i).Name)})
	}
	err = step.Run(ctx, call, out)
	for i, p := range out.parts {
		if outcome.Stored[i] = p.close(); p.err != nil {
			err = StorageError{p.err}
		}
		outcome.Bytes[i] = p.bytes
	}
	outcome.Counters = call.Counters
	return outcome, err
}

// A Reader gives the bytes of some blobs, one after the other.
type Reader struct {
	left     []Blob
	open     Opener
	stored   io.ReadCloser
	plain    *s2.Reader
	read     int64
	end      int64 // Of the present blob.
	progress func(read int64)
	fault    error
}

// Read returns a Reader.
func Read(blobs []Blob, open Opener) *Reader {
	return &Reader{left: blobs, open: open, plain: s2.NewReader(nil), progress: func(int64) {}}
}

func (r *Reader) Read(b []byte) (n int, err error) {
	for n == 0 && r.fault == nil {
		if r.stored == nil && len(r.left) == 0 {
			return 0, io.EOF
		} else if r.stored == nil {
			r.stored, r.fault = r.open(r.left[0])
			r.end, r.left = r.end+r.left[0].Bytes, r.left[1:]
			r.plain.Reset(r.stored)
			continue
		}
		n, r.fault = r.plain.Read(b)
		if r.read += int64(n); r.read > r.end || errors.Is(r.fault, io.EOF) && r.read < r.end {
			r.fault = errors.New("a job's data is not as long as it was when it was stored")
		} else if errors.Is(r.fault, io.EOF) {
			r.fault, r.stored = r.stored.Close(), nil
		}
	}
	r.progress(r.read)
	return n, r.fault
}

// Close returns the first fault.
func (r *Reader) Close() error {
	if r.stored != nil && r.fault == nil {
		return r.stored.Close()
	}
	return r.fault
}

// A dealer deals lines among parts by their keys, which it hashes much as Hadoop does:
// keys that are neighbouring digits get parts of their own.
type dealer struct {
	parts []*part
	key   []byte // The start of a line, until it is known where that goes.
	to    *part
}

func (d *dealer) Write(b []byte) (int, error) {
	if len(d.parts) == 1 {
		return len(b), d.parts[0].write(b)
	}
	for line := range bytes.Lines(b) {
		if d.to == nil {
			end := bytes.IndexAny(line, "\t\n")
			if end < 0 {
				d.key = append(d.key, line...)
				break
			}
			var hash uint32
			for _, c := range append(d.key, line[:end]...) {
				hash = 31*hash + uint32(c)
			}
			d.to = d.parts[hash%uint32(len(d.parts))]
		}
		if err := cmp.Or(d.to.write(d.key), d.to.write(line)); err != nil {
			return 0, err
		} else if d.key = d.key[:0]; line[len(line)-1] == '\n' {
			d.to = nil
		}
	}
	return len(b), nil
}

// A part is a blob's file, which is made when it gets its first byte.
type part struct {
	path   string
	file   *os.File
	packer *s2.Writer
	bytes  int64
	err    error
}

func (p *part) write(b []byte) error {
	if p.file == nil && len(b) > 0 && p.err == nil {
		p.file, p.err = os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		p.packer = s2.NewWriter(p.file, s2.WriterConcurrency(1))
	}
	if p.bytes += int64(len(b)); len(b) > 0 && p.err == nil {
		_, p.err = p.packer.Write(b)
	}
	return p.err
}

func (p *part) close() (stored int64) {
	if p.file != nil {
		p.err = cmp.Or(p.err, p.packer.Close())
		stored, _ = p.file.Seek(0, io.SeekCurrent)
		p.err = cmp.Or(p.err, p.file.Close())
	}
	return stored
}
