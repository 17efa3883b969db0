package accesslog

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The older parts of a log lie beside it, named for when they were set aside:
//
//	access.log.vipeer-20270305T190000.000Z   is dropped when room is needed
//	access.log.kept-20270305T190000.000Z     began with another program's text, and stays
const (
	parts       = 8 // The file itself is one of them.
	ownMark     = ".vipeer-"
	foreignMark = ".kept-"
	partLayout  = "20060102T150405.000Z"
)

type part struct {
	path string
	made time.Time
	size int64
}

// listParts returns the regular files whose names are exactly those of parts, oldest first.
func listParts(path, mark string) (all []part, err error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		suffix, marked := strings.CutPrefix(entry.Name(), filepath.Base(path)+mark)
		if !marked || !entry.Type().IsRegular() {
			continue
		}
		made, _ := time.Parse(partLayout, suffix)
		if info, err := entry.Info(); err == nil && made.Format(partLayout) == suffix {
			all = append(all, part{path + mark + suffix, made, info.Size()})
		}
	}
	return all, err
}

// setAside renames a log. The name sorts last whatever the clock says, and so replaces no file.
func setAside(path string) error {
	mark := foreignMark
	if beginsAsOurs(path) {
		mark = ownMark
	}
	older, err := listParts(path, mark)
	if err != nil {
		return err
	}
	made := time.Now().UTC()
	if len(older) > 0 {
		made = later(made, older[len(older)-1].made.Add(time.Millisecond))
	}
	return os.Rename(path, path+mark+made.Format(partLayout))
}

func beginsAsOurs(path string) bool {
	in, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = in.Close() }()
	first, _ := bufio.NewReader(io.LimitReader(in, longestLine)).ReadBytes('\n')
	return new(Line).UnmarshalJSON(first) == nil
}

// dropOldest removes parts until the rest fit in some room. The newest always stays.
func dropOldest(path string, room int64) error {
	all, fault := listParts(path, ownMark)
	for i, p := range slices.Backward(all) {
		if room -= p.size; room < 0 && i < len(all)-1 {
			if err := os.Remove(p.path); !errors.Is(err, fs.ErrNotExist) {
				fault = errors.Join(fault, err)
			}
		}
	}
	return fault
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
