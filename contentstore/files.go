package contentstore

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// leastDirect is the smallest chunk that is written past the page cache. Smaller
// writes gain more from being gathered there.
const leastDirect = 256 << 10

// files reads and writes the records of one volume.
type files struct {
	device device.Device
	secret uint64
	index  *dataFile
	open   atomic.Pointer[[]*dataFile] // By the numbers that place.where gives.
	added  atomic.Bool                 // The list of files needs a sync.
}

type dataFile struct {
	device.File
	dirty atomic.Bool
}

func fileName(n int) string {
	if n == 0 {
		return "cells"
	}
	return fmt.Sprintf("slots-%04d", n)
}

func (f *files) all() []*dataFile {
	if open := f.open.Load(); open != nil {
		return *open
	}
	return nil
}

// of returns the file of a record that has been written, and its offset there.
func (f *files) of(at place) (*dataFile, int64) {
	n, offset := at.where()
	return f.all()[n], offset
}

// ensure opens the files up to number n. Only the writer calls it.
func (f *files) ensure(n int) error {
	for len(f.all()) <= n {
		file, err := f.device.Open(fileName(len(f.all())))
		if err != nil {
			return err
		}
		if len(f.all()) > 0 { // Cells are checked at every read.
			file.Watch()
		}
		f.open.Store(new(append(f.all(), &dataFile{File: file})))
		f.added.Store(true)
	}
	return nil
}

func (f *files) write(r record, payload []byte, sum uint64, direct bool) error {
	n, _ := r.at.where()
	if err := f.ensure(n); err != nil {
		return err
	}
	file, offset := f.of(r.at)
	defer file.dirty.Store(true)
	if direct {
		return file.WriteDirect(offset, payload, r.trailer(f.secret, sum))
	}
	return file.WriteAt(offset, payload, r.trailer(f.secret, sum))
}

// read returns a record's payload, if it is the one expected and is unharmed.
func (f *files) read(r record) ([]byte, error) {
	b := make([]byte, r.at.length())
	if err := f.readAt(b, r.at, 0); err != nil {
		return nil, err
	}
	return b[:r.at.size], f.judge(r, b, xxh3.Hash(b[:r.at.size]))
}

// readCached is read, if that needs no waiting for the device.
func (f *files) readCached(r record) (payload []byte, cached bool, err error) {
	b := make([]byte, r.at.length())
	if file, offset := f.of(r.at); !file.ReadCached(b, offset) {
		return nil, false, nil
	}
	return b[:r.at.size], true, f.judge(r, b, xxh3.Hash(b[:r.at.size]))
}

// verify is read for a record that is too large to be worth keeping in memory.
func (f *files) verify(r record) error {
	borrowed := chunk.Borrow(int(min(r.at.length(), 256<<10)))
	defer borrowed.Return()
	scratch := borrowed.Bytes()
	if file, offset := f.of(r.at); r.at.length() > int64(len(scratch)) {
		file.Prefetch(offset, r.at.length())
	}
	sum := xxh3.New()
	var part []byte
	for done := int64(0); done < r.at.length(); done += int64(len(part)) {
		part = scratch[:min(int64(len(scratch)), r.at.length()-done)]
		if err := f.readAt(part, r.at, done); err != nil {
			return err
		}
		_, _ = sum.Write(part[:min(int64(len(part)), max(0, int64(r.at.size)-done))])
	}
	return f.judge(r, part, sum.Sum64())
}

func (f *files) readAt(p []byte, at place, skip int64) error {
	file, offset := f.of(at)
	_, err := file.ReadAt(p, offset+skip)
	if errors.Is(err, io.EOF) {
		return errMissing // The file was cut short.
	}
	return err
}

// judge compares the label at the end of b with what was expected and read.
func (f *files) judge(want record, b []byte, sum uint64) error {
	got, stated, ok := parseLabel(f.secret, b)
	switch got.at.start = want.at.start; {
	case !ok || got != want:
		return errMissing
	case stated != sum:
		return errDamaged
	}
	return nil
}

// sync makes all that was written durable.
func (f *files) sync() (err error) {
	for _, file := range append(f.all()[:len(f.all()):len(f.all())], f.index) {
		if file.dirty.Swap(false) {
			err = errors.Join(err, file.Sync())
		}
	}
	if f.added.Swap(false) {
		err = errors.Join(err, f.device.Sync())
	}
	return err
}

func (f *files) close() {
	f.closeFiles()
	_ = f.device.Close()
}

func (f *files) closeFiles() {
	for _, file := range f.all() {
		_ = file.Close()
	}
	if f.index != nil {
		_ = f.index.Close()
	}
}
