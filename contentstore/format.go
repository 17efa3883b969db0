package contentstore

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// FormatVersion is the version of the files that this program writes.
const FormatVersion = 1

// The format file holds one line, padded to a sector, formatCopies times over:
//
//	vipeer-store VERSION SECRET STRIDE SUM
//
// Later versions may change what lies between VERSION and SUM. Without the
// secret no record can be trusted, hence the copies.
const (
	formatFile   = "format"
	indexFile    = "index"
	valuesFile   = "values"
	formatCopies = 8
	sectorSize   = 512
)

// ErrNoStore says that a folder holds no store that can be read.
var ErrNoStore = errors.New("there is no store, or its format file is destroyed")

func formatText(version int, secret uint64) []byte {
	line := fmt.Sprintf("vipeer-store %d %016x %d", version, secret, slotStride)
	return bytes.Repeat(fmt.Appendf(nil, "%-*s\n", sectorSize-1, fmt.Sprintf("%s %016x", line, xxh3.HashString(line))), formatCopies)
}

// parseFormat returns the secret from the first copy that is unharmed.
func parseFormat(text []byte) (secret uint64, err error) {
	for sector := range slices.Chunk(text, sectorSize) {
		words := strings.Fields(string(sector))
		if len(words) < 3 {
			continue
		}
		line := strings.Join(words[:len(words)-1], " ")
		if words[len(words)-1] != fmt.Sprintf("%016x", xxh3.HashString(line)) {
			continue
		}
		var version, stride int64
		_, _ = fmt.Sscanf(line, "vipeer-store %d %x %d", &version, &secret, &stride)
		switch {
		case version != FormatVersion:
			return 0, fmt.Errorf("it has format %d, and this program reads format %d; upgrade it, or remove the folder to start empty", version, FormatVersion)
		case stride != slotStride:
			return 0, errors.New("it was made on a machine with another page size; remove the folder to start empty")
		}
		return secret, nil
	}
	return 0, ErrNoStore
}

// readFormat sets the secret, and reports whether the file needs writing again.
func (f *files) readFormat() (harmed bool, err error) {
	file, err := f.device.Open(formatFile)
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }()
	text := make([]byte, formatCopies*sectorSize)
	n, err := file.ReadAt(text, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	f.secret, err = parseFormat(text[:n])
	return !bytes.Equal(text[:n], formatText(FormatVersion, f.secret)), err
}

func (f *files) writeFormat() error {
	file, err := f.device.Open(formatFile)
	if err != nil {
		return err
	}
	return errors.Join(file.WriteAt(0, formatText(FormatVersion, f.secret)), file.Sync(), f.device.Sync(), file.Close())
}

// startAfresh removes the store's files, and reports whether there were any.
func (f *files) startAfresh() (discarded bool, err error) {
	names, err := f.device.List()
	for _, name := range names {
		if name == indexFile || name == valuesFile || name == sweptFile || name == fileName(0) || strings.HasPrefix(name, "slots-") {
			discarded, err = true, errors.Join(err, f.device.Remove(name))
		}
	}
	var secret [8]byte
	_, _ = rand.Read(secret[:])
	f.secret = le.Uint64(secret[:])
	return discarded, err
}

// openAll opens the index, and the files up to the last that exists.
func (f *files) openAll() error {
	names, err := f.device.List()
	if err != nil {
		return err
	}
	last := 1
	for _, name := range names {
		var n int
		if _, err := fmt.Sscanf(name, "slots-%d", &n); err == nil && name == fileName(n) {
			last = max(last, n)
		}
	}
	if err := f.ensure(last); err != nil {
		return err
	}
	index, err := f.device.Open(indexFile)
	if err == nil {
		f.index = &dataFile{File: index}
	}
	return err
}
