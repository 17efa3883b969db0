package jobs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/jobs/steps"
)

// Print writes a job's result: its lines under a header or, as JSON, an object on each line.
func (k Kind) Print(w io.Writer, result io.Reader, asJSON bool) (err error) {
	if k.Columns == nil {
		_, err = io.Copy(w, result)
		return err
	}
	if k.Input == ViewRows || k.Input == AccessLog { // Small, and from as many reduce tasks as the input called for.
		if result, err = sorted(result); err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(w, 256<<10)
	for i := 0; i < len(k.Columns) && !asJSON; i++ {
		_, _ = out.WriteString(k.Columns[i] + map[bool]string{false: "\t", true: "\n"}[i == len(k.Columns)-1])
	}
	lines := bufio.NewScanner(result)
	for lines.Buffer(nil, 1<<20); lines.Scan() && err == nil; {
		line := lines.Bytes()
		if asJSON {
			line = k.appendObject(out.AvailableBuffer(), line)
		}
		_, _ = out.Write(line)
		err = out.WriteByte('\n')
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return out.Flush()
}

func (k Kind) appendObject(object, line []byte) []byte {
	for i, cell := range bytes.SplitN(line, []byte("\t"), len(k.Columns)) {
		if i < k.Texts {
			cell, _ = json.Marshal(steps.Text(cell))
		}
		object = append(append(append(append(object, "{,"[min(i, 1)], '"'), k.Columns[i]...), `":`...), cell...)
	}
	return append(object, '}')
}

// sorted orders lines by their keys, and keeps the order of each key's.
func sorted(r io.Reader) (io.Reader, error) {
	text, err := io.ReadAll(r)
	key := func(line []byte) []byte { return line[:bytes.IndexByte(line, '\t')+1] }
	lines := slices.SortedStableFunc(bytes.Lines(text), func(a, b []byte) int { return bytes.Compare(key(a), key(b)) })
	return bytes.NewReader(bytes.Join(lines, nil)), err
}
