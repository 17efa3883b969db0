package contentstore

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/chunk"
)

// files reads and writes the records of one volume.
type files struct {
	device device.Device
	secret uint64

	opening sync.Mutex
	open    atomic.Pointer[[]device.File] // By the numbers that place.where gives.
}

func fileName(n int) string {
	if n == 0 {
		return "cells"
	}
	return fmt.Sprintf("slots-%04d", n)
}

func (f *files) all() []device.File {
	if open := f.open.Load(); open != nil {
		return *open
	}
	return nil
}

// of returns the file of a record that has been written, and its offset there.
func (f *files) of(at place) (device.File, int64) {
	n, offset := at.where()
	return f.all()[n], offset
}

// ensure opens the files up to number n.
func (f *files) ensure(n int) error {
	if n < len(f.all()) {
		return nil
	}
	f.opening.Lock()
	defer f.opening.Unlock()
	for len(f.all()) <= n {
		file, err := f.device.Open(fileName(len(f.all())))
		if err != nil {
			return err
		}
		f.open.Store(new(append(f.all(), file)))
	}
	return nil
}

func (f *files) write(at place, tag uint64, number uint32, payload []byte) error {
	n, offset := at.where()
	if err := f.ensure(n); err != nil {
		return err
	}
	return f.all()[n].WriteAt(offset, payload, trailer(f.secret, tag, number, payload))
}

// read returns a record's payload, if it is the one expected and is unharmed.
func (f *files) read(at place, tag uint64, number uint32) ([]byte, error) {
	record := make([]byte, at.length())
	if err := f.readAt(record, at, 0); err != nil {
		return nil, err
	}
	payload := record[:at.size]
	return payload, f.judge(record, label{at.size, number, tag, xxh3.Hash(payload)})
}

// verify is read for a record that is too large to be worth keeping in memory.
func (f *files) verify(at place, tag uint64, number uint32) error {
	scratch, giveBack := chunk.Borrow(256 << 10)
	defer giveBack()
	sum := xxh3.New()
	for done := 0; done < int(at.size); done += len(scratch) {
		part := scratch[:min(len(scratch), int(at.size)-done)]
		if err := f.readAt(part, at, int64(done)); err != nil {
			return err
		}
		_, _ = sum.Write(part)
	}
	if err := f.readAt(scratch[:labelSize], at, at.length()-labelSize); err != nil {
		return err
	}
	return f.judge(scratch[:labelSize], label{at.size, number, tag, sum.Sum64()})
}

func (f *files) readAt(p []byte, at place, skip int64) error {
	file, offset := f.of(at)
	_, err := file.ReadAt(p, offset+skip)
	if errors.Is(err, io.EOF) {
		return errDamaged // The file was cut short.
	}
	return err
}

func (f *files) judge(record []byte, want label) error {
	if got, ok := labelOf(f.secret, record); !ok || got != want {
		return errDamaged
	}
	return nil
}

func (f *files) close() (err error) {
	for _, file := range f.all() {
		err = errors.Join(err, file.Close())
	}
	return err
}
