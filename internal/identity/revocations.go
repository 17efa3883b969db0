package identity

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
)

// A serial number says whose a certificate is, and when it was made:
//
//	| 0x01 | SHA-256 of the name, 10 bytes | stamp, 8 bytes |
//
// One in a list of revocations takes back all of that name's up to its stamp. So a ledger
// that was restored from a backup also revokes the certificates that it has lost.
type serial struct {
	name  nameSum
	stamp Stamp
}

type nameSum [10]byte

func sumOf(name string) nameSum {
	sum := sha256.Sum256([]byte(name))
	return nameSum(sum[:])
}

func (s serial) number() *big.Int {
	return new(big.Int).SetBytes(binary.BigEndian.AppendUint64(append([]byte{1}, s.name[:]...), uint64(s.stamp)))
}

// serialOf is zero for a number of another form.
func serialOf(number *big.Int) (s serial) {
	if b := number.Bytes(); len(b) == 1+len(s.name)+8 {
		s = serial{nameSum(b[1:]), Stamp(binary.BigEndian.Uint64(b[1+len(s.name):]))}
	}
	return s
}

func stampOf(cert *x509.Certificate) Stamp { return serialOf(cert.SerialNumber).stamp }

// revocations are the sum of signed lists. As a rule the newest has all that the others
// have, and is the only one. It is not so once a ledger has been restored.
type revocations struct {
	lists []*x509.RevocationList // The newest first. Each adds something to those before it.
	upTo  map[nameSum]Stamp
}

func (r revocations) with(lists ...*x509.RevocationList) revocations {
	all, sum := slices.Concat(r.lists, lists), revocations{upTo: map[nameSum]Stamp{}}
	slices.SortStableFunc(all, func(a, b *x509.RevocationList) int { return cmp.Compare(b.Number.Uint64(), a.Number.Uint64()) })
	for i, list := range all {
		adds := i == 0
		for _, entry := range list.RevokedCertificateEntries {
			if s := serialOf(entry.SerialNumber); s.stamp > sum.upTo[s.name] {
				sum.upTo[s.name], adds = s.stamp, true
			}
		}
		if adds {
			sum.lists = append(sum.lists, list)
		}
	}
	return sum
}

// weight grows with every revocation that is learnt, in whatever order. So of two
// nodes that differ, one has the smaller, and fetches what the other has.
func (r revocations) weight() (sum uint64) {
	for _, stamp := range r.upTo {
		sum += uint64(stamp)
	}
	return sum
}

func (r revocations) cover(cert *x509.Certificate) bool {
	s := serialOf(cert.SerialNumber)
	last, named := r.upTo[s.name]
	return named && s.stamp <= last
}

func (r revocations) raw() (ders [][]byte) {
	for _, list := range r.lists {
		ders = append(ders, list.Raw)
	}
	return ders
}

// parseLists reads X.509 CRLs that follow each other. There must be one.
func parseLists(ders []byte) (lists []*x509.RevocationList, _ error) {
	for len(ders) > 0 || len(lists) == 0 {
		var one asn1.RawValue
		var list *x509.RevocationList
		rest, err := asn1.Unmarshal(ders, &one)
		if err == nil {
			list, err = x509.ParseRevocationList(one.FullBytes)
		}
		if err != nil {
			return nil, fmt.Errorf("the list of revocations cannot be read: %w", err)
		}
		list.Number = cmp.Or(list.Number, new(big.Int))
		lists, ders = append(lists, list), rest
	}
	return lists, nil
}

func readLists(path string) ([]*x509.RevocationList, error) {
	ders, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	return parseLists(slices.Concat(ders...))
}
