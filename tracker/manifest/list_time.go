package manifest

import (
	"fmt"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A segment is a place in a Representation.
type segment struct {
	number, time uint64  // For $Number$ and $Time$.
	start        float64 // In seconds from the start of the Period.
}

// A run is count segments of one duration, as an S element gives them.
type run struct{ number, time, duration, count uint64 }

// segments yields at most limit segments of a Representation. It counts them
// first, so that too many are refused before any is made.
func (d *dashLister) segments(a addressing, limit uint64) iter.Seq[segment] {
	scale := float64(max(d.number(d.value(a, "timescale"), 1), 1))
	offset := d.number(d.value(a, "presentationTimeOffset"), 0)
	last := d.number(d.value(a, "endNumber"), math.MaxUint64)
	first := run{number: d.number(d.value(a, "startNumber"), 1)}
	end := d.length * scale // In ticks after the offset.

	var runs []run
	if timeline := a.child("SegmentTimeline"); timeline != nil {
		runs = d.readTimeline(timeline[0], first, offset, end)
	} else if first.time, first.duration = offset, d.number(d.value(a, "duration"), 0); first.duration > 0 {
		first.count = fitting(end, first.duration)
		if math.IsNaN(end) && min(last, limit) != math.MaxUint64 {
			first.count = math.MaxUint64
		}
		runs = []run{first}
	} else {
		first.count = 1
		runs = []run{first}
	}
	var total uint64
	for i := range runs {
		r := &runs[i]
		if r.count = min(r.count, limit-total); r.number > last {
			r.count = 0
		} else if r.count > last-r.number {
			r.count = last - r.number + 1
		}
		total += r.count
	}
	return func(yield func(segment) bool) {
		if !d.expect(total) {
			return
		}
		for _, r := range runs {
			for i := range r.count {
				time := r.time + i*r.duration
				if d.failure != nil || !yield(segment{r.number + i, time, float64(int64(time-offset)) / scale}) {
					return
				}
			}
		}
	}
}

// readTimeline starts from the number in next. The Period ends end ticks after offset.
func (d *dashLister) readTimeline(timeline *element, next run, offset uint64, end float64) (runs []run) {
	for i, s := range timeline.children {
		if s.name != "S" || !d.spend(len(s.attrs)) {
			continue
		}
		r := run{d.number(d.doc.get(s, "n"), next.number), d.number(d.doc.get(s, "t"), next.time), d.number(d.doc.get(s, "d"), 0), 1}
		if repeat := d.doc.get(s, "r"); !strings.HasPrefix(repeat, "-") {
			r.count += min(d.number(repeat, 0), math.MaxInt64)
		} else if r.duration > 0 {
			room := end - float64(int64(r.time-offset))
			if after := timeline.children[i+1:]; len(after) > 0 && after[0].has("t") {
				room = float64(int64(d.number(d.doc.get(after[0], "t"), 0) - r.time))
			}
			r.count = max(fitting(room, r.duration), 1)
		}
		runs, next = append(runs, r), run{number: r.number + r.count, time: r.time + r.count*r.duration}
	}
	return runs
}

// fitting returns how many segments it takes to fill room; none if that is unknown.
func fitting(room float64, duration uint64) uint64 {
	if !(room > 0) {
		return 0
	}
	const rounding = 1e-7 // Of decimal seconds, which must not add a segment.
	return uint64(min(math.Ceil(room/float64(duration)-rounding), 1<<62))
}

// number reads an unsigned attribute. Some packagers write one as "2.0".
func (d *dashLister) number(text string, missing uint64) uint64 {
	if text == "" {
		return missing
	}
	whole, fraction := cutBefore(text, '.')
	n, err := strconv.ParseUint(whole, 10, 64)
	if err != nil || strings.Trim(fraction, ".0") != "" {
		d.fail(fmt.Errorf("%.40q in a segment's timing is no whole number", text))
	}
	return n
}

// lengths returns the seconds that each Period lasts, or NaN.
func (d *dashLister) lengths(periods []*element) []float64 {
	lengths := make([]float64, len(periods))
	var start float64
	for i, p := range periods {
		if given := d.seconds(p, "start"); !math.IsNaN(given) {
			start = given
		}
		if lengths[i] = d.seconds(p, "duration"); math.IsNaN(lengths[i]) {
			if i+1 < len(periods) {
				lengths[i] = d.seconds(periods[i+1], "start") - start
			} else {
				lengths[i] = d.seconds(d.doc.root, "mediaPresentationDuration") - start
			}
		}
		start += lengths[i]
	}
	return lengths
}

var (
	xsDuration = regexp.MustCompile(strings.ReplaceAll(`^P(?:#Y)?(?:#M)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", `(\d+\.?\d*|\.\d+)`))
	xsUnits    = []float64{365 * 86400, 30 * 86400, 86400, 3600, 60, 1}
)

// seconds reads an attribute such as "PT1M30.5S"; NaN if e has none.
func (d *dashLister) seconds(e *element, name string) (sum float64) {
	text := d.doc.get(e, name)
	parts := xsDuration.FindStringSubmatch(text)
	if parts == nil {
		if text != "" && d.failure == nil {
			d.fail(fmt.Errorf("line %d: %s=%.40q is no duration; write one as in PT1M30S", lineAt(d.doc.src, e.start), name, text))
		}
		return math.NaN()
	}
	for i, unit := range xsUnits {
		n, _ := strconv.ParseFloat(parts[i+1], 64)
		sum += n * unit
	}
	return sum
}
