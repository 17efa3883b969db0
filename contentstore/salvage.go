package contentstore

import (
	"errors"
	"io"
	"iter"

	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// A span is the bytes of a file from start up to end.
type span struct{ start, end int64 }

// unclaimed yields the spans of a file that no entry claims.
func (l *loader) unclaimed(n int) iter.Seq[span] {
	return func(yield func(span) bool) {
		for gap := range l.space.gapsIn(n) {
			if gap.end = min(gap.end, l.sizes[n]); gap.start < gap.end && !yield(gap) {
				return
			}
		}
	}
}

// A walker finds the data in spans of a file, which come in rising order.
type walker struct {
	file device.File
	last span // The extent that was found last.
	err  error
}

func (w *walker) dataIn(s span) iter.Seq[span] {
	return func(yield func(span) bool) {
		for s.start < s.end && w.err == nil {
			if s.start >= w.last.end {
				w.last.start, w.last.end, w.err = w.file.NextData(s.start)
			} else if data := (span{max(s.start, w.last.start), min(s.end, w.last.end)}); data.start >= data.end || !yield(data) {
				return
			} else {
				s.start = data.end
			}
		}
	}
}

func (w *walker) fault() error {
	if errors.Is(w.err, io.EOF) {
		return nil
	}
	return w.err
}

// salvage looks for records wherever the files hold data that the index does not
// account for. With no index at all, that rebuilds it. The gaps between cells are
// many and nearly always empty, so they are read only in a thorough search.
func (l *loader) salvage(thorough bool) (err error) {
	buffer := make([]byte, ccn.ChunkSize+blockSize)
	for n, file := range l.files.all() {
		w := &walker{file: file}
		for gap := range l.unclaimed(n) {
			if n > 0 {
				l.salvageSlots(w, n, gap, buffer)
			} else if thorough || roundUp(gap.start, blockSize)+blockSize <= gap.end || gap.end == l.sizes[0] {
				l.salvageCells(w, gap, buffer, thorough)
			}
		}
		err = errors.Join(err, w.fault())
	}
	return err
}

func (l *loader) salvageSlots(w *walker, n int, gap span, buffer []byte) {
	for data := range w.dataIn(gap) {
		for start := data.start / slotStride * slotStride; start < data.end; start += slotStride {
			slot := uint32(int64(n-1)*slotsPerFile+start/slotStride) + 1
			// The label is nearly always in the last block. Some file systems report
			// more data than was written, and then every block has to be tried.
			end := min(data.end, start+int64(len(buffer))) / blockSize * blockSize
			for _, from := range []int64{end - blockSize, max(start, data.start)} {
				if from < start || from >= end {
					break
				}
				got, _ := w.file.ReadAt(buffer[:end-from], from)
				if l.findLabels(buffer[:got], from, blockSize, func(r *record, end int64) bool {
					r.at.start = slot
					return !r.at.inCell() && start+r.at.length() == end
				}) {
					break
				}
			}
		}
	}
}

func (l *loader) salvageCells(w *walker, gap span, buffer []byte, thorough bool) {
	for data := range w.dataIn(gap) {
		if !thorough && data.end-data.start < blockSize && gap.end != l.sizes[0] {
			continue // The edge of a block that other cells are in.
		}
		for from := data.start / unitSize * unitSize; from < data.end; from += int64(len(buffer)) {
			got, _ := w.file.ReadAt(buffer[:min(int64(len(buffer)), data.end-from)], from)
			l.findLabels(buffer[:got], from, unitSize, func(r *record, end int64) bool {
				start := end - r.at.length()
				r.at.start = uint32(start/unitSize) + 1
				// The start of an old record may have been written over.
				return r.at.inCell() && start >= gap.start && l.files.verify(*r) == nil
			})
		}
	}
}

// findLabels adopts the records whose labels end at multiples of step in b, which
// was read at an offset, if locate can place them.
func (l *loader) findLabels(b []byte, offset int64, step int, locate func(r *record, end int64) bool) (found bool) {
	for end := step; end <= len(b); end += step {
		if r, _, ok := parseLabel(l.files.secret, b[:end]); ok && locate(&r, offset+int64(end)) {
			l.adopt(entry{record: r})
			l.Found++
			found = true
		}
	}
	return found
}
