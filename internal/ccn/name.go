// Package ccn is the vocabulary of the data plane: the names of objects and
// chunks, the packets that ask for and carry them, and their wire format.
package ccn

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	// ChunkSize is the size of every chunk of an object but the last, which is
	// shorter. It is part of the protocol.
	ChunkSize = 1 << 20
	// MaxObjectSize is the largest body that is cut into chunks.
	MaxObjectSize = 1 << 40
	// MaxNameSize limits a name, query included.
	MaxNameSize = 8 << 10
)

// A Name is "/service/path?query". Path and query keep the bytes that the
// viewer sent, so two different URLs never share a name.
type Name string

// ServicePrefix returns the prefix of all the names of a service.
func ServicePrefix(service string) string { return "/" + service + "/" }

// Split returns the service, and the path and query below its origin.
func (n Name) Split() (service, rest string) {
	service, rest, _ = strings.Cut(strings.TrimPrefix(string(n), "/"), "/")
	return service, rest
}

// A Probe asks what an origin allows a site to do with an object. Its answer is
// an empty object of its own, named as if the service's name ended in the Probe.
type Probe string

// The probes.
const (
	NoProbe        Probe = ""
	HeadProbe      Probe = "~head"
	PreflightProbe Probe = "~options"
)

// AppendProbing appends the name of a probe for n.
func (n Name) AppendProbing(dst []byte, p Probe) []byte {
	service, rest := n.Split()
	return append(append(append(append(append(dst, '/'), service...), p...), '/'), rest...)
}

// Service returns the service that a name belongs to, and what probe it is.
func (n Name) Service() (string, Probe) {
	service, _ := n.Split()
	if i := strings.IndexByte(service, '~'); i >= 0 {
		return service[:i], Probe(service[i:])
	}
	return service, NoProbe
}

// Folder returns the path up to and with its last slash.
func (n Name) Folder() string {
	path := n.Path()
	return path[:strings.LastIndexByte(path, '/')+1]
}

// Path returns the name without its query.
func (n Name) Path() string {
	path, _, _ := strings.Cut(string(n), "?")
	return path
}

// Rendition returns what the segments of one rendition have in common: the path
// without the last number of its file name. It is 0 for a path that has none.
func (n Name) Rendition() uint64 {
	path := n.Path()
	const digits = "0123456789"
	file := strings.LastIndexByte(path, '/') + 1
	if dot := strings.LastIndexByte(path, '.'); dot > file {
		path = path[:dot] // Or the 4 of ".m4s" would be the number.
	}
	end := strings.LastIndexAny(path, digits) + 1
	if end <= file {
		return 0
	}
	return xxh3.HashStringSeed(path[end:], xxh3.HashString(strings.TrimRight(path[:end], digits))) | 1
}

// Kind returns the Rendition of a segment, and for any other name a hash of its path.
func (n Name) Kind() uint64 {
	if rendition := n.Rendition(); rendition != 0 {
		return rendition
	}
	return xxh3.HashString(n.Path())
}

// HasExtension reports whether the path ends in ext, in any letter case.
func (n Name) HasExtension(ext string) bool {
	path := n.Path()
	return len(path) >= len(ext) && strings.EqualFold(path[len(path)-len(ext):], ext)
}

// The ways in which a name can be unfit to send to an origin.
var (
	ErrNameTooLong = errors.New("the URL is longer than 8 KiB")
	ErrNameSyntax  = errors.New("the URL holds a space, a control character or a fragment")
	ErrNameClimbs  = errors.New(`the path holds a ".." segment`)
)

// Check refuses a name that could reach outside its service at the origin.
func (n Name) Check() error {
	if len(n) > MaxNameSize {
		return ErrNameTooLong
	}
	if !strings.HasPrefix(string(n), "/") {
		return ErrNameSyntax
	}
	for i := range len(n) {
		if c := n[i]; c <= ' ' || c == 0x7f || c == '#' {
			return ErrNameSyntax
		}
	}
	if climbs(n.Path()) {
		return ErrNameClimbs
	}
	return nil
}

// climbs looks for ".." in every spelling that some origin would honour:
// escaped any number of times, beside a backslash, or before ";parameters".
func climbs(path string) bool {
	if strings.IndexByte(path, '%') < 0 && !strings.Contains(path, "..") {
		return false
	}
	dots := 0 // In the current segment; negative once it holds anything else.
	for i := 0; i < len(path); i++ {
		c := path[i]
		for c == '%' && i+2 < len(path) && isHex(path[i+1]) && isHex(path[i+2]) {
			c = unhex(path[i+1])<<4 | unhex(path[i+2])
			i += 2
		}
		switch {
		case c == '.' && dots >= 0:
			dots++
		case dots == 2 && (c == '/' || c == '\\' || c == ';' || c == 0):
			return true
		case c == '/' || c == '\\':
			dots = 0
		default:
			dots = -1
		}
	}
	return dots == 2
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }

func unhex(c byte) byte { return c&0xf + 9*(c>>6) }

// A Version tells the bodies of one name apart. Chunks of the same name and
// version are always parts of the same body. The zero Version means "any".
type Version [16]byte

const resumableBit = 0x80

// NewVersion makes a version from a hash or from random bytes. A resumable
// version is one of which the origin can supply any chunk again.
func NewVersion(bits [16]byte, resumable bool) Version {
	v := Version(bits)
	v[0] = v[0]&^resumableBit | 1 // Never zero.
	if resumable {
		v[0] |= resumableBit
	}
	return v
}

// saltAt is where the salt of a resumable version starts.
const saltAt = 12

// Salted returns the version that a body has after a hard purge, or before any
// with 0. The origin may have changed the bytes and kept its validator.
func (v Version) Salted(purge uint64) Version {
	binary.BigEndian.PutUint32(v[saltAt:], uint32(purge^purge>>32))
	return v
}

// IsZero reports whether v names no version.
func (v Version) IsZero() bool { return v == Version{} }

// Resumable reports whether another fetch may supply missing chunks.
func (v Version) Resumable() bool { return v[0]&resumableBit != 0 }

func (v Version) String() string { return hex.EncodeToString(v[:]) }

// WithQuery returns a name with more parameters, if there are any.
func (n Name) WithQuery(parameters string) Name {
	switch {
	case parameters == "":
		return n
	case strings.Contains(string(n), "?"):
		return n + "&" + Name(parameters)
	}
	return n + "?" + Name(parameters)
}
