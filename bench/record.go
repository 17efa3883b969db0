//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// A record is everything measured, as -json writes it.
type record struct {
	Setup []fact `json:"setup"`
	Runs  []run  `json:"runs"`
}

func (rec record) write(path string) error {
	text, err := json.MarshalIndent(rec, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// failures names the runs that failed, whose reasons have been printed already.
func (rec record) failures() error {
	var failed []string
	for _, r := range rec.Runs {
		if r.failed() {
			failed = append(failed, fmt.Sprintf("%s in %s %s", r.Server, r.Suite, r.Case))
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return errors.New("failed: " + strings.Join(failed, ", "))
}
