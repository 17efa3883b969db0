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

// Write puts the results into a folder, in every form.
func Write(dir string, r *experiment.Results) error {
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
	write("results.json", func() ([]byte, error) { return json.MarshalIndent(r, "", "  ") })
	write("runs.csv", func() ([]byte, error) { return CSV(r), nil })
	p := pageOf(r)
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
