package accesslog

import (
	"bytes"
	"net/netip"
	"strings"
	"time"
)

const viewerField = `"viewer":"`

// A Query picks the lines of one node that were under way in a span of time, and
// have all that it gives of Viewer, Session and ID.
type Query struct {
	Viewer  netip.Prefix `json:"viewer,omitzero"`
	Session string       `json:"session,omitempty"`
	ID      string       `json:"id,omitempty"`
	From    time.Time    `json:"from"`
	Until   time.Time    `json:"until"`

	// Slow is the time to the header from which a response counts as slow.
	Slow time.Duration `json:"slow_ns"`
	// Problems lists only the lines that show one. All are counted.
	Problems bool `json:"problems,omitempty"`
	// The earliest lines are listed, up to these limits.
	MostLines int `json:"most_lines"`
	MostBytes int `json:"most_bytes"`
}

// needle returns bytes that every line has which the query picks.
func (q *Query) needle() []byte {
	switch address := q.Viewer.Addr(); {
	case q.ID != "":
		return []byte(q.ID)
	case q.Session != "": // As far as JSON has only one way to spell it.
		escapable := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }
		return []byte(`sid":"` + q.Session[:strings.IndexFunc(q.Session+`"`, escapable)])
	case q.Viewer.IsSingleIP():
		return []byte(viewerField[1:] + address.String())
	case address.Is4():
		return []byte(viewerField[1:] + strings.Join(strings.SplitAfter(address.String(), ".")[:q.Viewer.Bits()/8], ""))
	}
	return []byte(viewerField[1:])
}

// mayPick judges a line by what can be seen without parsing it.
func (q *Query) mayPick(text []byte) bool {
	if t, stamped := stampOf(text); stamped && t.Before(q.From) {
		return false
	} else if !q.Viewer.IsValid() {
		return true
	}
	_, rest, _ := bytes.Cut(text, []byte(viewerField)) // It comes before all that viewers write.
	viewer, _, _ := bytes.Cut(rest, []byte{'"'})
	address, err := netip.ParseAddr(string(viewer))
	return err == nil && q.Viewer.Contains(address.WithZone(""))
}

// picks judges a line that mayPick has let through.
func (q *Query) picks(l *Line) bool {
	return (q.ID == "" || l.ID == q.ID) && (q.Session == "" || l.Session == q.Session) && !l.Time.Before(q.From) && l.Began().Before(q.Until)
}

// IsSlow reports whether a viewer waited long for a header.
func (q *Query) IsSlow(l *Line) bool { return !l.Interest && l.Header >= q.Slow }

func (q *Query) lists(l *Line) bool {
	return !q.Problems || l.Failed() || l.Error != "" || q.IsSlow(l) || l.Late() || l.Stalled
}
