// Package report prints what stores hold, for people or as JSON.
package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// A Report is about some folders of stores.
type Report struct {
	Stores   []fleet.Disk // With size 0 where that is not known.
	Out      io.Writer
	Progress io.Writer // A terminal, or nil.
	JSON     bool
}

type volume struct {
	Folder   string `json:"folder"`
	Capacity int64  `json:"capacity,omitempty"`
	InUse    bool   `json:"in_use"`
	*contentstore.Inspection
}

func (r Report) each(do func(volume)) error {
	for _, store := range r.Stores {
		folder, err := device.Peek(store.Dir)
		if err != nil {
			return err
		}
		v := volume{Folder: store.Dir, Capacity: int64(store.Size), InUse: folder.InUse()}
		if v.Inspection, err = contentstore.Inspect(folder); err != nil {
			return fmt.Errorf("%s: %w", store.Dir, err)
		}
		if v.InUse && v.Index == "unclean" {
			v.Index, v.Lost, v.Found = "in use", 0, 0 // The files change while they are read.
		}
		do(v)
		v.Close()
	}
	return nil
}

func (r Report) printJSON(result any) error {
	encoder := json.NewEncoder(r.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// printable quotes a name that has more than plain ASCII, as viewers choose names.
func printable(name ccn.Name) string {
	if quoted := strconv.QuoteToASCII(string(name)); len(quoted) != len(name)+2 {
		return quoted
	}
	return string(name)
}

// Size prints a line for each folder.
func (r Report) Size() error {
	var volumes []volume
	if err := r.each(func(v volume) { volumes = append(volumes, v) }); err != nil {
		return err
	}
	if r.JSON {
		return r.printJSON(map[string]any{"volumes": volumes})
	}
	w := tabwriter.NewWriter(r.Out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "FOLDER\tOBJECTS\tCHUNKS\tBODIES\tPINNED\tON DISK\tINDEX")
	for _, v := range volumes {
		used := size(v.DiskBytes)
		if v.Capacity > 0 {
			used += " of " + size(v.Capacity)
		}
		_, _ = fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\t%s\t%s\n", v.Folder, v.Objects, v.Chunks, size(v.Bytes), size(v.PinnedBytes), used, v.Index)
	}
	return w.Flush()
}

type object struct {
	Name    ccn.Name `json:"name"`
	Variant string   `json:"variant,omitempty"`
	Version string   `json:"version"`
	Status  int      `json:"status"`
	Length  int64    `json:"length"` // -1 if it is not known.
	Bytes   int64    `json:"stored_bytes"`
	Chunks  int      `json:"chunks"`
	Age     int64    `json:"age_seconds"`
	State   string   `json:"state"`
	Pinned  bool     `json:"pinned"`
	Folder  string   `json:"folder"`
}

func describe(v volume, l contentstore.Listing, now time.Time) object {
	o := object{
		Name: l.Name, Variant: string(l.Head.Variant), Version: l.Head.Version.String(), Status: l.Head.Status, Length: l.Head.Length,
		Bytes: l.Bytes, Chunks: l.Chunks, Age: int64(l.Head.Age(now).Seconds()), State: "stale", Pinned: l.Pinned, Folder: v.Folder,
	}
	if l.Superseded {
		o.State = "old"
	} else if l.Head.Fresh(now) {
		o.State = "fresh"
	}
	return o
}

// List prints each object whose name starts with a prefix, as it is read.
func (r Report) List(prefix string) error {
	const line = "%10s  %10s  %10s  %-12s  %s\n"
	w, now, separator := bufio.NewWriter(r.Out), time.Now(), ""
	if r.JSON {
		_, _ = w.WriteString(`{"objects": [`)
	} else {
		_, _ = fmt.Fprintf(w, line, "STORED", "OF", "AGE", "STATE", "NAME")
	}
	err := r.each(func(v volume) {
		for l := range v.All() {
			_, inService, _ := strings.Cut(strings.TrimPrefix(string(l.Name), "/"), "/")
			if l.Err != nil || !strings.HasPrefix(string(l.Name), prefix) && !strings.HasPrefix("/"+inService, prefix) {
				continue
			}
			o, length := describe(v, l, now), "?"
			if r.JSON {
				text, _ := json.Marshal(o)
				_, _ = fmt.Fprintf(w, "%s\n  %s", separator, text)
				separator = ","
				continue
			}
			if o.Length != ccn.UnknownLength {
				length = size(o.Length)
			}
			if o.Pinned {
				o.State += ",pinned"
			}
			_, _ = fmt.Fprintf(w, line, size(o.Bytes), length, time.Duration(o.Age)*time.Second, o.State, printable(o.Name))
		}
	})
	if r.JSON {
		_, _ = w.WriteString("\n]}\n")
	}
	return errors.Join(err, w.Flush())
}
