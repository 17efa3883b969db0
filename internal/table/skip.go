package table

// mostListed limits the errors that Skipped keeps.
const mostListed = 5

// Skipped counts the lines that a Reader did not give as rows.
type Skipped struct {
	Bad     int     // Those that could not be read.
	First   []error // Why, for the first few rows.
	Ignored int     // Those that their layout has no use for.
}

// SkipBad makes Next go on past a row that it cannot read, or that its caller Fails.
// A damaged file still ends the reading, and so does a doubt about all of its rows.
func (r *Reader) SkipBad() { r.skipBad = true }

// Skipped returns the count so far.
func (r *Reader) Skipped() Skipped { return r.skipped }

// halt is Fail for a fault that no skipping can get past.
func (r *Reader) halt(format string, args ...any) {
	r.err, r.skipBad = r.Errorf(format, args...), false
}

// goesOn reports whether there is no error, or none once a bad row is skipped.
func (r *Reader) goesOn() bool {
	if r.err != nil && r.skipBad {
		r.skipped.Bad += r.records.line - r.records.first + 1 // An open quote takes later lines with it.
		if len(r.skipped.First) < mostListed {
			r.skipped.First = append(r.skipped.First, r.err)
		}
		r.err = nil
	}
	return r.err == nil
}
