// Package report shows the results of an experiment as text, CSV, plots and a web page.
package report

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// Page is the file to open in a folder that Write has filled.
const Page = "index.html"

const resultsFile, runsFile = "results.json", "runs.csv"

// A file is one that a page links to.
type file struct {
	name, label string
	content     []byte
}

// Write puts the results into a folder, in every form.
func Write(dir string, r *experiment.Results) error { return pageOf(r).write(dir, r, CSV(r)) }

func (p page) write(dir string, results any, runs []byte) error {
	encoded, err := json.MarshalIndent(results, "", "  ")
	if err != nil {
		return err
	}
	p.Files = append([]file{{resultsFile, "JSON", encoded}, {runsFile, "CSV", runs}}, p.Files...)
	if err := os.MkdirAll(filepath.Join(dir, "plots"), 0o755); err != nil {
		return err
	}
	faults := []error{removePlots(dir)}
	write := func(name string, content func() ([]byte, error)) {
		text, err := content()
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), text, 0o644)
		}
		faults = append(faults, err)
	}
	for _, f := range p.Files {
		write(f.name, func() ([]byte, error) { return f.content, nil })
	}
	write(Page, p.html)
	for _, s := range p.Sections {
		for _, f := range s.Figures {
			write(f.path()+".pdf", f.pdf)
			write(f.path()+".svg", func() ([]byte, error) { return f.svg(true) })
		}
	}
	return errors.Join(faults...)
}

var plotLink = regexp.MustCompile(`href="(plots/[\w.-]+\.(?:pdf|svg))"`)

// removePlots removes those that an earlier page in the folder links to, lest they be taken for new.
func removePlots(dir string) error {
	page, _ := os.ReadFile(filepath.Join(dir, Page))
	for _, link := range plotLink.FindAllSubmatch(page, -1) {
		if err := os.Remove(filepath.Join(dir, string(link[1]))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
