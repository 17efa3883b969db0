package jobs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/klauspost/compress/s2"

	"github.com/vipeer-cdn/vipeer/internal/table"
	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/place"
)

// blobBytes is about the most that a blob of input holds. It keeps a map task busy for
// several times as long as it takes to start.
const blobBytes = 16 << 20

// A Storer keeps the compressed bytes of a blob, which it must not hold on to, and returns its name.
type Storer func(stored []byte) (name string, err error)

// A Cutter makes blobs of what it is given. It cuts between writes, and within those of over a MiB.
type Cutter struct {
	Store  Storer
	header string // Of each blob.
	blobs  []Blob
	stored bytes.Buffer
	packer *s2.Writer
	bytes  int64
	err    error
}

func (c *Cutter) Write(b []byte) (int, error) {
	for some := range slices.Chunk(b, 1<<20+1<<10) {
		if c.packer == nil {
			c.packer = s2.NewWriter(&c.stored, s2.WriterConcurrency(1))
		}
		if c.bytes == 0 {
			_, _ = c.packer.Write([]byte(c.header)) // A buffer does not fail.
			c.bytes = int64(len(c.header))
		}
		_, _ = c.packer.Write(some)
		if c.bytes += int64(len(some)); c.bytes >= blobBytes {
			c.cut()
		}
	}
	return len(b), c.err
}

func (c *Cutter) cut() {
	blob := Blob{Bytes: c.bytes}
	if _ = c.packer.Close(); len(c.blobs) == MostMaps {
		c.err = cmp.Or(c.err, fmt.Errorf("the input has more than %d GiB of rows, which is the limit; take a part of it", MostMaps*blobBytes>>30))
	} else if blob.Stored = int64(c.stored.Len()); c.err == nil {
		blob.Name, c.err = c.Store(c.stored.Bytes())
		c.blobs = append(c.blobs, blob)
	}
	c.stored.Reset()
	c.packer.Reset(&c.stored)
	c.bytes = 0
}

// Blobs ends the input.
func (c *Cutter) Blobs() ([]Blob, error) {
	if c.bytes > 0 {
		c.cut()
	}
	return c.blobs, c.err
}

// Prepare reads a user's files, and stores no more of them than a kind of job needs.
// So a mistake in them is found at once and by its line, and no address is stored.
func (k Kind) Prepare(files []string, options demand.Options, store Storer) ([]Blob, error) {
	out, write := &Cutter{Store: store}, map[Input]func(*table.File, demand.Options, *Cutter) error{
		ViewRows: writeViews, AccessLog: writeTraffic,
		WholeLog: func(file *table.File, options demand.Options, out *Cutter) error {
			options.Names = k.Columns != nil && k.Columns[0] == "user"
			log, err := readViews(file, options)
			if err != nil {
				return err
			}
			return log.Pack(out)
		},
		Instance: func(file *table.File, _ demand.Options, out *Cutter) error {
			in, err := place.Read(file.Name, file)
			if err != nil {
				return err
			}
			return in.Pack(out)
		},
	}[k.Input]
	if len(files) > 1 && (k.Input == WholeLog || k.Input == Instance) {
		return nil, fmt.Errorf("a %s job reads one file; join logs on stdin, as in `zcat -f *.log* | vipeer jobs … %[1]s -`", k.Name)
	}
	empty := 0 // A quiet node's log, or one just rotated, is no mistake among others.
	for _, name := range files {
		file, err := table.OpenFile(name)
		if err != nil {
			return nil, err
		}
		err = write(file, options, out)
		if file.Close(); errors.Is(err, table.ErrNoRows) || errors.Is(err, errNoViews) {
			if empty++; empty < len(files) {
				continue
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return out.Blobs()
}

var errNoViews = errors.New("has no views")

func readViews(file *table.File, options demand.Options) (*demand.Log, error) {
	log, err := demand.ReadFile(file, options)
	if err == nil && len(log.Views) == 0 {
		err = fmt.Errorf("%s %w; it needs rows with a user, a time, and an item or the path of a video", file.Name, errNoViews)
	}
	return log, err
}

func writeViews(file *table.File, options demand.Options, out *Cutter) error {
	log, err := readViews(file, options)
	out.header = "time_s,user,item,region\n"
	var line []byte
	for i := 0; err == nil && i < len(log.Views); i++ {
		v := log.Views[i]
		line = table.AppendRow(line[:0], v.Time, "u", log.Titles[v.Title], log.Regions[v.Region])
		_, err = out.Write(line)
	}
	return err
}

func writeTraffic(file *table.File, options demand.Options, out *Cutter) error {
	rows, err := table.NewReader(file, options.Columns, table.TrafficLog())
	if err != nil {
		return err
	}
	out.header = "time_s,node,outcome,bytes_cache,bytes_peer,bytes_origin\n"
	var line []byte
	for options.Begin(rows); err == nil && rows.Next(); {
		size := func(column int) string { return strconv.FormatInt(rows.Size(column), 10) }
		line = table.AppendRow(line[:0], int64(math.Floor(rows.Time())), string(rows.Text(table.Node)), string(rows.Text(table.Outcome)),
			size(table.CacheBytes), size(table.PeerBytes), size(table.OriginBytes))
		if rows.Err() == nil {
			_, err = out.Write(line)
		}
	}
	return cmp.Or(err, options.End(rows))
}
