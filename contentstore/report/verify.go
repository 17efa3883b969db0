package report

import (
	"errors"
	"fmt"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const mostFaultsListed = 1000

type verdict struct {
	volume
	Damaged int     `json:"damaged"`
	Faults  []fault `json:"faults"` // The first of them.
}

type fault struct {
	Name  ccn.Name `json:"name,omitempty"`
	Chunk int64    `json:"chunk"` // -1 for a head.
	Error string   `json:"error"`
}

func (v *verdict) note(name ccn.Name, chunk int64, err error) {
	if v.InUse && contentstore.IsGone(err) {
		return
	}
	if v.Damaged++; len(v.Faults) < mostFaultsListed {
		v.Faults = append(v.Faults, fault{name, chunk, err.Error()})
	}
}

// Verify reads every record, and fails if any is damaged.
func (r Report) Verify() error {
	var verdicts []verdict
	sound := true
	err := r.each(func(v volume) {
		result := r.verify(v)
		verdicts, sound = append(verdicts, result), sound && result.Damaged == 0 && v.Sound()
		if !r.JSON {
			r.print(result)
		}
	})
	if err == nil && r.JSON {
		err = r.printJSON(map[string]any{"ok": sound, "volumes": verdicts})
	}
	if err == nil && !sound {
		return errors.New("the store is damaged; a node never serves what is, and fetches it again, but check the device")
	}
	return err
}

func (r Report) verify(v volume) verdict {
	result, done, shown := verdict{volume: v, Faults: []fault{}}, int64(0), time.Now()
	for l := range v.All() {
		if l.Err != nil {
			result.note("", -1, l.Err)
		}
		for number, err := range v.Verify(l) {
			result.note(l.Name, number, err)
		}
		if done += l.Bytes; r.Progress != nil && time.Since(shown) > time.Second/4 {
			shown = time.Now()
			_, _ = fmt.Fprintf(r.Progress, "\r\033[K%s: %s of %s", v.Folder, size(done), size(v.Bytes))
		}
	}
	if r.Progress != nil {
		_, _ = fmt.Fprint(r.Progress, "\r\033[K")
	}
	return result
}

func (r Report) print(v verdict) {
	for _, f := range v.Faults {
		if f.Chunk < 0 {
			_, _ = fmt.Fprintf(r.Out, "a head: %s\n", f.Error)
		} else {
			_, _ = fmt.Fprintf(r.Out, "%s, chunk %d: %s\n", printable(f.Name), f.Chunk, f.Error)
		}
	}
	_, _ = fmt.Fprintf(r.Out, "%s: %d chunks (%s) read, %d damaged, %d lost; the index is %s\n", v.Folder, v.Chunks, size(v.Bytes), v.Damaged, v.Lost, v.Index)
}
