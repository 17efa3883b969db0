package ccn

import (
	"cmp"
	"math"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// MaxVary limits the request fields by which a shared object can vary.
	MaxVary = 16
	// MaxAge is the greatest age and lifetime (RFC 9111, section 1.2.2).
	MaxAge = (1 << 31) * time.Second

	// MaxSiteSize limits the Origin field of a shared fetch.
	MaxSiteSize = 512

	maxRoute  = 255
	maxDetail = 512
)

// AppendHead encodes a head. Clocks differ between nodes, so what is written is
// its age at now.
func AppendHead(dst []byte, h *Head, now time.Time) []byte {
	e := encoder(dst)
	e.number(1, uint64(h.Status))
	e.text(2, string(h.Header))
	e.version(3, h.Version)
	e.number(4, uint64(h.Length+1))
	e.number(5, uint64(min(h.Age(now), MaxAge)))
	e.number(6, uint64(h.Lifetime))
	e.texts(7, h.Vary)
	e.text(8, string(h.Variant))
	e.number(9, h.Purge)
	e.number(10, uint64(h.StaleWhileRevalidate))
	e.number(11, uint64(h.StaleIfError))
	e.number(12, uint64(h.Live))
	e.text(13, string(h.CORS))
	e.text(14, h.Site)
	e.flag(15, h.BySite)
	e.number(16, h.Source)
	return e
}

// ParseHead decodes a head that was encoded at now.
func ParseHead(b []byte, now time.Time) (*Head, error) {
	h := &Head{Length: UnknownLength, Born: now}
	d := decoder{rest: b}
	for d.next() {
		switch d.field {
		case 1:
			h.Status = int(d.atMost(999))
		case 2:
			h.Header = d.header()
		case 3:
			h.Version = d.version()
		case 4:
			h.Length = d.atMost(math.MaxInt64) - 1
		case 5:
			h.Born = now.Add(-d.duration())
		case 6:
			h.Lifetime = d.duration()
		case 7:
			h.Vary = d.listed(h.Vary, MaxVary)
		case 8:
			h.Variant = d.header()
		case 9:
			h.Purge = d.value
		case 10:
			h.StaleWhileRevalidate = d.duration()
		case 11:
			h.StaleIfError = d.duration()
		case 12:
			h.Live = d.duration()
		case 13:
			h.CORS = d.header()
		case 14:
			h.Site = d.text(MaxSiteSize)
		case 15:
			h.BySite = d.value != 0
		case 16:
			h.Source = d.value
		}
	}
	if h.Status < 200 {
		d.fail("status %d is no final status", h.Status)
	}
	return h, d.err
}

func (d *decoder) duration() time.Duration { return time.Duration(d.atMost(int64(MaxAge))) }

func (d *decoder) head(now time.Time) *Head {
	h, err := ParseHead(d.data, now)
	if err != nil {
		d.err = err
	}
	return h
}

func appendInterest(dst []byte, in *Interest, now time.Time) []byte {
	e := encoder(dst)
	e.text(1, string(in.Name))
	e.number(2, uint64(in.Chunk))
	e.number(3, uint64(in.Until))
	e.version(4, in.Version)
	if in.Held != nil {
		e.bytes(5, AppendHead(nil, in.Held, now))
	}
	e.number(6, uint64(in.MaxAge))
	e.number(7, in.Purge)
	e.text(8, string(in.Header))
	e.texts(9, in.Vary)
	e.text(10, in.Method)
	e.bytes(11, in.Body)
	e.number(12, uint64(in.Leg))
	e.texts(13, in.Route)
	e.flag(14, in.Detour)
	e.number(15, uint64(in.HopLimit))
	e.number(16, uint64(in.Lifetime))
	e.number(17, in.RequestID)
	e.floats(18, in.Field)
	e.flag(19, in.Brief)
	e.flag(20, in.PeersOnly)
	e.text(21, in.Query)
	return e
}

