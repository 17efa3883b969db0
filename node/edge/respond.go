package edge

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// respond sends the header and the parts of the body that the request selected.
func (b *body) respond(status int, parts []httpcache.Range, now time.Time) error {
	defer b.close()
	x, head := b.x, b.head
	own := x.ownFields
	if b.text == nil { // Whoever makes a text of our own has begun its fields.
		cors, err := b.edge.originsCORS(x, head)
		if err != nil {
			return err
		}
		own, x.shared = b.edge.appendCORS(own[:0], x, cors), head
	}
	own = b.edge.appendStatus(own, x, head, now)
	if head.Status == http.StatusOK {
		own = append(own, "Accept-Ranges: bytes\r\n"...)
	}
	x.ownFields = own

	switch {
	case len(parts) == 0:
		b.beginEmpty(status)
		return nil
	case len(parts) > 1:
		return b.sendMultipart(parts)
	case status == http.StatusPartialContent:
		x.ownFields = append(httpcache.AppendContentRange(append(own, "Content-Range: "...), parts[0], head.Length), "\r\n"...)
		x.Begin(status, parts[0].Length(), head.Header, x.ownFields)
	default:
		x.Begin(status, head.Length, head.Header, own)
	}
	if x.Method == http.MethodHead || bodiless(status) {
		return nil
	}
	return b.send(parts[0])
}

// respondWithPartOfArriving answers a range of a body whose length is not known
// yet. That can be done once the range's last byte is there, or the body has ended.
func (b *body) respondWithPartOfArriving() error {
	const furthest = 32 * ccn.ChunkSize
	defer b.close()
	part, bounded := b.x.query.Bounded(b.head.Header)
	if !bounded || part.End > furthest {
		return &ccn.Return{Reason: ccn.Unshareable} // Only the origin can say where it lies.
	}
	for number := part.Start / ccn.ChunkSize; b.head.Length == ccn.UnknownLength; number++ {
		if err := b.turnTo(number, ccn.Chunks(part.End)); err != nil {
			return err
		}
		needed := int(min(part.End-number*ccn.ChunkSize, ccn.ChunkSize))
		n, complete, err := b.current.Await(needed - 1)
		switch {
		case err != nil:
			return ccn.AsReturn(err, ccn.Broken)
		case b.measured != nil:
			b.head = b.measured
		case complete && n < ccn.ChunkSize:
			ended := *b.head
			ended.Length, b.head = number*ccn.ChunkSize+int64(n), &ended
		case number*ccn.ChunkSize+int64(needed) == part.End:
			return b.respond(http.StatusPartialContent, append(b.x.parts[:0], part), time.Now())
		}
	}
	status, parts := b.x.query.Select(b.head, b.x.parts[:0])
	return b.respond(status, parts, time.Now())
}

func bodiless(status int) bool {
	return status == http.StatusNoContent || status == http.StatusNotModified
}

// beginEmpty answers a request whose conditions or ranges select nothing.
func (b *body) beginEmpty(status int) {
	x, fields := b.x, b.head.Header
	if status == http.StatusNotModified {
		x.Begin(status, ccn.UnknownLength, fields, x.ownFields)
		return
	}
	// An error must not look like the object to a cache further on.
	fields = fields.Without("Content-Type", "Content-Encoding", "Cache-Control", "Expires", "ETag", "Last-Modified")
	if status == http.StatusRequestedRangeNotSatisfiable {
		fields = fields.With("Content-Range", "bytes */"+strconv.FormatInt(b.head.Length, 10))
	}
	x.Begin(status, 0, fields, x.ownFields)
}

// sendMultipart answers a request for several ranges (RFC 9110, section 14.6).
func (b *body) sendMultipart(parts []httpcache.Range) error {
	x, boundary := b.x, rand.Text()
	partFields := b.head.Header.Filter(func(name string) bool { return ccn.SameName(name, "Content-Type") })
	before, after := make([][]byte, len(parts)), fmt.Appendf(nil, "\r\n--%s--\r\n", boundary)
	length := int64(len(after))
	for i, part := range parts {
		before[i] = fmt.Appendf(nil, "\r\n--%s\r\n%sContent-Range: %s\r\n\r\n", boundary, partFields, httpcache.AppendContentRange(nil, part, b.head.Length))
		length += int64(len(before[i])) + part.Length()
	}
	fields := b.head.Header.Without("Content-Type").With("Content-Type", "multipart/byteranges; boundary="+boundary)
	x.Begin(http.StatusPartialContent, length, fields, x.ownFields)
	if x.Method == http.MethodHead {
		return nil
	}
	for i, part := range parts {
		if _, err := x.Write(before[i]); err != nil {
			return err
		}
		if err := b.send(part); err != nil {
			return err
		}
	}
	_, err := x.Write(after)
	return err
}