func parseInterest(b []byte, now time.Time) (*Interest, error) {
	in := &Interest{}
	d := decoder{rest: b}
	for d.next() {
		switch d.field {
		case 1:
			in.Name = Name(d.text(MaxNameSize))
		case 2:
			in.Chunk = d.atMost(ToEnd - 1)
		case 3:
			in.Until = d.atMost(ToEnd)
		case 4:
			in.Version = d.version()
		case 5:
			in.Held = d.head(now)
		case 6:
			in.MaxAge = d.duration()
		case 7:
			in.Purge = d.value
		case 8:
			in.Header = d.header()
		case 9:
			in.Vary = d.listed(in.Vary, MaxVary)
		case 10:
			in.Method = string(d.data)
		case 11:
			in.Body = []byte(d.text(MaxPassBody))
		case 12:
			in.Leg = Leg(d.atMost(int64(Legs - 1)))
		case 13:
			in.Route = d.listed(in.Route, maxRoute)
		case 14:
			in.Detour = d.value != 0
		case 15:
			in.HopLimit = int(d.atMost(maxRoute))
		case 16:
			in.Lifetime = time.Duration(d.atMost(int64(MaxLifetime)))
		case 17:
			in.RequestID = d.value
		case 18:
			in.Field = d.floats()
		case 19:
			in.Brief = d.value != 0
		case 20:
			in.PeersOnly = d.value != 0
		case 21:
			in.Query = d.text(MaxNameSize)
		}
	}
	switch err := in.Name.Check(); {
	case err != nil:
		d.fail("%v", err)
	case in.Leg == LegNone || in.IsPass() != (in.Leg == LegPass):
		d.fail("the Interest is on the wrong leg (%s)", in.Leg)
	case in.IsPass() && !httpguts.ValidHeaderFieldName(in.Method):
		d.fail("the method is no token")
	case !in.IsPass() && in.Until <= in.Chunk:
		d.fail("chunk %d is not before %d", in.Chunk, in.Until)
	}
	return in, d.err
}

func appendData(dst []byte, data *Data, now time.Time) []byte {
	e := encoder(dst)
	e.bytes(1, AppendHead(nil, data.Head, now))
	e.flag(2, data.Unchanged)
	e.flag(3, data.Unshared)
	e.number(4, uint64(math.Float32bits(data.RepProb)))
	e.flag(5, data.FromOrigin)
	e.number(6, uint64(data.Hops))
	e.floats(7, data.Field)
	e.flag(8, data.Stale)
	for _, hop := range data.Trail {
		var h encoder
		h.text(1, hop.Node)
		h.text(2, hop.Outcome)
		h.number(3, uint64(hop.Took))
		e.bytes(9, h)
	}
	return e
}

func parseData(b []byte, now time.Time) (*Data, error) {
	data := &Data{}
	d := decoder{rest: b}
	for d.next() {
		switch d.field {
		case 1:
			data.Head = d.head(now)
		case 2:
			data.Unchanged = d.value != 0
		case 3:
			data.Unshared = d.value != 0
		case 4:
			// Up to 1.0, the order of the bits is the order of the numbers.
			data.RepProb = math.Float32frombits(uint32(d.atMost(int64(math.Float32bits(1)))))
		case 5:
			data.FromOrigin = d.value != 0
		case 6:
			data.Hops = int(d.atMost(maxRoute))
		case 7:
			data.Field = d.floats()
		case 8:
			data.Stale = d.value != 0
		case 9:
			data.Trail = append(data.Trail[:min(len(data.Trail), maxRoute)], d.hop())
		}
	}
	switch {
	case data.Head == nil:
		d.fail("Data has no head")
	case data.Unshared && data.Unchanged:
		d.fail("Data is both unshared and unchanged")
	case !data.Unshared && (data.Head.Version.IsZero() || data.Head.Length > MaxObjectSize):
		d.fail("shared Data has no version, or too long a body")
	}
	return data, d.err
}

func (d *decoder) hop() (hop Hop) {
	inner := decoder{rest: d.data}
	for inner.next() {
		switch inner.field {
		case 1:
			hop.Node = inner.text(maxDetail)
		case 2:
			hop.Outcome = inner.text(maxDetail)
		case 3:
			hop.Took = inner.duration()
		}
	}
	d.err = cmp.Or(d.err, inner.err)
	return hop
}

func appendReturn(dst []byte, r *Return) []byte {
	e := encoder(dst)
	e.number(1, uint64(r.Reason))
	e.text(2, r.At)
	e.text(3, r.Detail[:min(len(r.Detail), maxDetail)])
	return e
}

// parseReturn yields the Return that was sent, or one that says it was malformed.
func parseReturn(b []byte) error {
	r := &Return{}
	d := decoder{rest: b}
	for d.next() {
		switch d.field {
		case 1:
			r.Reason = Reason(d.atMost(math.MaxUint8))
		case 2:
			r.At = d.text(maxDetail)
		case 3:
			r.Detail = d.text(maxDetail)
		}
	}
	if r.Reason == NoReason {
		d.fail("the Return has no reason")
	}
	if d.err != nil {
		return d.err
	}
	return r
}
